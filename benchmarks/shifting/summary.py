"""The result file as the manual's tables. Scores are in points: hundredths of the tasks passed."""

from __future__ import annotations

from statistics import fmean

from benchmarks.measuring import Results, mean, paired, table

from .trial import MODES

_COSTS = {
    "weaknesses mended": ("mended", ".1f"),
    "rollouts": ("rollouts", ",.0f"),
    "all tokens": ("tokens", ",.0f"),
    "proposer's": ("proposer_tokens", ",.0f"),
    "rubric's": ("rubric_tokens", ",.0f"),
}


def summary(results: Results, **setting: int) -> str:
    rows = {mode: found for mode in MODES if (found := results.rows(mode=mode, **setting))}
    points = {mode: {row["seed"]: 100 * row["score"] for row in rows[mode]} for mode in rows}

    def lead(mode: str, other: str) -> str:
        shared = mode != other and points.get(mode, {}).keys() & points.get(other, {}).keys()
        return f"{paired(points[mode], points[other]):+.1f}" if shared else ""

    def after(mode: str, round: int) -> str:
        """A run that stopped early keeps its last score."""
        return f"{fmean(100 * row['curve'][: round + 1][-1] for row in rows[mode]):.1f}"

    marks = range(0, setting["rounds"] + 1, 3)
    scores = table(
        ["mode", "seeds", "held-out score", "ahead of `off` by", "`adaptive` is ahead by"],
        ([m, len(rows[m]), f"{mean(points[m].values()):.1f}", lead(m, "off"), lead("adaptive", m)] for m in rows),
    )
    curves = table(["after round", *map(str, marks)], ([m, *(after(m, round) for round in marks)] for m in rows))
    costs = table(
        ["mean of a run", *_COSTS],
        ([m, *(format(fmean(row[key] for row in rows[m]), spec) for key, spec in _COSTS.values())] for m in rows),
    )
    return "\n\n".join([scores, curves, costs, results.origin()])

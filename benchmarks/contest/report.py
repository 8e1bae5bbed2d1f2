"""Write the contest's tables and its plot into the manual.

uv run python -m benchmarks.contest.report
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean

import click

from benchmarks.contest import capable_report
from benchmarks.contest.plot import plot
from benchmarks.contest.standings import CAPABLE_RESULTS, FALLBACK_RESULTS, NAMES, NOT_RUN, RESULTS, Standings
from benchmarks.measuring import Results, Row, paired, table
from benchmarks.measuring.provenance import ROOT

PAGE = ROOT / "docs" / "benchmarks" / "gepa.md"


def scores(standings: Standings) -> str:
    half = standings.halved()
    rows = [
        [NAMES[tool] + suffix, *(searches.score_text(work, tool) for work in standings.works)]
        for searches, suffix in ((standings, ""), (half, f", given {half.budget} rollouts"))
        for tool in searches.tools
    ]
    return table(["test score, % (each seed)", *standings.works], rows)


def aims(standings: Standings) -> str:
    def lead(work: str, rival: str) -> str:
        ours, theirs = (
            {seed: 100 * row["test"] for seed, row in standings.finals(work, tool).items()} for tool in ("sgpo", rival)
        )
        return f"{paired(ours, theirs):+.1f}" if ours.keys() & theirs.keys() else NOT_RUN

    def reach(work: str, rival: str) -> str:
        found = standings.rollouts_to_reach(work, "sgpo", rival)
        return ", ".join("never" if rollouts is None else str(rollouts) for rollouts in found) or NOT_RUN

    lines: dict[str, Callable[[str], str]] = {
        "GEPA's best setting tried": lambda work: NAMES[standings.best_gepa(work)],
        "sgpo minus that, in points": lambda work: lead(work, standings.best_gepa(work)),
        "sgpo minus the few-shot prompt": lambda work: lead(work, "few-shot"),
        "sgpo minus the `paper` preset": lambda work: lead(work, "sgpo-paper"),
        "rollouts until sgpo has GEPA's final score": lambda work: reach(work, standings.best_gepa(work)),
        "rollouts until sgpo has `paper`'s final score": lambda work: reach(work, "sgpo-paper"),
    }
    return table(["", *standings.works], [[name, *map(line, standings.works)] for name, line in lines.items()])


def costs(standings: Standings) -> str:
    def means(rows: Iterable[Row]) -> list[str]:
        figures = [
            (r["spent"]["rollouts"], r["spent"]["tokens"], r["spent"]["proposer_tokens"], r["proposals"], r["rollouts"])
            for r in rows
        ]
        return [f"{fmean(column):,.0f}" for column in zip(*figures, strict=True)]

    rows = [
        [f"{work}: {NAMES[tool]}", *means(finals.values())]
        for work in standings.works
        for tool in standings.tools
        if (finals := standings.finals(work, tool)) and any(row["proposals"] for row in finals.values())
    ]
    return table(
        ["mean of a search", "rollouts", "tokens", "of them the proposer's", "proposals", "best found at"], rows
    )


def write(page: Path, standings: Standings, capable: list[Row], fallback: Standings) -> None:
    """Put each table between its `<!-- name -->` and the next `<!-- end -->`, and the plot beside the page."""
    tables = {
        "scores": scores(standings),
        "aims": aims(standings),
        "costs": costs(standings),
        "fallback": scores(fallback),
        "capable-scores": capable_report.scores(capable),
        "capable-aims": capable_report.aims(capable),
        "capable-costs": capable_report.costs(capable),
    }
    pattern = rf"(?s)<!-- ({'|'.join(tables)}) -->.*?<!-- end -->"
    text = page.read_text(encoding="utf-8")
    filled = re.sub(pattern, lambda old: f"<!-- {old[1]} -->\n{tables[old[1]]}\n<!-- end -->", text)
    page.write_text(filled, encoding="utf-8")
    plot(standings, page.with_suffix(".png"))


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--proposer-name", default="frontier", help="Whose rows of capable.jsonl to use.")
def main(proposer_name: str) -> None:
    small, fallback = (Standings(Results(path).rows()) for path in (RESULTS, FALLBACK_RESULTS))
    write(PAGE, small, Results(CAPABLE_RESULTS).rows(proposer=proposer_name), fallback)


if __name__ == "__main__":
    main()

"""The full tables, from which docs/benchmarks/ladder.md takes its figures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import fmean

from benchmarks.ladder.curves import Trajectory, after_round, at_cost, cost_of
from benchmarks.measuring import Results, paired, table

_EQUAL_COST = 3000
_SMALL_COST = 1000
_LADDER = {
    "free": ("free edits", "3.82"),
    "request": ("plus a request", "3.94"),
    "constrained": ("plus exact targets", "4.04"),
    "structured": ("plus the compiler", "4.20"),
    "paper": ("plus the archive (`paper`)", "4.30"),
    "default": ("the default search", ""),
    "free instructions": ("free edits of instructions alone", ""),
}
_AGAINST_PAPER = {"": "fixture", " noisy": "noisy", " offline": "offline proposer"}
_SCHEDULES = {"paper": ("fixed", "periodic", "reverse", "shuffle"), "default": ("periodic", "fixed")}
"""Each preset's own comes first."""
_DEVICES = {
    "default": {
        "default no racing": "racing",
        "default no batches": "diagnosis batches",
        "default no joins": "joins",
        "default no archive": "the archive",
    },
    "default deterministic": {"default deterministic undetected": "detection of determinism"},
}


class Tables:
    def __init__(self, results: Results) -> None:
        self._results = results

    def __iter__(self) -> Iterator[str]:
        yield self._ladder()
        yield self._validity()
        yield self._schedules()
        yield self._shift()
        yield self._against_paper()
        yield self._devices()
        yield self._racing()
        yield self._nulls()
        yield self._results.origin()

    def _ladder(self) -> str:
        header = ["step", "published", "round 10", "round 30", "against `paper`", f"at {_EQUAL_COST:,} rollouts"]
        rows = [
            [
                label,
                published,
                _mean(self._read(arm, partial(after_round, number=10))),
                *self._compared(arm, "paper", _final),
                *self._compared(arm, "paper", partial(at_cost, rollouts=_EQUAL_COST)),
                self._spent(arm),
            ]
            for arm, (label, published) in _LADDER.items()
        ]
        return table([*header, "against `paper`", "rollouts"], rows)

    def _validity(self) -> str:
        rows = []
        for arm, published in {
            "request": "",
            "constrained": "48.9%",
            "structured": "77.8%",
            "paper": "",
            "default": "",
        }.items():
            runs = self._results.rows(arm=arm)
            valid, tried = (sum(run["structural"][place] for run in runs) for place in (0, 1))
            coverage = f"{fmean(run['categories'] for run in runs):.1f}"
            rows.append([_LADDER[arm][0], published, f"{valid / tried:.0%} of {tried}", coverage])
        return table(["step", "published validity", "structural validity", "categories covered"], rows)

    def _schedules(self) -> str:
        rows = []
        for preset, schedules in _SCHEDULES.items():
            cost = _EQUAL_COST if preset == "paper" else _SMALL_COST
            for schedule in schedules:
                arm = preset if schedule == schedules[0] else f"{preset} {schedule}"
                equal = self._compared(arm, preset, partial(at_cost, rollouts=cost))
                rows.append([f"{preset}, {schedule}", *self._compared(arm, preset, _final), *equal, self._spent(arm)])
        return table(["preset, schedule", "round 30", "difference", "at equal cost", "difference", "rollouts"], rows)

    def _shift(self) -> str:
        rows = []
        for preset, cost in (("paper", _EQUAL_COST / 2), ("default", _SMALL_COST / 2)):
            for policy in ("category", "random", "none"):
                arm, base = f"shift {preset} {policy}", f"shift {preset} category"
                sources = [run["source"] for run in self._results.rows(arm=arm)]
                rows.append(
                    [
                        f"{preset}, {policy}",
                        f"{fmean(source[0][1] for source in sources):.2f}",
                        f"{fmean(source[0][1] - source[-1][1] for source in sources):.2f}",
                        *self._compared(arm, base, _final),
                        _mean(self._read(arm, partial(at_cost, rollouts=cost))),
                        self._spent(arm),
                    ]
                )
        header = ["preset, policy", "source score", "lost", "new tasks", "difference", "at equal cost", "rollouts"]
        return table(header, rows)

    def _against_paper(self) -> str:
        rows = []
        for suffix, label in _AGAINST_PAPER.items():
            paper, default = (self._trajectories(preset + suffix) for preset in ("paper", "default"))
            needed = cost_of(list(default.values()), fmean(map(_final, paper.values())))
            spent = fmean(trajectory[-1][0] for trajectory in paper.values())
            last_gain = fmean(cost_of([own], _final(own)) or 0 for own in paper.values())
            within = sum(at_cost(default[seed], own[-1][0] / 3) >= _final(own) for seed, own in paper.items())
            reach = (
                [f"{needed:,}", f"{needed / spent:.0%}", f"{needed / last_gain:.0%}"] if needed else ["never", "", ""]
            )
            ends = [
                f"{_mean(self._read(p + suffix, _final))} for {self._spent(p + suffix)}" for p in ("paper", "default")
            ]
            rows.append([label, *ends, *reach, f"{within} of {len(paper)}"])
        header = ["harness", "`paper`", "default", "default equals `paper` at", "share", "strict share", "seeds"]
        return table(header, rows)

    def _devices(self) -> str:
        rows = []
        for base, others in _DEVICES.items():
            for arm, device in {base: "", **others}.items():
                early = self._compared(arm, base, partial(at_cost, rollouts=_SMALL_COST))
                rows.append(
                    [
                        f"without {device}" if device else f"**{base}**",
                        *self._compared(arm, base, _final),
                        *early,
                        self._spent(arm),
                    ]
                )
        return table(
            ["search", "round 30", "difference", f"at {_SMALL_COST:,} rollouts", "difference", "rollouts"], rows
        )

    def _racing(self) -> str:
        rows = []
        for variant in ("fixture", "noisy", "deterministic"):
            counts: Counter[str] = Counter()
            for run in self._results.rows(arm="default" if variant == "fixture" else f"default {variant}"):
                counts.update(run["racing"])
            rows.append([variant, *(counts[key] for key in ("stopped", "gains", "gains_stopped", "gains_lost"))])
        return table(["harness", "candidates stopped", "true gains", "of them stopped", "of them lost"], rows)

    def _nulls(self) -> str:
        rows = []
        for kind in ("noisy", "deterministic"):
            runs = self._results.rows(arm=f"null {kind}")
            admitted, passed = sum(run["admitted"] > 0 for run in runs), sum(run["verdict"] == "pass" for run in runs)
            rows.append([kind, len(runs), admitted, passed])
        return table(["null harness", "searches", "admitted an edit", "passed the gate"], rows)

    def _trajectories(self, arm: str) -> dict[int, Trajectory]:
        return {run["seed"]: run["trajectory"] for run in self._results.rows(arm=arm)}

    def _read(self, arm: str, figure: Callable[[Trajectory], float]) -> dict[int, float]:
        return {seed: figure(trajectory) for seed, trajectory in self._trajectories(arm).items()}

    def _compared(self, arm: str, base: str, figure: Callable[[Trajectory], float]) -> tuple[str, str]:
        own = self._read(arm, figure)
        return _mean(own), "" if arm == base else f"{paired(own, self._read(base, figure)):+.2f}"

    def _spent(self, arm: str) -> str:
        return f"{fmean(self._read(arm, lambda trajectory: trajectory[-1][0]).values()):,.0f}"


def _final(trajectory: Trajectory) -> float:
    return trajectory[-1][1]


def _mean(by_seed: Mapping[int, float]) -> str:
    return f"{fmean(by_seed.values()):.2f}"

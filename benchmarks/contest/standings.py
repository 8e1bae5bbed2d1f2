"""What the rows say about searches with one budget."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.contest.cells import is_a_cell
from benchmarks.contest.work import FILES
from benchmarks.measuring import Row

RESULTS = Path(__file__).parent / "results.jsonl"
CAPABLE_RESULTS = Path(__file__).parent / "capable.jsonl"
FALLBACK_RESULTS = Path(__file__).parent / "fallback.jsonl"
"""The small model is asked to plan, and the heuristic planner takes over where it cannot."""
NOT_RUN = "not run"
NAMES = {
    "start": "starting prompt",
    "order": "with a plain order",
    "few-shot": "few-shot prompt",
    "gepa": "GEPA",
    "gepa-small": "GEPA, small validation",
    "gepa-merge": "GEPA, merge",
    "gepa-small-merge": "GEPA, small validation, merge",
    "gepa-all": "GEPA, all texts at once",
    "gepa-small-all": "GEPA, small validation, all texts at once",
    "sgpo-paper": "sgpo, `paper` preset",
    "sgpo": "sgpo",
}


@dataclass(frozen=True)
class Standings:
    measured: list[Row]
    budget: int = 400

    @property
    def rows(self) -> list[Row]:
        return [row for row in self.measured if row["budget"] == self.budget]

    @property
    def works(self) -> list[str]:
        return [work for work in FILES if any(row["work"] == work for row in self.rows)]

    @property
    def tools(self) -> list[str]:
        return [tool for tool in NAMES if any(row["tool"] == tool for row in self.rows)]

    def halved(self) -> Standings:
        return Standings(self.measured, self.budget // 2)

    def finals(self, work: str, tool: str) -> dict[int, Row]:
        rows = [r for r in self.rows if (r["work"], r["tool"], r["within"]) == (work, tool, r["budget"])]
        return {row["seed"]: row for row in sorted(rows, key=lambda row: row["seed"])}

    def final_score(self, work: str, tool: str) -> float:
        return fmean(row["test"] for row in self.finals(work, tool).values())

    def score_text(self, work: str, tool: str) -> str:
        """The mean test score in percent, and each seed's. Empty where the tool does not run on that work."""
        tests = [100 * row["test"] for row in self.finals(work, tool).values()]
        each = f" ({', '.join(f'{test:.1f}' for test in tests)})" if len(tests) > 1 else ""
        return f"{fmean(tests):.1f}{each}" if tests else NOT_RUN if is_a_cell(work, tool) else ""

    def best_gepa(self, work: str) -> str:
        """Chosen by test score, which favours GEPA."""
        tried = [tool for tool in NAMES if tool.startswith("gepa") and self.finals(work, tool)]
        return max(tried, key=lambda tool: self.final_score(work, tool), default="gepa")

    def steps(self, work: str, tool: str, seed: int) -> list[Row]:
        """The harnesses that were tested, from the starting one on, each with what was spent when it was found."""
        own = [row for row in self.rows if (row["work"], row["tool"], row["seed"]) == (work, tool, seed)]
        return [*list(self.finals(work, "start").values())[:1], *sorted(own, key=lambda row: row["rollouts"])]

    def rollouts_to_reach(self, work: str, tool: str, rival: str) -> list[int | None]:
        """For each seed, from when on `tool` held a harness with at least the rival's mean final score."""
        if not self.finals(work, rival):
            return []
        mark, found = self.final_score(work, rival), []
        for seed in self.finals(work, tool):
            since = None
            for step in reversed(self.steps(work, tool, seed)):
                if step["test"] < mark - 1e-9:
                    break
                since = step["rollouts"]
            found.append(since)
        return found

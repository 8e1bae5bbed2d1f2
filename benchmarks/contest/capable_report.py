"""The tables of the contest in which a capable model proposes for both tools."""

from __future__ import annotations

from collections.abc import Callable
from statistics import fmean

from benchmarks.contest.standings import NAMES, NOT_RUN, Standings
from benchmarks.contest.work import BUDGETS
from benchmarks.measuring import Row, table

WORKS = ("banking", "pipeline", "tools")


def scores(rows: list[Row]) -> str:
    lines = [
        [NAMES[tool], *cells]
        for tool in NAMES
        if set(cells := [_standings(rows, work).score_text(work, tool) for work in WORKS]) - {NOT_RUN, ""}
    ]
    return table(["test score, % (each seed)", *WORKS], lines)


def aims(rows: list[Row]) -> str:
    def rival(work: str) -> str | None:
        standings = _standings(rows, work)
        return standings.best_gepa(work) if standings.finals(work, standings.best_gepa(work)) else None

    def lead(work: str) -> float | None:
        standings, gepa = _standings(rows, work), rival(work)
        if not gepa or not standings.finals(work, "sgpo"):
            return None
        return 100 * (standings.final_score(work, "sgpo") - standings.final_score(work, gepa))

    def reach(work: str) -> str:
        found = _standings(rows, work).rollouts_to_reach(work, "sgpo", rival(work) or "gepa")
        return ", ".join("never" if rollouts is None else str(rollouts) for rollouts in found) or NOT_RUN

    leads = [lead(work) for work in WORKS]
    known = [points for points in leads if points is not None]
    leads.append(fmean(known) if len(known) == len(WORKS) else None)
    lines = [
        ["rollouts allowed", *(str(BUDGETS[work]) for work in WORKS), ""],
        ["GEPA's best setting tried", *(NAMES.get(rival(work) or "", NOT_RUN) for work in WORKS), ""],
        ["sgpo minus that, in points", *(NOT_RUN if points is None else f"{points:+.1f}" for points in leads)],
        ["rollouts until sgpo has GEPA's final score", *map(reach, WORKS), ""],
    ]
    return table(["", *WORKS, "mean"], lines)


def costs(rows: list[Row]) -> str:
    columns: dict[str, Callable[[Row], int]] = {
        "rollouts": lambda row: row["spent"]["rollouts"],
        "tokens": lambda row: row["spent"]["tokens"],
        "of them the proposer's": lambda row: row["spent"]["proposer_tokens"],
        "proposer calls": lambda row: row["spent"]["proposer_calls"],
        "proposals": lambda row: row["proposals"],
        "best found at": lambda row: row["rollouts"],
    }
    lines = [
        [f"{work}: {NAMES[tool]}", *(f"{fmean(map(figure, finals)):,.0f}" for figure in columns.values())]
        for work in WORKS
        for tool in NAMES
        if (finals := _standings(rows, work).finals(work, tool).values()) and any(row["proposals"] for row in finals)
    ]
    return table(["mean of a search", *columns], lines)


def _standings(rows: list[Row], work: str) -> Standings:
    return Standings(rows, BUDGETS[work])

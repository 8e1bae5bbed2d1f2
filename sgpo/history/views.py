"""Questions that people ask of the ledger."""

from __future__ import annotations

from typing import Any

from sgpo.budget import Spend
from sgpo.errors import InputError
from sgpo.history.journal import Journal
from sgpo.history.records import (
    Candidate,
    Delivered,
    Diagnosis,
    Frozen,
    Gated,
    GateResult,
    RoundPlayed,
    RunEnded,
    RunStarted,
    Version,
)
from sgpo.project import Directory, Workspace
from sgpo.text import suggestion
from sgpo_archive import refs
from sgpo_compiler import CATEGORIES


class Edit(Frozen):
    id: str
    summary: str


class Status(Frozen):
    main: str
    main_commit: str
    runs: int = 0
    rounds: int = 0
    unfinished: bool = False
    stopped: str | None = None
    base: str | None = None
    base_score: float | None = None
    incumbent: str | None = None
    score: float | None = None
    pending: tuple[Edit, ...] = ()
    """The incumbent's edits that have not been delivered."""
    candidates: int = 0
    admitted: int = 0
    elites: int = 0
    coverage: float = 0
    """Categories with a valid edit, over all categories."""
    validity: float | None = None
    """Valid over attempted structural edits. None before the first."""
    rollouts: int = 0
    tokens: int = 0
    cost: float = 0
    last_gate: GateResult | None = None
    last_delivery: Delivered | None = None


class Log(Frozen):
    candidates: tuple[Candidate, ...]
    rounds: tuple[RoundPlayed, ...]
    gates: tuple[Gated, ...]
    deliveries: tuple[Delivered, ...]


class Shown(Candidate):
    diff: str
    diagnosis: Diagnosis | None
    delivered_in: str | None


class EliteView(Frozen):
    category: str
    branch: str
    candidate: str
    summary: str
    commit: str
    score: float | None


class EliteList(Frozen):
    elites: tuple[EliteView, ...]


def status(directory: Directory = ".") -> Status:
    """Where the search stands, and what all runs have spent."""
    workspace = Workspace.at(directory)
    name, main = workspace.main()
    journal = Journal(workspace.repository)
    candidates = journal.all(Candidate)
    structural = [candidate.valid for candidate in candidates if candidate.category.startswith("structure-")]
    milestones: list[RunStarted | RoundPlayed | RunEnded] = [
        *journal.all(RunStarted),
        *journal.all(RoundPlayed),
        *journal.all(RunEnded),
    ]
    spends: list[Spend] = list({record.run: record.spend for record in milestones}.values())
    searched: dict[str, Any] = {}
    if standing := journal.standing:
        delivered = journal.delivered(standing.incumbent.edits, main.commit)
        searched = {
            "base": standing.base.commit,
            "base_score": standing.base.score,
            "incumbent": standing.incumbent.commit,
            "score": standing.incumbent.score,
            "pending": edits_named(journal, [id for id in standing.incumbent.edits if id not in delivered]),
            "elites": len(standing.elites.slots),
        }
    return Status(
        main=name,
        main_commit=main.commit,
        runs=len(journal.all(RunStarted)),
        rounds=len(journal.all(RoundPlayed)),
        unfinished=journal.unfinished is not None,
        stopped=journal.milestone.reason if isinstance(journal.milestone, RunEnded) else None,
        candidates=len(candidates),
        admitted=sum(candidate.status == "admitted" for candidate in candidates),
        coverage=len({candidate.category for candidate in candidates if candidate.valid}) / len(CATEGORIES),
        validity=sum(structural) / len(structural) if structural else None,
        rollouts=sum(spend.rollouts for spend in spends),
        tokens=sum(spend.tokens for spend in spends),
        cost=sum(spend.cost for spend in spends),
        last_gate=next((gated.result for gated in reversed(journal.all(Gated))), None),
        last_delivery=next(reversed(journal.all(Delivered)), None),
        **searched,
    )


def log(directory: Directory = ".") -> Log:
    """Every candidate, round, gate and delivery, oldest first."""
    journal = Journal(Workspace.at(directory).repository)
    return Log(
        candidates=tuple(journal.all(Candidate)),
        rounds=tuple(journal.all(RoundPlayed)),
        gates=tuple(journal.all(Gated)),
        deliveries=tuple(journal.all(Delivered)),
    )


def show(id: str, directory: Directory = ".") -> Shown:
    """One candidate with its diff, named by its id, its commit or its branch."""
    journal = Journal(Workspace.at(directory).repository)
    version = find_version(journal, id)
    name = version.edits[-1] if version and version.edits else id
    if name not in journal.candidates:
        hint = (
            suggestion(id, journal.candidates) if journal.candidates else "There are none yet: start with `sgpo run`."
        )
        raise InputError(f"{id!r} is not a candidate in the ledger (see `sgpo log`). {hint}")
    candidate = journal.candidates[name]
    diff = journal.repository.diff(candidate.parent.tree, candidate.tree) if candidate.tree else b""
    return Shown(
        **dict(candidate),
        diff=diff.decode(errors="replace"),
        diagnosis=next((r.diagnosis for r in journal.all(RoundPlayed) if r.round == candidate.round), None),
        delivered_in=next((d.commit for d in reversed(journal.all(Delivered)) if name in d.edits), None),
    )


def elites(directory: Directory = ".") -> EliteList:
    """The best valid snapshot of each category."""
    journal = Journal(Workspace.at(directory).repository)
    slots = journal.standing.elites.slots if journal.standing else {}
    return EliteList(
        elites=tuple(
            EliteView(
                category=elite.category,
                branch=refs.ELITES + slot,
                candidate=elite.candidate,
                summary=journal.candidates[elite.candidate].summary,
                commit=elite.commit,
                score=elite.score,
            )
            for slot, elite in slots.items()
        )
    )


def edits_named(journal: Journal, ids: list[str] | tuple[str, ...]) -> tuple[Edit, ...]:
    return tuple(Edit(id=id, summary=journal.candidates[id].summary) for id in ids)


def find_version(journal: Journal, name: str) -> Version | None:
    """The recorded snapshot that a candidate's id, or any name of a commit, stands for."""
    named = journal.candidates.get(name)
    snapshot = None if named else journal.repository.find(name)
    if snapshot and (standing := journal.standing):
        for held in (standing.incumbent, *map(Version.of, standing.elites.slots.values())):
            if held.commit == snapshot.commit and held.edits:
                return held
    if snapshot:
        by_tree = [candidate for candidate in journal.candidates.values() if candidate.tree == snapshot.tree]
        named = max(by_tree, key=lambda c: (c.commit == snapshot.commit, c.status == "admitted"), default=None)
    if named and named.commit and named.tree:
        return Version(commit=named.commit, tree=named.tree, edits=named.edits)
    return None

"""Questions that people ask of the ledger."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sgpo.errors import InputError
from sgpo.ledger.journal import Journal, workspace_journal
from sgpo.ledger.records import (
    Allowed,
    Candidate,
    Delivered,
    Frozen,
    Gated,
    GateResult,
    MeanUsage,
    Pull,
    RoundPlayed,
    RunEnded,
    RunStarted,
    Version,
    Vetoed,
)
from sgpo.project.project import Directory, Workspace
from sgpo_archive import refs
from sgpo_compiler import categories, suggest


class Edit(Frozen):
    id: str
    summary: str
    title: str
    """What behaves differently with it."""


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
    objective: str = "score"
    command: str = "sgpo run"
    """The one that goes on with the last search."""
    base_usage: MeanUsage = MeanUsage()
    usage: MeanUsage = MeanUsage()
    pending: tuple[Edit, ...] = ()
    """The incumbent's edits that have not been delivered."""
    candidates: int = 0
    admitted: int = 0
    raced_out: int = 0
    elites: int = 0
    stale_elites: int = 0
    """Those to be rescored before they are used, because the tasks, the scorer or main have changed."""
    deterministic: bool | None = None
    coverage: float = 0
    """Categories with a valid edit, over all categories."""
    validity: float | None = None
    """Valid over attempted structural edits. None before the first."""
    rollouts: int = 0
    tokens: int = 0
    cost: float = 0
    last_gate: GateResult | None = None
    last_delivery: Delivered | None = None
    pulls: tuple[Pull, ...] = ()
    """Those that were open when the forge was last asked."""


class Log(Frozen):
    candidates: tuple[Candidate, ...]
    rounds: tuple[RoundPlayed, ...]
    gates: tuple[Gated, ...]
    deliveries: tuple[Delivered, ...]
    vetoes: tuple[Vetoed, ...]
    allowed: tuple[Allowed, ...] = ()
    """The vetoes that were lifted."""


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
    return status_of(workspace, workspace_journal(workspace))


def status_of(workspace: Workspace, journal: Journal) -> Status:
    name, main = workspace.main()
    candidates = journal.all(Candidate)
    structural = [candidate.valid for candidate in candidates if candidate.category.startswith("structure-")]
    spends = list(journal.spends.values())
    searched: dict[str, Any] = {}
    if standing := journal.standing:
        delivered = journal.settled(standing.incumbent.edits, main.commit)
        searched = {
            "base": standing.base.commit,
            "base_score": standing.base.score,
            "incumbent": standing.incumbent.commit,
            "score": standing.incumbent.score,
            "objective": standing.objective,
            "command": standing.command,
            "base_usage": standing.base.usage,
            "usage": standing.incumbent.usage,
            "pending": edits_named(journal, [id for id in standing.incumbent.edits if id not in delivered]),
            "elites": len(standing.elites.slots),
            "stale_elites": sum(elite.score is None for elite in standing.elites.slots.values()),
            "deterministic": standing.deterministic,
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
        raced_out=sum(bool(candidate.raced_out) for candidate in candidates),
        coverage=len({candidate.category for candidate in candidates if candidate.valid}) / len(categories()),
        validity=sum(structural) / len(structural) if structural else None,
        rollouts=sum(spend.rollouts for spend in spends),
        tokens=sum(spend.tokens for spend in spends),
        cost=sum(spend.cost for spend in spends),
        last_gate=journal.last_gate,
        last_delivery=next(reversed(journal.deliveries), None),
        pulls=tuple(journal.open_pulls()),
        **searched,
    )


def log(directory: Directory = ".") -> Log:
    """Every candidate, round, gate and delivery, oldest first."""
    journal = workspace_journal(Workspace.at(directory))
    return Log(
        candidates=tuple(journal.all(Candidate)),
        rounds=tuple(journal.all(RoundPlayed)),
        gates=tuple(journal.all(Gated)),
        deliveries=tuple(journal.deliveries),
        vetoes=tuple(journal.all(Vetoed)),
        allowed=tuple(journal.all(Allowed)),
    )


def elites(directory: Directory = ".") -> EliteList:
    """The best valid snapshot of each category."""
    journal = workspace_journal(Workspace.at(directory))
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


def edits_named(journal: Journal, ids: Iterable[str]) -> tuple[Edit, ...]:
    edits = (journal.candidates[id] for id in ids)
    return tuple(Edit(id=edit.id, summary=edit.summary, title=edit.headline) for edit in edits)


def incumbent_before(journal: Journal, candidate: Candidate) -> Version:
    """The incumbent when a candidate's round began. For the edit that begins a migration, that is main."""
    standings = [start] if (start := journal.start_of(candidate.run)) else []
    standings += [played.standing for played in journal.rounds_of(candidate.run) if played.round < candidate.round]
    return standings[-1].incumbent if standings and not candidate.swaps_model else candidate.parent


def find_candidate(journal: Journal, name: str) -> Candidate:
    """A candidate by its id, or the last edit of a commit or a branch."""
    version = find_version(journal, name)
    id = version.edits[-1] if version and version.edits else name
    if id not in journal.candidates:
        hint = suggest(name, journal.candidates) if journal.candidates else "There are none yet: start with `sgpo run`."
        raise InputError(f"{name!r} is not a candidate in the ledger (see `sgpo log`). {hint}")
    return journal.candidates[id]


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

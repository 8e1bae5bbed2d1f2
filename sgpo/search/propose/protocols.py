"""What planners and writers give a round. A request is fixed by the first before the second writes its content."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from sgpo.ledger.records import Diagnosis, Finding, PlannerName, StageVerdict
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.permissions import Permitted
from sgpo_compiler import Request, Violation

RoundSeed = tuple[int, int]
"""The run's seed, and the round's number."""


@dataclass(frozen=True)
class Intent:
    """A request, and what it is for."""

    request: Request
    reason: str = ""
    tasks: tuple[str, ...] = ()
    """The optimization tasks that it should mend."""
    findings: tuple[Finding, ...] = ()
    """Those that it answers, the chief one first."""
    approach: str = ""
    """What the planner wants its writer to do."""
    title: str = ""
    """What will behave differently, if the planner says so."""

    @property
    def criteria(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.criterion for finding in self.findings if finding.criterion))


@dataclass(frozen=True)
class Proposal:
    request: Request
    """With its content, for the compiler, unless there is a tree or it is unwritten."""
    author: str
    tree: str | None = None
    """The edited snapshot, from a writer that changes files itself."""
    compiled_as: Request | None = None
    """Another request that makes the same edit. The checker still holds it to the first."""
    verified: StageVerdict | None = None
    """Whether it addresses its weakness, if the verifier was asked."""
    unwritten: Violation | None = None
    """Why it has no content. The attempt is recorded all the same."""


class NothingWritten(Exception):
    """The writer tried and has nothing usable."""


class Writer(Protocol):
    def write(self, intents: Sequence[Intent], evidence: Evidence, seed: int) -> list[Proposal]:
        """One proposal for each intent. Raises NothingWritten."""


@runtime_checkable
class Reviser(Writer, Protocol):
    """A writer that can learn within a round. Others learn from the next round's evidence."""

    def mend(
        self, intent: Intent, refused: Proposal, why: str, below: Sequence[Proposal], evidence: Evidence, seed: int
    ) -> Proposal | None:
        """Other content for an edit that was refused, on top of those `below` it in its bundle. None to give it up."""

    def revise(
        self, intents: Sequence[Intent], drafts: Sequence[Proposal], evidence: Evidence, trial: Evidence, seed: int
    ) -> list[Proposal] | None:
        """Other content for the same requests, after the runs of a `trial` of the drafts. None to keep them."""


@dataclass(frozen=True)
class Bundle:
    """Edits that are written together, made one on top of another, and raced as one candidate."""

    intents: tuple[Intent, ...]
    writer: Writer


@dataclass(frozen=True)
class Dropped:
    """Something that a planner tried and that cannot be built. It is recorded as a candidate, with the reason."""

    summary: str
    violation: Violation
    targets: tuple[str, ...] = ()
    request: Request | None = None
    """None if no operation describes it."""


@dataclass(frozen=True)
class Plan:
    planner: PlannerName
    level: int
    diagnosis: Diagnosis
    bundles: tuple[Bundle, ...]
    dropped: tuple[Dropped, ...] = ()


class Planner(Protocol):
    def plan(self, evidence: Evidence, permitted: Permitted, seed: RoundSeed) -> Plan:
        """A diagnosis, and the edits that should answer it."""

"""The ledger's records. They are a stored format: a key may be added with a default, and none may change meaning."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from sgpo.budget import Spend
from sgpo_archive import Elite, Elites, Snapshot
from sgpo_compiler import Coordinate, Violation

Stage = Literal["write", "verify", "compile", "check", "load", "reference", "safety", "invocation"]
StageVerdict = Literal["pass", "fail", "unknown"]
Verdict = Literal["pass", "fail", "inconclusive"]
Requirement = Literal["gain", "no-regression", "admission"]
FindingKind = Literal[
    "requirement", "conflict", "order", "contract", "input", "route", "harmful-route", "missing-step", "harmful-step"
]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Version(Frozen):
    """A snapshot of the harness, with how it came about."""

    commit: str
    tree: str
    edits: tuple[str, ...] = ()
    """The candidates whose edits lie between main and it, oldest first."""
    score: float | None = None

    @classmethod
    def of(cls, elite: Elite) -> Version:
        return cls(commit=elite.commit, tree=elite.tree, edits=elite.edits, score=elite.score)

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.commit, self.tree)


class Standing(Frozen):
    """Where the search stands. The latest one in the ledger is all that a new round starts from."""

    base: Version
    conditions: str
    """Names the main, validation tasks, scorer and replay settings under which the scores were measured."""
    incumbent: Version
    elites: Elites = Elites()
    epoch: int = 0
    """Counts the sets of validation seeds used up. An admission starts a new one."""
    deterministic: bool | None = None
    """Whether main gave the same outputs on other seeds, under these conditions. None until that is tried."""


class Finding(Frozen):
    """One component of the semantic gradient: what is wrong, and whose fault it is."""

    kind: FindingKind
    agents: tuple[str, ...]
    text: str = ""
    subject: str = ""
    """The field of a broken contract, or the passage in a conflict."""
    weight: float
    tasks: tuple[str, ...] = ()
    criterion: str = ""
    """The id of the frontier's criterion that it comes from."""
    coordinates: tuple[Coordinate, ...] = ()
    """Where the fault seems to lie. Empty if nothing says."""
    objects: tuple[str, ...] = ()
    """The tools, skills, memories, hooks and settings at fault."""


class Diagnosis(Frozen):
    loss: str = ""
    failed: int
    replayed: int
    findings: tuple[Finding, ...] = ()


class RolloutRow(Frozen):
    task: str
    seed: int
    score: float
    trace: str
    crashed: bool = False
    checks: dict[str, bool] = {}
    prompt_hash: str | None = None


class FamilyResult(Frozen):
    family: str
    groups: int
    base_score: float
    head_score: float
    gain: float
    interval: tuple[float, float]
    regressed: bool


class GateResult(Frozen):
    key: str
    """The same whenever the same question is asked."""
    verdict: Verdict
    reasons: tuple[str, ...]
    base: str
    head: str
    split: str
    require: Requirement
    base_score: float
    head_score: float
    gain: float
    interval: tuple[float, float]
    """Each end is a one-sided 95% bound."""
    p_value: float
    groups: int
    tasks_needed: int | None = None
    """After an inconclusive verdict, about how many task groups would settle it."""
    families: tuple[FamilyResult, ...] = ()
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    protected_changes: tuple[str, ...] = ()
    rollouts: int = 0
    tokens: int = 0
    cost: float = 0
    uses: int = 0
    """How many different changes these tasks have judged, this one included."""


class Record(Frozen):
    kind: str
    time: str = Field(default_factory=_now)


class RunStarted(Record):
    kind: Literal["run"] = "run"
    run: int
    seed: int
    rounds: int
    proposer: str
    standing: Standing
    dropped: tuple[str, ...] = ()
    """Edits that conflicted with a main that had moved."""
    spend: Spend


class Replayed(Record):
    kind: Literal["replay"] = "replay"
    key: str
    commit: str
    split: str
    rollouts: tuple[RolloutRow, ...]


class Candidate(Record):
    kind: Literal["candidate"] = "candidate"
    id: str
    run: int
    round: int
    author: str
    category: str
    operation: str
    targets: tuple[str, ...]
    content: dict[str, Any] = {}
    content_digest: str
    summary: str
    reason: str = ""
    criteria: tuple[str, ...] = ()
    """The ids of the criteria whose weakness it answers."""
    parent: Version
    status: Literal["unwritten", "invalid", "unscored", "rejected", "admitted"]
    verdicts: dict[Stage, StageVerdict] = {}
    violations: tuple[Violation, ...] = ()
    changed: tuple[str, ...] = ()
    changed_lines: int = 0
    added_characters: int = 0
    commit: str | None = None
    tree: str | None = None
    score: float | None = None
    gain: float | None = None
    """Over the incumbent of its round, on the same validation tasks and seeds."""
    raced_out: str = ""
    """Why racing stopped it early. It is then rejected, and has neither score nor gain."""

    @property
    def edits(self) -> tuple[str, ...]:
        return (*self.parent.edits, self.id)

    @property
    def improvement(self) -> float:
        """Over its own parent, which may have been scored on other seeds. 0 if either has no score."""
        return 0 if self.score is None or self.parent.score is None else self.score - self.parent.score

    @property
    def valid(self) -> bool:
        return self.status in ("unscored", "rejected", "admitted")


class RoundPlayed(Record):
    kind: Literal["round"] = "round"
    run: int
    round: int
    """Counted over all runs."""
    level: int
    parent: str
    """`incumbent`, or the slot of an elite."""
    diagnosis: Diagnosis
    admitted: str | None
    standing: Standing
    spend: Spend
    """Of the run so far."""


class RunEnded(Record):
    kind: Literal["end"] = "end"
    run: int
    reason: str
    standing: Standing
    spend: Spend
    inputs: str = ""
    """Names the harness, the tasks and the fingerprint as the run left them."""


class Settled(Record):
    """The standing after a veto or a rollback. It follows from the other records."""

    kind: Literal["standing"] = "standing"
    standing: Standing


class Gated(Record):
    kind: Literal["gate"] = "gate"
    tasks: str
    result: GateResult


class Delivered(Record):
    kind: Literal["delivery"] = "delivery"
    branch: str
    base: str
    head: str
    """The delivered change is the one from `base` to this, however the forge then merged it."""
    commit: str
    """Where it reached main."""
    edits: tuple[str, ...]
    dropped: tuple[str, ...] = ()
    pull: str | None = None
    """The branch of its pull request."""


class Pull(Record):
    """A pull request as sgpo last saw or left it."""

    kind: Literal["pull"] = "pull"
    branch: str
    subject: str
    """`incumbent`, a candidate's id or a commit, or `revert`."""
    state: Literal["open", "merged", "closed", "withdrawn"]
    number: int | None = None
    """None from the push until the forge has answered."""
    url: str | None = None
    base: str
    head: str
    edits: tuple[str, ...]
    shared: bool = False
    """Someone else has committed to it, so it is only ever added to."""

    def later(self, **changes: object) -> Pull:
        return self.model_copy(update={"time": _now(), **changes})


class Vetoed(Record):
    kind: Literal["veto"] = "veto"
    edits: tuple[str, ...]
    reason: str


RECORDS: dict[str, type[Record]] = {
    kind.model_fields["kind"].default: kind
    for kind in (RunStarted, Replayed, Candidate, RoundPlayed, RunEnded, Settled, Gated, Delivered, Pull, Vetoed)
}

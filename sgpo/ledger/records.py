"""The ledger's records. They are a stored format: a key may be added with a default, and none may change meaning."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from sgpo.budget import Spend
from sgpo.project.config.schema import Aim
from sgpo_archive import Elite, Elites, Snapshot
from sgpo_compiler import Coordinate, Passage, Request, Violation

Stage = Literal["write", "verify", "compile", "check", "load", "reference", "safety", "invocation", "requirements"]
StageVerdict = Literal["pass", "fail", "unknown"]
Verdict = Literal["pass", "fail", "inconclusive"]
Requirement = Literal["gain", "no-regression", "admission"]
CriterionState = Literal["probation", "active", "dormant", "retired"]
PlannerName = Literal["heuristic", "model", "agent", "fallback"]
"""`fallback` is the heuristic planner, in place of a model that could not plan."""
FindingKind = Literal[
    "requirement", "conflict", "order", "contract", "input", "route", "harmful-route", "missing-step", "harmful-step"
]
MODEL_SWAP = "model"
"""The operation of the edit with which a migration begins. No proposer can request it."""


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class MeanUsage(Frozen):
    """What a rollout uses on average, scoring aside. None where that is unknown."""

    tokens: float | None = None
    cost: float | None = None
    seconds: float | None = None

    @classmethod
    def of(cls, rows: Collection[RolloutRow]) -> MeanUsage:
        known = {unit: [n for row in rows if (n := getattr(row, unit)) is not None] for unit in cls.model_fields}
        return cls(**{unit: float(f"{fmean(amounts):.6g}") for unit, amounts in known.items() if amounts})

    def over(self, other: MeanUsage) -> MeanUsage:
        """Each part as a multiple of the other's."""
        pairs = ((unit, own, getattr(other, unit)) for unit, own in self)
        return MeanUsage(**{unit: own / theirs for unit, own, theirs in pairs if own is not None and theirs})


class Migration(Frozen):
    """A move of the harness from one model to another."""

    old: str
    new: str
    score: float | None = None
    usage: MeanUsage = MeanUsage()
    """Both of the harness as it is, on the new model."""


class Version(Frozen):
    """A snapshot of the harness, with how it came about."""

    commit: str
    tree: str
    edits: tuple[str, ...] = ()
    """The candidates whose edits lie between main and it, oldest first."""
    score: float | None = None
    usage: MeanUsage = MeanUsage()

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
    era: str = ""
    """Names the time since main last scored otherwise than recorded. Rollouts from before it are not reused."""
    objective: Aim = "score"
    migration: Migration | None = None

    @property
    def goal(self) -> tuple[str, ...]:
        """Each objective and each migration has an incumbent of its own."""
        return (self.migration.old, self.migration.new) if self.migration else (self.objective,)

    @property
    def command(self) -> str:
        """The one that searches for this goal."""
        if self.migration:
            return f"sgpo migrate {self.migration.old} {self.migration.new}"
        return "sgpo run" if self.objective == "score" else f"sgpo run --objective {self.objective}"

    @property
    def subject(self) -> str:
        """What the pull request of its incumbent is known by."""
        return "incumbent" if self.goal == ("score",) else f"incumbent for {' to '.join(self.goal)}"


class Finding(Frozen):
    """One part of a diagnosis: what is wrong, and whose fault it is."""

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
    blames_tasks: bool = False
    """What its tasks expect looks wrong, and not what the harness does."""


class Diagnosis(Frozen):
    loss: str = ""
    failed: int
    replayed: int
    findings: tuple[Finding, ...] = ()
    lessons: tuple[str, ...] = ()
    """What the planner wants later rounds and runs to know."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RolloutRow:
    """Not a model, which is three times the size: a ledger holds hundreds of thousands."""

    task: str
    seed: int
    score: float
    trace: str
    crashed: bool = False
    checks: dict[str, bool] = field(default_factory=dict)
    prompt_hash: str | None = None
    family: str | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None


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
    repeats: int = 0
    """Of each task, at the look that decided."""
    tasks_needed: int | None = None
    """After an inconclusive verdict, about how many task groups would settle it."""
    families: tuple[FamilyResult, ...] = ()
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()
    """The tasks that the head does not pass on every repeat."""
    protected_changes: tuple[str, ...] = ()
    rollouts: int = 0
    tokens: int = 0
    cost: float = 0
    uses: int = 0
    """How many different changes these tasks have judged, this one included."""
    objective: Aim = "score"
    """What had to gain."""
    saving: float | None = None
    """Under another objective than the score, the share of it that the head saves."""
    base_usage: MeanUsage = MeanUsage()
    head_usage: MeanUsage = MeanUsage()
    migration: Migration | None = None
    """With the unrepaired harness's figures on the same tasks."""


class Trim(Frozen):
    """What a delivery leaves out, because its absence costs nothing."""

    idle: tuple[str, ...] = ()
    restored: tuple[Passage, ...] = ()
    """Main's passages that the edits removed, and that stay."""
    replaced: tuple[Passage, ...] = ()
    """Those of them that stay in place of their rewording. The others stay beside it."""
    shares: dict[str, float] = {}
    """For each edit that was tested and stays, how much lower the validation score was without it."""

    def more(
        self, *, idle: Iterable[str] = (), restored: Iterable[Passage] = (), replaced: Iterable[Passage] = ()
    ) -> Trim:
        return Trim(
            idle=(*self.idle, *idle), restored=(*self.restored, *restored), replaced=(*self.replaced, *replaced)
        )


class Criterion(Frozen):
    """What a good trace satisfies. It is recorded once, when it enters the pool."""

    id: str
    origin: Literal["model", "check", "seed"]
    text: str = ""
    """A check's name. Of the others it is left out under `ledger.text = false`."""
    pattern: str = ""
    """What the failures that prompted it had in common. The judge never sees this."""
    coordinates: tuple[Coordinate, ...] = ()
    agents: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()


class Table(Frozen):
    """One criterion's labels on one round's traces. A trace whose label is missing is in no cell."""

    a: int = 0
    """Violated and failed."""
    b: int = 0
    """Violated and passed."""
    c: int = 0
    """Satisfied and failed."""
    d: int = 0
    """Satisfied and passed."""
    na_failed: int = 0
    na_passed: int = 0


class Measure(Frozen):
    table: Table = Table()
    novelty: float = 0
    redundancy: float = 0
    utility: float = 0
    bound: float = 0
    """The 0.2 quantile of the utility's posterior, by which criteria are ranked."""
    confidence: float = 0
    """The posterior chance that failed traces violate it more often than passed ones."""


class Life(Frozen):
    """A criterion's state, and for how many rounds running each reason to leave it has held."""

    state: CriterionState = "probation"
    reason: str = ""
    """Why it came into this state."""
    idle: int = 0
    rare: int = 0
    drifting: int = 0
    weak: int = 0
    asleep: int = 0


class RatedCriterion(Frozen):
    """A criterion after a round."""

    id: str
    life: Life = Life()
    measure: Measure | None = None
    """None if the round gave it no label."""


class Refusal(Frozen):
    text: str = ""
    reason: str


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
    tasks: str = ""
    """Names the validation tasks."""
    scorer: str = ""
    """Names the [score] table, its rubric and the file of its entry point."""
    drifted: bool = False
    """Main scored clearly otherwise than recorded, so that earlier verdicts of the gate no longer stand."""
    spend: Spend


class Replayed(Record):
    kind: Literal["replay"] = "replay"
    key: str
    commit: str
    split: str
    rollouts: tuple[RolloutRow, ...]
    prices: str = ""
    """Names the [prices] that the costs were reckoned with."""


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
    title: str = ""
    """What behaves differently with it."""
    reason: str = ""
    criteria: tuple[str, ...] = ()
    """The ids of the criteria whose weakness it answers."""
    coordinates: tuple[Coordinate, ...] = ()
    """Those of the objects that it edits."""
    parent: Version
    status: Literal["unwritten", "invalid", "unscored", "rejected", "admitted"]
    verdicts: dict[Stage, StageVerdict] = {}
    violations: tuple[Violation, ...] = ()
    changed: tuple[str, ...] = ()
    changed_lines: int = 0
    added_characters: int = 0
    length: int = 0
    """The characters of all its instructions and objects together."""
    commit: str | None = None
    tree: str | None = None
    score: float | None = None
    gain: float | None = None
    """Over the incumbent of its round, on the same validation tasks and seeds."""
    usage: MeanUsage = MeanUsage()
    """On the validation tasks, if it met them all."""
    saving: float | None = None
    """Under another objective than the score, the share of it that it saves over the incumbent."""
    unadmitted: str = ""
    """Under such an objective, why it could not be admitted though it met every validation task."""
    beaten_by: str = ""
    """Under such an objective, the candidate that saved more, if nothing else stood in its way."""
    raced_out: str = ""
    """Why racing stopped it early. It is then rejected, and has neither score nor gain."""
    estimate: float | None = None
    """The validation score that it was heading for when racing stopped it."""
    together: tuple[str, ...] = ()
    """The edits of its bundle that it was made on top of. Its score and gain are those of them all."""
    part_of: str = ""
    """The candidate on top of its bundle, if it raced only within that."""
    prompts: tuple[str, ...] = ()
    """The keys of the undeclared prompts that it changes. They stay prompts, whatever words it took from them."""

    @property
    def edits(self) -> tuple[str, ...]:
        return (*self.parent.edits, self.id)

    @property
    def request(self) -> Request:
        return Request(operation=self.operation, targets=self.targets, content=self.content)

    @property
    def snapshot(self) -> Snapshot:
        if self.commit is None or self.tree is None:
            raise ValueError(f"{self.id} was never committed")
        return Snapshot(self.commit, self.tree)

    @property
    def version(self) -> Version:
        """As a parent of other edits."""
        score = self.estimate if self.score is None else self.score
        snapshot = self.snapshot
        return Version(commit=snapshot.commit, tree=snapshot.tree, edits=self.edits, score=score, usage=self.usage)

    @property
    def headline(self) -> str:
        return self.title or self.summary

    @property
    def swaps_model(self) -> bool:
        return self.operation == MODEL_SWAP

    @property
    def improvement(self) -> float:
        """Over its own parent, which may have been scored on other seeds. 0 if either has no score."""
        score = self.estimate if self.score is None else self.score
        return 0 if score is None or self.parent.score is None else score - self.parent.score

    @property
    def valid(self) -> bool:
        return self.status in ("unscored", "rejected", "admitted")

    def repeats(self, other: Candidate) -> bool:
        """Whether it was made from the same request and content, on whatever parent."""
        same_request = (self.operation, self.targets) == (other.operation, other.targets)
        return same_request and self.content_digest == other.content_digest


class RoundPlayed(Record):
    kind: Literal["round"] = "round"
    run: int
    round: int
    """Counted over all runs."""
    level: int
    parent: str
    """`incumbent`, the slot of an elite, or the id of a candidate that fell short and is revised."""
    planner: PlannerName = "heuristic"
    diagnosis: Diagnosis
    admitted: str | None
    standing: Standing
    spend: Spend
    """Of the run so far."""


class Reviewed(Record):
    """What a round did to the rubric pool."""

    kind: Literal["rubric"] = "rubric"
    run: int
    round: int
    evidence: str
    """Names the traces and which of them failed."""
    traces: int
    failed: int
    analyzed: tuple[str, ...] = ()
    """Names the failed traces from which criteria were asked for, so that none is analyzed twice."""
    born: tuple[Criterion, ...] = ()
    refused: tuple[Refusal, ...] = ()
    entries: tuple[RatedCriterion, ...] = ()
    """The criteria that live, and those that this round retired."""
    frontier: tuple[str, ...] = ()
    covered: float | None = None
    """The share of the failed traces that violate a criterion of the frontier."""
    tokens: int = 0


class RunEnded(Record):
    kind: Literal["end"] = "end"
    run: int
    reason: str
    standing: Standing
    spend: Spend
    inputs: str = ""
    """Names the harness, the tasks and the fingerprint as the run left them."""


class Interrupted(Record):
    """What a run with a budget had spent when an outage or a signal stopped it within a round."""

    kind: Literal["interrupted"] = "interrupted"
    run: int
    spend: Spend


class Delivering(Record):
    """A run's rounds are over and its delivery begins. A kill after main has moved must not cost another search."""

    kind: Literal["delivering"] = "delivering"
    end: RunEnded


class Settled(Record):
    """The standing after a veto or a rollback. It follows from the other records."""

    kind: Literal["standing"] = "standing"
    standing: Standing


class Gated(Record):
    kind: Literal["gate"] = "gate"
    tasks: str
    result: GateResult
    verifying: bool = False
    """It compares main with main less a delivery, so that a `fail` is good news."""
    era: str = ""
    """That of its rollouts."""
    level: float = 0.05
    passed_above: float | None = None
    looks: tuple[int, ...] = ()
    """With the three above, what it takes to reach the same verdict again from the recorded scores."""
    change: str = ""
    """Names the changed lines."""
    sample: tuple[str, ...] = ()
    """Names a few of the tasks' inputs."""
    spent: bool = False
    """It could have passed and did not, which uses some of its tasks' error budget."""
    offer: str = ""
    """Names what a delivery was asked to deliver, which `trim` made into the head."""
    trim: Trim = Trim()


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
    trim: Trim = Trim()


class Pull(Record):
    """A pull request as sgpo last saw or left it."""

    kind: Literal["pull"] = "pull"
    branch: str
    subject: str
    """That of a standing, a candidate's id or a commit, or `revert`."""
    state: Literal["open", "merged", "closed", "withdrawn"]
    number: int | None = None
    """None from the push until the forge has answered."""
    url: str | None = None
    base: str
    head: str
    edits: tuple[str, ...]
    shared: bool = False
    """Someone else has committed to it, so it is only ever added to."""
    trim: Trim = Trim()

    def later(self, **changes: object) -> Pull:
        return self.model_copy(update={"time": _now(), **changes})


class Vetoed(Record):
    kind: Literal["veto"] = "veto"
    edits: tuple[str, ...]
    reason: str
    change: tuple[str, str] | None = None
    """The commits before and after what is vetoed, where the ledger has no candidates for it."""


class Allowed(Record):
    """A veto is lifted."""

    kind: Literal["allow"] = "allow"
    edits: tuple[str, ...]


class Rewritten(Record):
    """The ledger was moved off commits that the remote's main lacks."""

    kind: Literal["rewrite"] = "rewrite"
    dropped: tuple[str, ...] = ()
    """The incumbent's edits that depended on them."""


RECORDS: dict[str, type[Record]] = {kind.model_fields["kind"].default: kind for kind in Record.__subclasses__()}

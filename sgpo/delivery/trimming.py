"""Making every change earn its place: each edit and each removed passage is taken back, on the validation tasks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from sgpo.budget import BudgetExhausted
from sgpo.delivery.changes import applied, with_passages
from sgpo.delivery.comparing import paired, rule_of
from sgpo.delivery.gating import EFFECT_LEVEL, validation_looks
from sgpo.delivery.looks import Examination, Measure, examine
from sgpo.delivery.statistics import ALPHA
from sgpo.delivery.verdict import decide
from sgpo.ledger.journal import Journal
from sgpo.ledger.messages import edit_message, restoring_message
from sgpo.ledger.records import Candidate, Trim, Version
from sgpo.project.project import Project
from sgpo.project.tasks import Task
from sgpo.replay.scorebook import Scores, mean_score
from sgpo.runtime import Runtime
from sgpo.scoring.objective import Objective
from sgpo_archive import Snapshot, commit_tree, write_tree
from sgpo_compiler import (
    OPERATIONS,
    EditRefused,
    Passage,
    Request,
    compile_edit,
    removed_passages,
    restorable,
    reworded,
)

REMOVAL_LEVEL = 0.005
"""How often text that does nothing may seem to do harm. A search tries to remove many passages, so it is low."""
_PLACEBO = "Thank you."


def trimmed(project: Project, journal: Journal, version: Version, trim: Trim) -> Version | None:
    """`version` without the idle edits and with the restored passages. None if the rest cannot stand without them."""
    repository, main, head = project.repository, project.base, version.snapshot
    edits = tuple(id for id in version.edits if id not in trim.idle)
    if edits != version.edits:
        head = main
        for edit in (journal.candidates[id] for id in edits):
            tree = applied(repository, edit, head.tree, None if _is_stale(project, journal, edit) else project.settings)
            if tree is None:
                return None
            head = head if tree == head.tree else commit_tree(repository, tree, [head.commit], edit_message(edit))
    if trim.restored:
        tree = with_passages(repository, main.tree, head.tree, trim, project.settings)
        if tree is None:
            return None
        if tree != head.tree:
            head = commit_tree(repository, tree, [head.commit], restoring_message(trim.restored))
    return Version(commit=head.commit, tree=head.tree, edits=edits)


def _is_stale(project: Project, journal: Journal, edit: Candidate) -> bool:
    """Whether the edit holds a whole text that was written before someone changed its file on main."""
    repository = project.repository
    first = journal.candidates[edit.edits[0]]
    parent, after, origin, main = (
        repository.entries(tree)
        for tree in (edit.parent.tree, edit.snapshot.tree, first.parent.tree, project.base.tree)
    )
    moved = any(origin.get(path) != main.get(path) for path in after if after[path] != parent.get(path))
    return moved and not edit.swaps_model and OPERATIONS[edit.operation].whole_text


class Trimmer:
    """Finds what a version can do without. As a whole it is known to help."""

    def __init__(self, runtime: Runtime, journal: Journal, version: Version, seed: str) -> None:
        self._runtime = runtime
        self._project = runtime.project
        self._journal = journal
        self._whole = self._current = version
        self._seed = seed
        swap = journal.model_swap(version.edits)
        self._edits = [id for id in version.edits if not journal.candidates[id].swaps_model]
        start = trimmed(self._project, journal, version, Trim(idle=tuple(self._edits))) if swap else None
        self._start = start.snapshot if start else self._project.base
        """What the edits improve on: main, or for a migration main on the new model."""
        self._trim = Trim()
        self._proven: set[Passage] = set()
        self._gains: dict[str, float] = {}
        """By the label of each comparison, the first one's gain."""
        self._owed = 0
        """Passes over the validation tasks that later questions need, and that further looks must leave to them."""
        self.cut_short: BudgetExhausted | None = None
        """Set if a part was taken back only because the budget did not pay for its test."""

    def run(self, *, every_edit: bool = False) -> Trim:
        """With `every_edit` all of them stay, and only the text that they lost on the way is tested."""
        edits = [self._journal.candidates[id] for id in self._edits]
        # The least promising first, so that the others are judged without it.
        pending = [] if every_edit else [edit.id for edit in sorted(edits, key=lambda edit: edit.improvement)]
        while (inseparable := self._leave_out(pending)) != pending:
            pending = inseparable
        for edit in edits if every_edit else ():
            if OPERATIONS[edit.operation].removes:
                self._proven.update(removed_passages(*map(self._project.graph, (edit.parent.tree, edit.snapshot.tree))))
        main, head = (self._project.graph(side.tree) for side in (self._project.base, self._current))
        doubtful = [passage for passage in restorable(main, head) if passage not in self._proven]
        self._take_back(doubtful, lambda some: self._trim.more(restored=some))
        self._take_back(reworded(main, head, self._trim.restored), lambda some: self._trim.more(replaced=some))
        shares = {id: self._gains.get(f"without {id}") for id in self._current.edits}
        return self._trim.model_copy(update={"shares": {id: n for id, n in shares.items() if n is not None}})

    def _leave_out(self, edits: list[str]) -> list[str]:
        """Try each edit in turn, and return those without which the others cannot stand."""
        inseparable = []
        for number, id in enumerate(edits):
            self._owed, trim = len(edits) - number, self._trim.more(idle=[id])
            without = trimmed(self._project, self._journal, self._whole, trim)
            if without is None:
                inseparable.append(id)
                continue
            lost = removed_passages(self._project.graph(without.tree), self._project.graph(self._current.tree))
            removal = OPERATIONS[self._journal.candidates[id].operation].removes
            earns = self._removal_pays if removal else self._helps
            if len(self._whole.edits) == 1 or earns(without, f"without {id}"):
                self._proven.update(lost if removal and len(lost) == 1 else ())
            else:
                self._trim, self._current = trim, without
        return inseparable

    def _take_back(self, passages: Sequence[Passage], widened: Callable[[Sequence[Passage]], Trim]) -> None:
        """All at once if that costs nothing, and else each half in turn, down to single passages."""
        if not passages:
            return
        self._owed, trim = len(passages).bit_length(), widened(passages)
        without = trimmed(self._project, self._journal, self._whole, trim)
        if without and not self._removal_pays(without, "with removed text put back"):
            self._trim, self._current = trim, without
        elif len(passages) > 1:
            self._take_back(passages[: len(passages) // 2], widened)
            self._take_back(passages[len(passages) // 2 :], widened)

    def _helps(self, without: Version, label: str) -> bool:
        """Whether the version as it stands scores better than `without`."""
        return _passed(self._compare(without.snapshot, self._current.snapshot, label, "effect", EFFECT_LEVEL))

    def _removal_pays(self, without: Version, label: str) -> bool:
        """The same, on the stronger evidence that it takes to cost main some text."""
        main, other, current = self._start, without.snapshot, self._current.snapshot
        if other.tree == main.tree:
            return self._helps(without, label)  # It is all that is left, and the gate will judge it.
        found = self._compare(other, current, label, "removal", REMOVAL_LEVEL)
        if _passed(found):
            weak = found.steady and found.decision.test.p_gain > REMOVAL_LEVEL
            return not (weak and self._is_fickle(without)) or self._holds_elsewhere(other)
        # If the whole gain hangs on it, the gate's test of the whole is a test of it.
        likely = found.decision.test.p_gain <= ALPHA and not found.steady
        return likely and not _passed(self._compare(main, other, label, "effect", EFFECT_LEVEL))

    def _is_fickle(self, version: Version) -> bool:
        """Whether words that mean nothing change some task's score, as they do with a model at temperature 0."""
        project, repository = self._project, self._project.repository
        before, after = (project.graph(tree) for tree in (version.tree, self._current.tree))
        owners = [passage.agent for passage in removed_passages(before, after)]
        for agent in sorted(before.agents, key=lambda agent: agent.id not in owners):
            request = Request(operation="add-rule", targets=(agent.id,), content={"rule": _PLACEBO})
            with suppress(EditRefused):
                patch = compile_edit(project.files(version.tree), request, project.settings)
                tree = write_tree(repository, version.tree, patch)
                placebo = commit_tree(repository, tree, [version.commit], "Add words that mean nothing\n")
                base, head = self._measure(version.snapshot, placebo, "a placebo")(project.tasks.split("validation"), 1)
                least = Objective.of(project.config).least_gain(mean_score(base))
                return any(abs(head[id][0] - base[id][0]) > least for id in base)
        return False

    def _holds_elsewhere(self, without: Snapshot) -> bool:
        """Without noise, new seeds only repeat the luck for which an edit was chosen. Other tasks do not."""
        tasks = self._project.tasks.split("optimization")[: self._project.config.search.diagnosis_tasks]
        scores = self._measure(without, self._current.snapshot, "a removal")(tasks, 1)
        rule = replace(rule_of(self._project, "gain"), require="removal", level=ALPHA)
        return decide(tasks, *scores, rule).verdict == "pass"

    def _compare(
        self, base: Snapshot, head: Snapshot, label: str, require: Literal["effect", "removal"], level: float
    ) -> Examination:
        rule = replace(rule_of(self._project, "gain"), require=require, level=level)
        looks, replay = validation_looks(self._project, self._journal), self._measure(base, head, label)

        def measure(tasks: Sequence[Task], repeats: int) -> tuple[Scores, Scores]:
            with self._runtime.meter.reserving(self._owed * len(tasks) * looks[0] if repeats > looks[0] else 0):
                return replay(tasks, repeats)

        found = examine(measure, self._project.tasks.split("validation"), rule, looks)
        self.cut_short = self.cut_short or found.cut_short
        self._gains.setdefault(label, round(found.decision.test.gain, 6))
        return found

    def _measure(self, base: Snapshot, head: Snapshot, label: str) -> Measure:
        main, scorebook = self._project.base, self._runtime.scorebook(self._journal)
        return paired(scorebook, main if base.tree == main.tree else base, head, label, "confirm", self._seed)


def _passed(found: Examination) -> bool:
    return found.decision.verdict == "pass"

"""One question put to the gate: what is replayed for it, and the record of its answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from sgpo.budget import BudgetExhausted
from sgpo.delivery import wear
from sgpo.delivery.comparing import change_name, in_era, paired
from sgpo.delivery.looks import Examination, Measure, examine
from sgpo.delivery.savings import NOUNS, Saving, measured_saving, too_few_tasks, unmeasured, why_no_saving
from sgpo.delivery.verdict import Rule, group_mean
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Gated, GateResult, MeanUsage, Migration, Requirement, RolloutRow
from sgpo.project.project import Project
from sgpo.project.tasks import SPLITS, Split, Task
from sgpo.replay.checks import failed_checks
from sgpo.replay.replayer import make_plan
from sgpo.replay.scorebook import Scorebook, Scores, scores_of
from sgpo.runtime import Runtime
from sgpo.text import counted
from sgpo_archive import TIE, Snapshot


@dataclass(frozen=True)
class Question:
    head: Snapshot
    split: Split
    require: Requirement
    purpose: Literal["gate", "confirm", "verify"] = "gate"
    """`confirm` asks only whether the head helps at all. Like `verify`, it spends nothing of the error budget."""
    unrepaired: tuple[Migration, Snapshot] | None = None
    """A migration's harness with nothing changed but its model, which is measured beside the other two."""


@dataclass(frozen=True)
class Asking:
    runtime: Runtime
    journal: Journal
    question: Question
    key: str
    sample: tuple[str, ...]

    def ask(self, rule: Rule, looks: Sequence[int], era: str) -> Gated:
        project, question = self.runtime.project, self.question
        measure = paired(self._scorebook, project.base, question.head, self._label, *self._salt)
        asked = {task.id for task in self._tasks}
        others = [task for split in SPLITS for task in project.tasks.split(split) if task.id not in asked]
        with in_era(self.runtime, era):
            blockers = self._blockers() or self._why_no_saving(measure, rule, looks[0])
            unseen = [] if question.purpose == "confirm" else others
            found = examine(measure, self._tasks, rule, looks, blockers=blockers, others=unseen)
            result, decision = self._result(found, rule, looks[0]), found.decision
        if found.cut_short and result.verdict != "pass":
            if question.purpose == "confirm":
                raise found.cut_short
            self.runtime.progress.warn(
                f"search.{found.cut_short} left no room for more than {counted(found.repeats, 'repeat')}. "
                + ("Asking again goes on from there." if question.require == "gain" else "")
            )
        return Gated(
            tasks=project.tasks.digest(question.split),
            result=result,
            verifying=question.purpose == "verify",
            era=era,
            level=rule.level,
            passed_above=rule.passed_above,
            looks=tuple(r for r in looks if r <= found.repeats or not found.cut_short or question.require == "gain"),
            change=self._change,
            sample=self.sample,
            spent=question.purpose == "gate" and not blockers and wear.spends(rule, decision),
        )

    @cached_property
    def _scorebook(self) -> Scorebook:
        return self.runtime.scorebook(self.journal)

    @cached_property
    def _change(self) -> str:
        return change_name(self.runtime.project, self.question.head)

    @property
    def _salt(self) -> tuple[str, str]:
        """A confirmation is to be independent of the last one. The gate's seeds stay, whatever else is committed."""
        return ("confirm", self.key) if self.question.purpose == "confirm" else ("gate", self._change)

    @property
    def _label(self) -> str:
        return f"{'confirming' if self.question.purpose == 'confirm' else 'gate'} on {self.question.split} tasks"

    @cached_property
    def _tasks(self) -> Sequence[Task]:
        project, question = self.runtime.project, self.question
        confirming = question.purpose == "confirm" and question.require == "gain"
        return confirming_tasks(project) if confirming else project.tasks.split(question.split)

    def _rows(self, snapshot: Snapshot, repeats: int) -> Sequence[RolloutRow]:
        return self._scorebook.rows(snapshot, make_plan(self._tasks, repeats, *self._salt), self._label)

    def _saving(self, rule: Rule, repeats: int) -> Saving | None:
        base, head = (self._rows(side, repeats) for side in (self.runtime.project.base, self.question.head))
        return measured_saving(self._tasks, base, head, rule.objective)

    def _why_no_saving(self, measure: Measure, rule: Rule, repeats: int) -> list[str]:
        """A saving is judged at the first look, where both sides ran side by side."""
        project, objective = self.runtime.project, rule.objective
        if not objective.unit:
            return []
        measure(self._tasks, repeats)
        if getattr(MeanUsage.of(self._rows(project.base, repeats)), objective.unit) is None:
            raise project.source.error(unmeasured(objective))
        why = why_no_saving(self._saving(rule, repeats), objective)
        why = why or too_few_tasks(len({task.group for task in project.tasks.tasks}), objective)
        return [why] if why else []

    def _migration(self, found: Examination, first: int) -> Migration | None:
        if self.question.unrepaired is None:
            return None
        migration, snapshot = self.question.unrepaired
        try:
            repaired = snapshot.tree != self.question.head.tree
            rows = self._rows(snapshot, first) if repaired else self._rows(self.question.head, found.repeats)
        except BudgetExhausted:
            return migration
        score = group_mean(self._tasks, scores_of(rows))
        return migration.model_copy(update={"score": score, "usage": MeanUsage.of(rows)})

    def _blockers(self) -> list[str]:
        """What fails the gate whatever the scores are. The first look is replayed here, all in one queue."""
        scorebook, label, salt = self._scorebook, self._label, self._salt
        runtime, head, split = self.runtime, self.question.head, self.question.split
        project, replayer = runtime.project, runtime.replayer
        replayer.rest([project.base.tree, head.tree])  # A worker's first call is slow, so both sides start alike.
        if replayer.load_failure(project.base.tree) and replayer.load_failure(head.tree):
            runtime.require_base_to_load()  # A head may mend a broken base. If neither loads, the config is at fault.
        reason = replayer.load_failure(head.tree)
        blockers = [f"the harness does not load: {reason}"] if reason else []
        if self.question.purpose == "confirm":
            return blockers  # What fails a check may yet be left out.
        if self.question.require == "gain" and not project.tasks.held_out and self.journal.standing:
            blockers.append("no task is held out, since a whole split repeats the inputs of another")
        if not reason:
            blockers += [f"a check fails: {failure}" for failure in failed_checks(project, runtime.exports, head.tree)]
        plan, guards = (
            make_plan(tasks, project.config.replay.repeats, *salt)
            for tasks in (project.tasks.split(split), other_must_pass(project, split))
        )
        scorebook.replay_together([(project.base, plan), (head, plan), (head, guards)], label)
        scores = {**scorebook.scores(head, plan, label), **(scorebook.scores(head, guards, label) if guards else {})}
        passing = project.config.score.passing - TIE
        if missed := [task.id for task in project.tasks.tasks if task.must_pass and min(scores[task.id]) < passing]:
            blockers.append(f"{counted(len(missed), 'must_pass task')} failed: {', '.join(missed[:10])}")
        return blockers

    def _result(self, found: Examination, rule: Rule, first: int) -> GateResult:
        project, question, decision = self.runtime.project, self.question, found.decision
        saving = self._saving(rule, first) if rule.objective.unit else None
        base_usage, head_usage = (MeanUsage.of(self._rows(s, found.repeats)) for s in (project.base, question.head))
        migration, reasons = self._migration(found, first), decision.reasons
        if saving and decision.verdict == "pass":
            reasons = (f"it saves {saving.share:.0%} of the {NOUNS[rule.objective.aim]}, and {reasons[0]}",)
        spend, tasks = self.runtime.meter.spend, project.tasks.digest(question.split)
        unconfirmed = question.purpose == "confirm" and decision.verdict != "pass"
        return GateResult(
            key=self.key,
            verdict="fail" if unconfirmed else decision.verdict,
            reasons=reasons,
            base=project.base.commit,
            head=question.head.commit,
            split=question.split,
            require=question.require,
            base_score=decision.base_score,
            head_score=decision.head_score,
            gain=decision.test.gain,
            interval=decision.test.interval,
            p_value=decision.test.p_gain,
            groups=decision.groups,
            repeats=found.repeats,
            tasks_needed=None if unconfirmed else decision.tasks_needed,
            families=decision.families,
            fixed=_better(found.head, found.base),
            broken=_better(found.base, found.head),
            failing=tuple(task for task, own in found.head.items() if min(own) < project.config.score.passing - TIE),
            protected_changes=tuple(project.protected(project.base.tree, question.head.tree)),
            rollouts=spend.rollouts,
            tokens=spend.tokens,
            cost=spend.cost,
            uses=len({self.key, *(gated.result.key for gated in self.journal.all(Gated) if gated.tasks == tasks)}),
            objective=rule.objective.aim,
            saving=saving.share if saving else None,
            base_usage=base_usage,
            head_usage=head_usage,
            migration=migration,
        )


def confirming_tasks(project: Project) -> Sequence[Task]:
    """A loss may lie in a few tasks only, so a saving is confirmed on the optimization tasks too."""
    search, tasks = project.config.search, project.tasks
    more = tasks.split("optimization")[: search.diagnosis_tasks] if search.unit else ()
    return list({task.id: task for task in (*tasks.split("validation"), *more)}.values())


def other_must_pass(project: Project, split: Split) -> list[Task]:
    return [task for task in project.tasks.tasks if task.must_pass and task.split != split]


def _better(scores: Scores, than: Scores) -> tuple[str, ...]:
    return tuple(task for task in scores if fmean(scores[task]) > fmean(than[task]) + TIE)

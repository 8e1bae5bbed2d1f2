"""What a round keeps to itself: credentials from the proposer, and private tasks' text from the ledger."""

from __future__ import annotations

from dataclasses import replace

from sgpo.ledger.records import Candidate, Diagnosis
from sgpo.project.project import Project
from sgpo.project.secrets import Secrets
from sgpo.project.tasks import Task
from sgpo.project.tasks.quoting import quotes_tasks
from sgpo.replay.replies import redacted
from sgpo.replay.rollout import Rollout
from sgpo_compiler import Violation

_LEFT_OUT = "The message is left out, because it may quote a task."
_OWN_WORDS = ("leak", "vetoed", "verify")
"""Kinds of violation whose messages hold nothing of a task."""


def task_without_secrets(task: Task, secrets: Secrets) -> Task:
    """For showing only: it must be neither replayed nor scored."""
    found = secrets.found_in([task.input, task.expected])
    if not found:
        return task
    hide = secrets.with_values(found).hide_in
    return replace(task, input=hide(task.input), expected=hide(task.expected))


def rollout_without_secrets(rollout: Rollout, secrets: Secrets) -> Rollout:
    """For showing only. It comes before any text is cut, since half a secret would no longer be recognized."""
    task, outcome, grade = rollout.task, rollout.outcome, rollout.grade
    texts = [task.input, task.expected, outcome.answer.model_dump(), outcome.sent, outcome.error, grade.feedback]
    found = secrets.found_in([*texts, dict(task.metadata), dict(task.extra)])
    if not found:
        return rollout
    own = Secrets().with_values(found)
    answer, error = redacted(outcome.answer, own), outcome.error and own.hide_pieces(own.hide(outcome.error))
    sent = tuple(item._replace(text=own.hide(item.text)) for item in outcome.sent)
    return replace(
        rollout,
        task=replace(task, input=own.hide_in(task.input), expected=own.hide_in(task.expected)),
        outcome=outcome.model_copy(update={"answer": answer, "sent": sent, "error": error}),
        grade=grade.model_copy(update={"feedback": own.hide_pieces(own.hide(grade.feedback))}),
    )


def diagnosis_without_text(diagnosis: Diagnosis) -> Diagnosis:
    findings = tuple(finding.model_copy(update={"text": "", "subject": ""}) for finding in diagnosis.findings)
    return diagnosis.model_copy(update={"loss": "", "findings": findings, "lessons": ()})


def candidate_without_text(candidate: Candidate, project: Project) -> Candidate:
    """Without its content, and if it was refused, without the messages and names that quote a task."""
    if not candidate.violations:
        return candidate.model_copy(update={"content": {}})
    graph = project.graph(candidate.parent.tree)
    public = "\n".join([*(agent.id for agent in graph.agents), *(item.id for item in graph.objects)])

    def kept(text: str, otherwise: str) -> str:
        return otherwise if quotes_tasks(text, public, project.tasks.tasks) else text

    violations = (
        violation if violation.kind in _OWN_WORDS else Violation(violation.kind, kept(violation.message, _LEFT_OUT))
        for violation in candidate.violations
    )
    update = {
        "content": {},
        "violations": tuple(violations),
        "summary": kept(candidate.summary, f"Apply {candidate.operation}"),
        "title": kept(candidate.title, ""),
        "targets": tuple(kept(target, "withheld") for target in candidate.targets),
        "changed": tuple(kept(name, "withheld") for name in candidate.changed),
    }
    return candidate.model_copy(update=update)

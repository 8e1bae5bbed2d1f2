"""What the optimization tasks expect, and whether that is one of a few labels."""

from __future__ import annotations

from sgpo.search.brief import Brief
from sgpo.tasks import Task

_MOST_LABELS, _LONGEST_LABEL = 30, 60


def known_tasks(brief: Brief) -> list[Task]:
    """The tasks of this round's failures, of its successes, and then the other optimization tasks."""
    replayed = [rollout.task for rollout in (*brief.failures, *brief.successes)]
    return list({task.id: task for task in (*replayed, *brief.tasks)}.values())


def labels(brief: Brief) -> list[str]:
    """The expected answers, if they are a few short ones that recur."""
    expected = [task.expected for task in known_tasks(brief)]
    if not all(isinstance(answer, str) and 0 < len(answer) <= _LONGEST_LABEL for answer in expected):
        return []
    distinct = sorted(set(expected))
    return distinct if 1 < len(distinct) <= min(_MOST_LABELS, len(expected) // 2) else []

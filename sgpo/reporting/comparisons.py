"""Which tasks the page shows before and after, and which of them it may quote."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.replay.comparison.pairing import Change, PairedTask, change_counts, largest_changes, paired_tasks
from sgpo.replay.comparison.tasks import TaskComparer, TaskComparison
from sgpo.reporting.pairs import Pair

_MOST_TASKS, _MOST_OF_A_CANDIDATE = 100, 3


@dataclass(frozen=True)
class Comparison:
    pair: Pair
    counts: dict[Change, int]
    """Of all tasks, by change."""
    tasks: list[TaskComparison]

    @property
    def missing_outputs(self) -> int:
        return sum(not (task.before.cached and task.after.cached) for task in self.tasks)


class PageTasks:
    """With `held_out` it quotes every task, else only optimization tasks that commits may quote too.

    Under `ledger.text = false` it quotes none.
    """

    def __init__(self, comparer: TaskComparer, *, ledger_text: bool, held_out: bool) -> None:
        self._comparer, self._ledger_text, self._held_out = comparer, ledger_text, held_out

    def of_replays(self, pair: Pair) -> Comparison:
        paired = paired_tasks([pair.before], [pair.after])
        tasks = self._compared(largest_changes(paired, _MOST_TASKS))
        return Comparison(pair, change_counts(paired), tasks)

    def of_candidate(self, paired: Sequence[PairedTask]) -> list[TaskComparison]:
        """A few cached tasks whose score changed, none a test task. Those that may be quoted are preferred."""
        comparer = self._comparer
        changed = [task for task in paired if task.change != "same" and "test" not in comparer.splits(task)]
        cached = list(filter(comparer.is_cached, changed))
        chosen = largest_changes(filter(self._may_quote, cached), _MOST_OF_A_CANDIDATE)
        others = [task for task in cached if not self._may_quote(task)]
        return self._compared(chosen + largest_changes(others, _MOST_OF_A_CANDIDATE - len(chosen)))

    def _compared(self, paired: Sequence[PairedTask]) -> list[TaskComparison]:
        return [self._comparer.compare(task, quote=self._may_quote(task)) for task in paired]

    def _may_quote(self, task: PairedTask) -> bool:
        comparer, project = self._comparer, self._comparer.project
        public = project is not None and not project.withheld and task.id in comparer.tasks
        return self._ledger_text and (self._held_out or (public and comparer.splits(task) == {"optimization"}))

"""`sgpo show`: one candidate, with its diff and what it does differently."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

from sgpo.cache import Cache
from sgpo.errors import InputError
from sgpo.ledger.journal import workspace_journal
from sgpo.ledger.records import Candidate, Diagnosis, MeanUsage, RoundPlayed, Version
from sgpo.ledger.views import find_candidate, incumbent_before
from sgpo.ledger.weaknesses import Weakness, Weaknesses, coordinates
from sgpo.project.project import Directory, Workspace
from sgpo.replay.comparison.pairing import Change, PairedTask, against_parent, change_counts, largest_changes
from sgpo.replay.comparison.tasks import TaskComparer, TaskComparison
from sgpo.text import listed

_MOST_TASKS = 3


class Shown(Candidate):
    diff: str
    diagnosis: Diagnosis | None
    delivered_in: str | None
    veto: str | None
    weaknesses: tuple[Weakness, ...] = ()
    incumbent_usage: MeanUsage = MeanUsage()
    """That of the incumbent of its round."""
    compared_with: Version
    """Its parent, or what its bundle was made from if the parent was never replayed."""
    task_counts: dict[Change, int]
    """Of the tasks that both met, test tasks aside."""
    tasks: tuple[TaskComparison, ...]


def show(id: str, directory: Directory = ".", *, task: str | None = None) -> Shown:
    """One candidate, named by its id, its commit or its branch, with its diff and traces before and after.

    The traces are those of `task`, whole, or else of a few tasks whose score changed, none of them a test task.
    """
    workspace = Workspace.at(directory)
    journal = workspace_journal(workspace)
    candidate = find_candidate(journal, id)
    name = candidate.id
    diff = journal.repository.diff(candidate.parent.tree, candidate.tree) if candidate.tree else b""
    parent, paired = against_parent(journal, candidate, gates=task is not None)
    with closing(Cache(workspace.repository.local_dir)) as cache:
        comparer = TaskComparer(workspace, cache)
        usable = [own for own in paired if "test" not in comparer.splits(own)]
        changed = [own for own in usable if own.change != "same"]
        if task is None:
            chosen = largest_changes(list(filter(comparer.is_cached, changed)) or changed, _MOST_TASKS)
        else:
            chosen = [_named(task, paired, name, usable)]
        tasks = tuple(comparer.compare(own, quote=True, whole=task is not None) for own in chosen)
    return Shown(
        **(dict(candidate) | {"coordinates": coordinates(candidate)}),
        weaknesses=Weaknesses(journal).of(candidate),
        diff=diff.decode(errors="replace"),
        diagnosis=next((r.diagnosis for r in journal.all(RoundPlayed) if r.round == candidate.round), None),
        veto=journal.vetoes.get(name),
        delivered_in=next((d.commit for d in reversed(journal.deliveries) if name in d.edits), None),
        incumbent_usage=incumbent_before(journal, candidate).usage,
        compared_with=parent,
        task_counts=change_counts(usable),
        tasks=tasks,
    )


def _named(task: str, paired: Sequence[PairedTask], candidate: str, usable: Sequence[PairedTask]) -> PairedTask:
    if found := next((own for own in paired if own.id == task), None):
        return found
    others = listed(own.id for own in largest_changes(usable, len(usable)))
    advice = f"Name one that they were: {others}." if others else "They have no task in common, so leave --task out."
    raise InputError(f"{candidate} and what it was made from were not both replayed on a task {task!r}. {advice}")

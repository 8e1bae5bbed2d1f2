"""Where the tasks or the scorer changed between runs: each snapshot's scores by family, before and after."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Replayed, RolloutRow, RunStarted, Version
from sgpo.project.tasks import Task
from sgpo.replay.comparison.pairing import aliases, by_task
from sgpo.reporting.pairs import scored_as
from sgpo.reporting.runs import Run

_MOST_SHIFTS, _MOST_FAMILIES = 5, 12


@dataclass(frozen=True)
class Scores:
    overall: float
    families: dict[str, float]


@dataclass(frozen=True)
class ScoreLine:
    role: str
    """`main`, `incumbent`, `new incumbent`, or an elite's category."""
    candidate: str | None
    before: Scores | None
    after: Scores | None


@dataclass(frozen=True)
class Family:
    name: str
    before: int
    after: int
    """How many validation tasks it has."""

    @property
    def state(self) -> str:
        return "new" if not self.before else "old" if self.after else "removed"


@dataclass(frozen=True)
class Shift:
    started: RunStarted
    changed: list[str]
    main_moved: bool
    families: list[Family]
    more_families: int
    lines: list[ScoreLine]


@dataclass(frozen=True)
class _Period:
    """Runs in a row that had the same validation tasks and scorer."""

    runs: list[Run]
    tasks: dict[str, str]
    """The family of each."""


def task_shifts(journal: Journal, runs: Sequence[Run], tasks: Mapping[str, Task]) -> list[Shift]:
    """The latest first."""
    ledger = _Ledger(journal, runs, tasks)
    return [ledger.shift(old, new) for old, new in reversed(list(pairwise(ledger.periods()))[-_MOST_SHIFTS:])]


class _Ledger:
    def __init__(self, journal: Journal, runs: Sequence[Run], tasks: Mapping[str, Task]) -> None:
        self._journal = journal
        self._runs = runs
        self._tasks = tasks
        self._replays: defaultdict[int, list[Replayed]] = defaultdict(list)
        self._opening: dict[int, list[Replayed]] = {}
        # A replay does not name its run, which is that of the next record that names one.
        waiting: list[Replayed] = []
        for record in journal.records:
            if isinstance(record, Replayed):
                waiting += [record] if record.split == "validation" and record.rollouts else []
            elif isinstance(run := getattr(record, "run", None), int):
                self._replays[run] += waiting
                self._opening.setdefault(run, waiting)
                waiting = []
            else:
                waiting = []  # A gate's.

    def periods(self) -> list[_Period]:
        periods: list[_Period] = []
        for run in self._runs:
            base = run.started.standing.base
            own = [(n, r) for n, r in self._of(base, run.started.standing.conditions, run) if scored_as(r, base.score)]
            _, replay = max(own, key=lambda found: (found[0], len(by_task(found[1]))), default=(0, None))
            tasks = {row.task: self._family(row) for row in replay.rollouts} if replay else {}
            if not periods or _changes(periods[-1], run.started, tasks):
                periods.append(_Period([], tasks))
            periods[-1].runs.append(run)
        return periods

    def shift(self, old: _Period, new: _Period) -> Shift:
        started, last, now = new.runs[0].started, old.runs[-1].last.standing, new.runs[-1].last.standing
        first = started.standing
        lines = [ScoreLine("main", None, self._scores(last.base, old), self._scores(first.base, new))]
        if last.incumbent.edits:
            lines.append(ScoreLine("incumbent", last.incumbent.edits[-1], *self._incumbent(old, new)))
        if now.incumbent.edits and now.incumbent.edits != first.incumbent.edits:
            lines.append(ScoreLine("new incumbent", now.incumbent.edits[-1], None, self._scores(now.incumbent, new)))
        # An elite is rescored when it is next needed, and may lose its slot in that very round.
        standings = [milestone.standing for run in new.runs for milestone in run.milestones]
        after = {elite.candidate: elite for standing in standings for elite in standing.elites.slots.values()}
        before = {elite.candidate: elite for elite in last.elites.slots.values()}
        for id, elite in (before | {elite.candidate: elite for elite in now.elites.slots.values()}).items():
            sides = ((before.get(id), old), (after.get(id), new))
            scores = (self._scores(Version.of(held), period) if held else None for held, period in sides)
            lines.append(ScoreLine(elite.category, id, *scores))
        sizes = Counter(old.tasks.values()), Counter(new.tasks.values())
        families = [Family(name, sizes[0][name], sizes[1][name]) for name in sorted(sizes[0] | sizes[1])]
        shown = sorted(families, key=lambda family: -max(family.before, family.after))[:_MOST_FAMILIES]
        return Shift(
            started=started,
            changed=_changes(old, started, new.tasks),
            main_moved=bool(self._journal.delivered(last.incumbent.edits, first.base.commit)),
            families=sorted(shown, key=lambda f: (f.state == "new", f.name)) if any(f.name for f in families) else [],
            more_families=len(families) - len(shown),
            lines=lines,
        )

    def _incumbent(self, old: _Period, new: _Period) -> tuple[Scores | None, Scores | None]:
        started, held = new.runs[0].started, old.runs[-1].last.standing.incumbent
        standing = started.standing
        if not standing.incumbent.edits:
            # It was merged, or else it was scored again, found no better than main, and left in no standing.
            own = aliases(self._journal, standing.base, standing.conditions)
            others = [r for r in self._opening[started.run] if r.commit not in own and _covers(r, new)]
            if others or not self._journal.delivered(held.edits, standing.base.commit):
                return self._scores(held, old), _by_family(others[-1], new) if others else None
        return self._scores(held, old), self._scores(standing.incumbent, new)

    def _scores(self, version: Version, period: _Period) -> Scores | None:
        conditions = period.runs[0].started.standing.conditions
        own = [(n, r) for n, r in self._of(version, conditions, period.runs[-1]) if _covers(r, period)]
        # When earlier tasks or an earlier scorer come back, so do the replays that were recorded for them.
        exact = (replay for _, replay in own if scored_as(replay, version.score))
        within = (replay for number, replay in own if number >= period.runs[0].number)
        replay = next(exact, None) or next(within, None)
        return _by_family(replay, period) if replay else None

    def _of(self, version: Version, conditions: str, until: Run) -> list[tuple[int, Replayed]]:
        """A snapshot's replays with their runs, latest first."""
        commits = {version.commit, *aliases(self._journal, version, conditions)}
        numbers = range(until.number, 0, -1)
        return [(n, replay) for n in numbers for replay in reversed(self._replays[n]) if replay.commit in commits]

    def _family(self, row: RolloutRow) -> str:
        """Early ledgers do not hold it."""
        task = self._tasks.get(row.task)
        return row.family or (task and task.family) or ""


def _changes(period: _Period, started: RunStarted, tasks: Mapping[str, str]) -> list[str]:
    earlier = period.runs[-1].started
    named = earlier.tasks and started.tasks
    changed = {
        "tasks": earlier.tasks != started.tasks if named else tasks and tasks.keys() != period.tasks.keys(),
        "scorer": named and earlier.scorer != started.scorer,
    }
    return [what for what, differs in changed.items() if differs]


def _covers(replay: Replayed, period: _Period) -> bool:
    return {row.task for row in replay.rollouts} == period.tasks.keys()


def _by_family(replay: Replayed, period: _Period) -> Scores:
    means = {task: fmean(row.score for row in rows) for task, rows in by_task(replay).items()}
    families = defaultdict(list)
    for task, mean in means.items():
        families[period.tasks[task]].append(mean)
    return Scores(fmean(means.values()), {name: fmean(scores) for name, scores in families.items()})

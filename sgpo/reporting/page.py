"""`sgpo report`: gather the parts of the page, and write it."""

from __future__ import annotations

import os
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sgpo.cache import Cache
from sgpo.errors import InputError
from sgpo.ledger.journal import workspace_journal
from sgpo.ledger.records import Frozen, Gated
from sgpo.ledger.views import status_of
from sgpo.project.project import Directory, Workspace
from sgpo.replay.comparison.tasks import TaskComparer
from sgpo.reporting.candidates import describe_candidates
from sgpo.reporting.charts import gain_scale, score_charts
from sgpo.reporting.comparisons import PageTasks
from sgpo.reporting.costs import cost_chart
from sgpo.reporting.coverage import by_coordinate, elite_grid, validity
from sgpo.reporting.criteria import pool_of
from sgpo.reporting.lineage import kept_edits, lineage
from sgpo.reporting.pairs import replay_pairs
from sgpo.reporting.rendering import render
from sgpo.reporting.runs import runs_of
from sgpo.reporting.shifts import task_shifts
from sgpo.rubric.views import rubric_view


class ReportResult(Frozen):
    path: str
    size: int
    """In bytes."""
    candidates: int
    tasks: int
    """How many are shown before and after."""
    missing_outputs: int
    """Of those, how many lack an output and a trace because the local cache does."""


def report(
    directory: Directory = ".", *, output: str | os.PathLike[str] | None = None, held_out: bool = False
) -> ReportResult:
    """Write the ledger as one self-contained HTML page: to `output`, or else into the git directory.

    Validation and test tasks are quoted only with `held_out`.
    """
    workspace = Workspace.at(directory)
    repository, journal = workspace.repository, workspace_journal(workspace)
    status = status_of(workspace, journal)
    with closing(Cache(repository.local_dir)) as cache:
        comparer = TaskComparer(workspace, cache)
        project, secrets = comparer.project, comparer.secrets
        quoting = workspace.settings.ledger.text and (project is None or project.config.ledger.text)
        tasks = PageTasks(comparer, ledger_text=quoting, held_out=held_out)
        comparisons = [tasks.of_replays(pair) for pair in replay_pairs(journal)]
        panels = describe_candidates(journal, secrets, tasks)
    runs, kept, rubric = runs_of(journal), kept_edits(journal), rubric_view(journal)
    candidates = [candidate for candidate in journal.candidates.values() if not candidate.swaps_model]
    page = render(
        secrets,
        name=repository.root.name,
        written=datetime.now(UTC).isoformat(),
        status=status,
        standing=journal.standing,
        cost_chart=cost_chart(journal),
        gain_scale=status.last_gate and gain_scale(status.last_gate),
        runs=runs,
        charts=score_charts(runs),
        lineages=[lineage(run, journal.candidates, kept) for run in runs],
        panels=panels,
        grid=elite_grid(journal),
        validity=validity(candidates),
        places=by_coordinate(candidates),
        shifts=task_shifts(journal, runs, comparer.tasks),
        pool=pool_of(rubric),
        anchors={criterion.id: number for number, criterion in enumerate(rubric.criteria, 1)},
        quoting=quoting,
        held_out=held_out and quoting,
        comparisons=comparisons,
        gates=[gated for gated in journal.all(Gated) if not gated.verifying],
        deliveries=journal.deliveries,
        pulls=journal.pulls,
    ).encode()
    path = Path(repository.local_dir / "report.html" if output is None else output).absolute()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(page)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Name another file with --output.") from None
    return ReportResult(
        path=str(path),
        size=len(page),
        candidates=len(journal.candidates),
        tasks=sum(len(comparison.tasks) for comparison in comparisons),
        missing_outputs=sum(comparison.missing_outputs for comparison in comparisons),
    )

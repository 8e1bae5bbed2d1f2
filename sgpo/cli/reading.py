"""The commands that read the ledger: status, log, show, elites, rubric and report."""

from __future__ import annotations

import click

import sgpo
from sgpo.cli.options import emit, json_option


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show where the search stands and what it has spent."""
    from sgpo.display import ledger

    emit(sgpo.status(), as_json, ledger.status)


@click.command()
@json_option
def log(as_json: bool) -> None:
    """List every candidate, gate and delivery."""
    from sgpo.display import ledger

    emit(sgpo.log(), as_json, ledger.log)


@click.command()
@click.argument("id")
@click.option("--task", metavar="TASK", help="Compare the whole traces of this task, which may be a test task.")
@json_option
def show(id: str, task: str | None, as_json: bool) -> None:
    """Show one candidate: why it was made, its diff, and traces before and after."""
    from sgpo.display import ledger

    emit(sgpo.show(id, task=task), as_json, ledger.show)


@click.command()
@json_option
def elites(as_json: bool) -> None:
    """List the best snapshot of each category of edit."""
    from sgpo.display import ledger

    emit(sgpo.elites(), as_json, ledger.elites)


@click.command()
@click.argument("id", required=False)
@json_option
def rubric(id: str | None, as_json: bool) -> None:
    """List the criteria that steer the diagnosis, or show one with its history."""
    from sgpo.display import rubric as display

    emit(sgpo.criteria(id=id), as_json, display.one if id else display.pool)


@click.command()
@click.option("-o", "--output", metavar="FILE", help="Where to write it. Default: sgpo/report.html in the git folder.")
@click.option("--held-out", is_flag=True, help="Quote validation and test tasks, with their outputs and whole traces.")
@json_option
def report(output: str | None, held_out: bool, as_json: bool) -> None:
    """Write the search's results as one HTML page."""
    emit(sgpo.report(output=output, held_out=held_out), as_json, lambda result: click.echo(result.path))


COMMANDS = (status, log, show, elites, rubric, report)

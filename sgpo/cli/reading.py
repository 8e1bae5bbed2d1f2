"""The commands that read the ledger: status, log, show and elites."""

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
@json_option
def show(id: str, as_json: bool) -> None:
    """Show one candidate: why it was made, its verdicts and its diff."""
    from sgpo.display import ledger

    emit(sgpo.show(id), as_json, ledger.show)


@click.command()
@json_option
def elites(as_json: bool) -> None:
    """List the best snapshot of each category of edit."""
    from sgpo.display import ledger

    emit(sgpo.elites(), as_json, ledger.elites)


COMMANDS = (status, log, show, elites)

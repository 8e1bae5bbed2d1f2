"""The command that writes the ledger as a web page."""

from __future__ import annotations

import click

import sgpo
from sgpo.cli.options import emit, json_option


@click.command()
@click.option("-o", "--output", metavar="FILE", help="Where to write it. Default: sgpo/report.html in the git folder.")
@json_option
def report(output: str | None, as_json: bool) -> None:
    """Write the search's results as one HTML page."""
    emit(sgpo.report(output=output), as_json, lambda result: click.echo(result.path))


COMMANDS = (report,)

"""The command that shows the rubric pool."""

from __future__ import annotations

import click

from sgpo.cli.options import emit, json_option


@click.command()
@click.argument("id", required=False)
@json_option
def rubric(id: str | None, as_json: bool) -> None:
    """List the criteria that steer the diagnosis, or show one with its history."""
    from sgpo.display import rubric as display
    from sgpo.rubric.views import criteria

    emit(criteria(id=id), as_json, display.one if id else display.pool)


COMMANDS = (rubric,)

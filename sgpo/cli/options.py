"""What all commands share: `--json`, and the choice between it and text."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TypeVar

import click

Result = TypeVar("Result")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, and all else on stderr.")


def emit(result: Result, as_json: bool, as_text: Callable[[Result], None]) -> None:
    if not as_json:
        as_text(result)
        return
    from pydantic import TypeAdapter

    click.echo(json.dumps(TypeAdapter(type(result)).dump_python(result, mode="json"), indent=2))

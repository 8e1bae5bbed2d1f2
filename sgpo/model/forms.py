"""Asking for a flat JSON object whose fields are chosen at run time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import create_model

from sgpo.model.asker import Asker


def one_of(choices: Sequence[object]) -> Any:
    """The type of a field that must be one of `choices`."""
    return Literal[tuple(choices)]


def ask_for(asker: Asker, prompt: Callable[[int], str], fields: Mapping[str, Any], seed: object) -> dict[str, Any]:
    """Ask for an object with these fields, given as names and types."""
    definitions: dict[str, Any] = {name: (kind, ...) for name, kind in fields.items()}
    return dict(asker.ask(prompt, create_model("Reply", **definitions), seed))

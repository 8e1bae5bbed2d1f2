"""The files that `init` writes."""

from __future__ import annotations

import ast
import inspect
import json
import re

import jinja2

from sgpo.onboarding.entry import EntryPoint
from sgpo.replay.worker import conversation

_ALIAS = "harness"


def render(name: str, /, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sgpo.onboarding"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    # A workflow's expressions use the same braces as these templates.
    environment.filters["expression"] = lambda text: "${{ " + text + " }}"
    # A runner imports nothing of sgpo, and must read a task's input as `replay.agent` does.
    environment.globals["conversation"] = conversation
    environment.filters["source"] = inspect.getsource
    template = environment.get_template(f"{name}.j2")
    if not isinstance(entry := values.get("entry"), EntryPoint):
        return template.render(values)
    aliased = template.render(values | _importing(entry, _ALIAS))
    return aliased if entry.name in _names(aliased) else template.render(values | _importing(entry, entry.name))


def _importing(entry: EntryPoint, local: str) -> dict[str, str]:
    """How a runner imports the entry under the name `local`, and gets the runnable object from it."""
    return {
        "imported": entry.name if local == entry.name else f"{entry.name} as {local}",
        "local": local,
        "expression": re.sub(rf"\b{entry.name}\b", local, entry.expression, count=1),
    }


def _names(source: str) -> set[str]:
    """The names that a runner uses itself, which an import such as `app` or `run` would clash with."""
    nodes = list(ast.walk(ast.parse(source)))
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}
    return defined | {node.id for node in nodes if isinstance(node, ast.Name)}

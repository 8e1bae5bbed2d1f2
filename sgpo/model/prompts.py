"""The prompts, which are the template files beside this one."""

from __future__ import annotations

import json
from functools import cache

import jinja2


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sgpo.model"), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    # Text from tasks and traces is shown as a JSON string, so that it cannot pose as part of the prompt.
    environment.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    return environment


def render(name: str, /, **values: object) -> str:
    return _environment().get_template(f"{name}.j2").render(values).strip()

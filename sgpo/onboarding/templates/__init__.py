"""The files that `init` writes."""

from __future__ import annotations

import json

import jinja2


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
    return environment.get_template(f"{name}.j2").render(values)

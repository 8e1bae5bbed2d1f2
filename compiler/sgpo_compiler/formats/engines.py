"""Which template engine fills a text, going by the text and by what the repository's code can do with it."""

from __future__ import annotations

import re
from functools import cached_property

from ..project import PerFile, Project
from ..prose import placeholders
from ..settings import TemplateSyntax
from .templates import detect

CODE = (".py", ".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_FORMATTERS = (".format(", ".format_map(", ".vformat(", "PromptTemplate")
_ANY_FIELD = "**"
_UNPACKED = re.compile(r"\.format\([^()]*\*\*|\.format_map\(|\.vformat\(|PromptTemplate")
_REPLACED = re.compile(r"""\.replace(?:All)?\(\s*["'`]\{(\w+)\}["'`]""")
_TAG = re.compile(r"\{\{[-~{]?\s*(?:[#/>]|[.$]?[\w.-]+\s*[|}\[(~])|\{%[-+]?\s*(?:end|include|extends)")


def _template_features(text: str) -> frozenset[str]:
    """The kinds of templating that a file's code can do.

    These are `jinja`, `dollar`, and `format:x` or `replace:x` for each field.
    """
    found = {f"replace:{name}" for name in _REPLACED.findall(text)}
    if any(formatter in text for formatter in _FORMATTERS):
        names = [_ANY_FIELD] if _UNPACKED.search(text) else re.findall(r"\b(\w+) ?=", text)
        found |= {f"format:{name}" for name in names}
    found |= {"jinja"} if "jinja" in text or "nunjucks" in text or "render_template" in text else set()
    return frozenset(found | ({"dollar"} if "substitute(" in text or "expandvars(" in text else set()))


_of_file = PerFile(_template_features, 100_000)


class Engines:
    """Detects template engines, using the snapshot's code as evidence."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def detect(self, text: str) -> TemplateSyntax:
        """The engine that the text is written for, or "plain" if no code here could be that engine."""
        syntax = detect(text)
        if syntax == "plain" or self._abilities is None:
            return syntax
        if syntax in ("jinja", "mustache"):
            # A variable or a whole block shows an engine, which may be a library's.
            return syntax if _TAG.search(text) or (syntax == "jinja" and "jinja" in self._abilities) else "plain"
        if syntax == "dollar":
            return syntax if "dollar" in self._abilities else "plain"
        fields = [name.partition(".")[0] for name in placeholders(text)]
        if any(f"replace:{name}" in self._abilities and f"format:{name}" not in self._abilities for name in fields):
            return "plain"
        # Doubled braces show a formatter, which may be a library's.
        formats = "{{" in text or any(f"format:{name}" in self._abilities for name in (*fields, _ANY_FIELD))
        return syntax if formats or not fields else "plain"

    @cached_property
    def _abilities(self) -> frozenset[str] | None:
        """None where there is no code that sgpo can read, so that the text alone must tell."""
        project = self._project
        paths = [path for path in project.paths(*CODE) if "node_modules/" not in path and "site-packages/" not in path]
        return frozenset().union(*(_of_file(project, path) for path in paths)) if paths else None

"""Finding the few files that are worth parsing."""

from __future__ import annotations

import re

from ..project import Project
from ..scans import Scan
from . import SUFFIXES

ENGINE = "template engine"
_IMPORTS = [re.compile(rf"""{word}\s*["']([@\w][\w./@-]*)["']""") for word in ("from", r"require\(", r"import\(")]
"""One pattern for each keyword, because one that starts with fixed text is searched many times faster."""
_ENGINES = ("PromptTemplate", "andlebars.compile(", "ustache.render(", "renderString(")


def _marks(text: str) -> frozenset[str] | None:
    modules = (module for pattern in _IMPORTS for module in pattern.findall(text))
    return frozenset([*modules, *[ENGINE] * any(word in text for word in _ENGINES)]) or None


_MARKS_OF = Scan(_marks, *SUFFIXES)


def belongs_to_package(module: str, package: str) -> bool:
    """Whether a module is part of a package.

    `@openai/agents` has `@openai/agents/realtime` and `@openai/agents-core`. `ai` does not have
    `ai-other`.
    """
    return (
        module == package or module.startswith(f"{package}/") or ("@" in package and module.startswith(f"{package}-"))
    )


def files_with(project: Project, package: str) -> list[str]:
    """The files that import a package, or for `ENGINE` those that may fill a template."""
    importers = project.shared(_importers)
    paths = {path for module in importers if belongs_to_package(module, package) for path in importers[module]}
    return sorted(path for path in paths if not project.settings.is_vendored(path))


def _importers(project: Project) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path, marks in _MARKS_OF(project).items():
        for mark in marks:
            found.setdefault(mark, []).append(path)
    return found

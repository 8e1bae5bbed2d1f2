"""Which file of the snapshot an import names."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..project import Project
from . import SUFFIXES

_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)
_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])')
_MOST_EXTENDS = 8


def settings_in(project: Project, path: str) -> dict[str, Any]:
    """The object in a JSON file that may have comments, as tsconfig.json does. Empty if there is none."""
    text = project.text(path).lstrip("\ufeff") if project.has(path) else ""
    try:
        found = json.loads(_LAST_COMMA.sub(lambda m: m[1] or "", _NOT_JSON.sub(lambda m: m[1] or "", text)))
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def json_object(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := holder.get(key), dict) else {}


def folders_above(path: str) -> Iterator[str]:
    """The folders from a file's own up to the root, which is the empty string."""
    while path:
        path = posixpath.dirname(path).lstrip("/")
        yield path


class Modules:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._found: dict[tuple[str, str], str | None] = {}

    def resolve(self, importer: str, module: str) -> str | None:
        key = posixpath.dirname(importer), module
        if key not in self._found:
            paths = (
                path for stem in self._stems(importer, module.partition("?")[0]) for path in _candidate_files(stem)
            )
            self._found[key] = next(filter(self._project.has, paths), None)
        return self._found[key]

    def _stems(self, importer: str, module: str) -> Iterator[str]:
        if module.startswith("."):
            yield posixpath.join(posixpath.dirname(importer), module)
            return
        names = ("tsconfig.json", "jsconfig.json")
        configs = (posixpath.join(folder, name) for folder in folders_above(importer) for name in names)
        if config := next(filter(self._project.has, configs), None):
            yield from self._aliased(config, module)
        for name, folder in self._packages.items():
            if module == name or module.startswith(f"{name}/"):
                yield from (posixpath.join(folder, part, module[len(name) + 1 :]) for part in ("src", ""))

    def _aliased(self, config: str, module: str) -> Iterator[str]:
        """Where tsconfig's `paths` and `baseUrl` put a module, each taken from the nearest config that has it."""
        base: str | None = None
        paths: dict[str, Any] = {}
        home = ""
        for _ in range(_MOST_EXTENDS):
            settings, folder = settings_in(self._project, config), posixpath.dirname(config)
            options = json_object(settings, "compilerOptions")
            if base is None and isinstance(options.get("baseUrl"), str):
                base = posixpath.join(folder, options["baseUrl"])
            if not paths:
                paths, home = json_object(options, "paths"), folder
            if not isinstance(parent := settings.get("extends"), str):
                break
            config = posixpath.normpath(posixpath.join(folder, parent.removesuffix(".json") + ".json"))
        for pattern in sorted(paths, key=lambda pattern: -len(pattern.partition("*")[0])):
            match = re.fullmatch(re.escape(pattern).replace(r"\*", "(.*)"), module)
            for target in paths[pattern] if match and isinstance(paths[pattern], list) else ():
                filled = str(target).replace("*", match[1] if match and match.groups() else "")
                yield posixpath.join(home if base is None else base, filled)
        if base is not None:
            yield posixpath.join(base, module)

    @cached_property
    def _packages(self) -> dict[str, str]:
        """The folders of the snapshot's own packages, by name."""
        project = self._project
        paths = (path for path in project.paths("/package.json") if not project.settings.is_vendored(path))
        names = {path: settings_in(project, path).get("name") for path in paths}
        return {name: posixpath.dirname(path) for path, name in names.items() if isinstance(name, str)}


def _candidate_files(stem: str) -> Iterator[str]:
    """The files that an import may mean. TypeScript imports `a.ts` as `a.js`, as `a`, or as its folder."""
    stem = posixpath.normpath(stem)
    if match := re.fullmatch(r"(.*\.[cm]?)js(x?)", stem):
        yield from (f"{match[1]}ts{match[2]}", f"{match[1]}tsx")
    yield stem
    yield from (posixpath.normpath(stem + index + suffix) for index in ("", "/index") for suffix in SUFFIXES)

"""Telling the fork server which installed libraries a harness imports, as it imports them."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from .imports import find_elsewhere

_STANDARD = os.path.dirname(os.__file__) + os.sep


def changes(before: Mapping[str, str]) -> dict[str, str | None]:
    """How the environment differs from an earlier state of it."""
    now = dict(os.environ)
    return {name: now.get(name) for name in sorted({*before, *now}) if before.get(name) != now.get(name)}


def fingerprint(before: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(changes(before)).encode()).hexdigest()


class Reporter:
    """Sends each name with the variables that the harness has set by then, since a library may read them on import.

    It falls silent once the harness has patched a library: what is imported after that may have taken up the patch.
    """

    def __init__(self, channel: int | None, export: str, environment: Mapping[str, str]) -> None:
        self.silent = channel is None
        self._channel = channel
        self._export = export + os.sep
        self._environment = environment
        self._settled: dict[str, str | None] | None = None
        self._importing = False
        self._modules: list[tuple[dict[str, Any], dict[str, Any]]] = []

    def follow_loading(self) -> None:
        if not self.silent:
            self._watch_for_patches()
            sys.meta_path.insert(0, self)

    def follow_calls(self) -> None:
        """The harness has loaded. What its calls import is reported while the environment stays as it is now."""
        self.silent = self.silent or self._patched()
        self._settled, self._modules = changes(self._environment), []
        if not self.silent and self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def _watch_for_patches(self) -> None:
        modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
        spaces = [sys.modules, *(vars(module) for module in modules if self._is_library(vars(module).get("__file__")))]
        self._modules = [(space, dict(space)) for space in spaces]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if self.silent or self._importing:
            return None
        spec = find_elsewhere(self, name, path, target)
        if spec and isinstance(spec.loader, (SourceFileLoader, ExtensionFileLoader)) and self._is_library(spec.origin):
            loader: Any = spec.loader
            execute = loader.exec_module

            def report_and_execute(module: ModuleType) -> None:
                loader.exec_module = execute
                self._report(name)
                outer, self._importing = self._importing, True
                try:
                    execute(module)
                finally:
                    self._importing = outer
                    if self._modules and not self.silent:
                        self._watch_for_patches()

            loader.exec_module = report_and_execute
        return spec

    def _report(self, name: str) -> None:
        variables = changes(self._environment)
        self.silent = self.silent or self._patched() or self._settled not in (None, variables)
        if not self.silent and self._channel is not None:
            with suppress(OSError):
                os.write(self._channel, json.dumps([name, variables]).encode())

    def _is_library(self, file: object) -> bool:
        if not isinstance(file, str) or file.startswith(self._export):
            return False
        return file.startswith(_STANDARD) or "/site-packages/" in file or "/dist-packages/" in file

    def _patched(self) -> bool:
        """Whether a library's function, class, module or public setting has been replaced since the last import."""
        for space, copy in self._modules:
            with suppress(Exception):
                if space == copy:
                    continue
            replaced = ((name, old) for name, old in copy.items() if space.get(name, old) is not old)
            if any(callable(old) or type(old) is ModuleType or not name.startswith("_") for name, old in replaced):
                return True
            if space is sys.modules and any(_stands_in(name, space.get(name)) for name in set(space) - set(copy)):
                return True
        return False


def _stands_in(name: str, module: object) -> bool:
    """Whether it was put into `sys.modules` under a name that no import gave it."""
    return type(module) is not ModuleType or getattr(vars(module).get("__spec__"), "name", None) != name

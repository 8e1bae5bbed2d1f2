"""Making sure that the code that runs is the snapshot's.

A package installed in editable mode points at the user's working tree. Left alone, every candidate would silently
score as the original does.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from typing import Any


def inside(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder) + os.sep)


def redirect(repository: str, export: str) -> Redirect:
    """Serve from the export whatever would have been imported from the working tree and is in the snapshot."""
    finder = Redirect(os.path.realpath(repository), export)
    sys.path[:] = [finder.twin(entry) or entry for entry in sys.path]
    sys.meta_path.insert(0, finder)
    return finder


def find_elsewhere(asker: object, name: str, path: Any, target: Any) -> ModuleSpec | None:
    """What the finders after `asker` make of a module."""
    finders: list[Any] = list(sys.meta_path)
    for finder in finders[finders.index(asker) + 1 :]:
        spec: ModuleSpec | None = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
        if spec is not None:
            return spec
    return None


class Redirect:
    def __init__(self, repository: str, export: str) -> None:
        self._repository = repository + os.sep
        self.export = export

    def twin(self, path: str) -> str | None:
        real = os.path.realpath(path) + os.sep
        if not real.startswith(self._repository) or real.startswith(self.export + os.sep):
            return None
        twin = os.path.normpath(os.path.join(self.export, real[len(self._repository) :]))
        return twin if os.path.exists(twin) else None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = find_elsewhere(self, name, path, target)
        twin = self.twin(spec.origin) if spec and spec.origin and spec.has_location else None
        return importlib.util.spec_from_file_location(name, twin) if twin else spec

"""What rollouts need to know of a project, on whichever machine they run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from sgpo.project.config import ConfigFile
from sgpo.project.config.references import import_roots
from sgpo.project.config.replay import ReplayConfig
from sgpo.project.project import Project
from sgpo.project.secrets import Secrets


@dataclass(frozen=True)
class ExportSource:
    source: ConfigFile
    repository: str
    """The working tree, at which an editable install points."""
    roots: tuple[str, ...]
    """The folders of a snapshot that Python imports from."""
    environment: Mapping[str, str]
    secrets: Secrets
    python: Callable[[], str]
    """Looked for only when needed: an interpreter of the cluster's need not be on this machine."""

    @classmethod
    def of(cls, project: Project) -> ExportSource:
        root, roots = str(project.repository.root), _python_roots(project)
        return cls(project.source, root, roots, project.environment, project.secrets, lambda: project.python)

    @property
    def replay(self) -> ReplayConfig:
        return self.source.config.replay


def _python_roots(project: Project) -> tuple[str, ...]:
    """Those that the config implies, and that of each Python package that holds part of the harness."""
    paths = project.repository.entries(project.base.tree)
    roots = import_roots(project.source)
    for file in sorted(project.harness_paths(project.base.tree)):
        parents = PurePosixPath(file).parents if file.endswith(".py") else ()
        home = next((p for p in parents if str(p / "pyproject.toml") in paths or str(p / "setup.py") in paths), None)
        if home is not None:
            roots.append(str(home / "src" if home / "src" in parents else home))
    # A `src` that is itself a package is imported from above; on the path, its modules would hide libraries.
    return tuple(root for n, root in enumerate(dict.fromkeys(roots)) if not n or f"{root}/__init__.py" not in paths)

"""The dialect that reads a TypeScript framework by its table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..declaration import Declaration
from ..dialect import Dialect
from ..objects import ObjectDeclaration
from ..project import Project
from .framework import Framework
from .search import files_with

if TYPE_CHECKING:
    from .agents import Reading


class FrameworkDialect(Dialect):
    """The base class for TypeScript frameworks.

    The parser is imported only once a file imports the framework.
    """

    framework: Framework

    def reading(self, project: Project) -> Reading | None:
        return project.shared(self._reading)

    def _reading(self, project: Project) -> Reading | None:
        if not (paths := files_with(project, self.framework.package)):
            return None
        from .agents import Reading

        return Reading(project, self.name, self.framework, paths)

    def read(self, project: Project) -> Iterable[Declaration]:
        reading = self.reading(project)
        return reading.declarations() if reading else ()

    def objects(self, project: Project) -> Iterable[ObjectDeclaration]:
        reading = self.reading(project)
        return reading.objects() if reading else ()

    def reference(self, project: Project, agent: Declaration) -> str | None:
        """Always the agent's file, since no agent can be removed and any may be started by code."""
        return agent.file

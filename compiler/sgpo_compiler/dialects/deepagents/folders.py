"""The skills and memory files that each deep agent loads. Of skills with one name, the last source's takes effect."""

from __future__ import annotations

import ast
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from ...formats import front_matter
from ...objects import ObjectDeclaration
from ...project import Project
from ...python.agents.routes import list_elements
from ...python.analysis.constants import constant, possible_paths
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite
from ...python.objects.controls import ControlFinder
from ..markdown_objects import memory, skill

_MIDDLEWARE = {"skills": "SkillsMiddleware", "memory": "MemoryMiddleware"}


class SkillFolders:
    def __init__(self, project: Project, search: ControlFinder) -> None:
        self._project, self._search, self._program = project, search, search.program
        self._skills: defaultdict[str, list[str]] = defaultdict(list)
        for path in project.paths("/SKILL.md") if search.reading.site else ():
            self._skills[posixpath.dirname(posixpath.dirname(path))].append(path)
        self._found: dict[str, ObjectDeclaration] = {}
        overridden: dict[str, str] = {}
        for site in search.reading.sites.all:
            for path in self._sources(site, "memory", project.files.entries.__contains__):
                self._use(memory(project, path), site)
            folders = self._sources(site, "skills", self._skills.__contains__)
            loaded = [found for folder in folders for path in self._skills[folder] if (found := self._skill(path))]
            effective = {found.name: found for found in loaded}
            for found in loaded:
                wins = effective[found.name].file == found.file
                self._use(found, site if wins else None)
                overridden |= {} if wins else {found.file: effective[found.name].file}
        self.shadowed = {
            path: f"{winner} overrides {path}, so an edit would do nothing. Edit that file."
            for path, winner in overridden.items()
            if not self._found[f"skill::{path}"].agents
        }

    def objects(self) -> list[ObjectDeclaration]:
        return [replace(found, reason=self.shadowed.get(found.file, found.reason)) for found in self._found.values()]

    def _skill(self, path: str) -> ObjectDeclaration | None:
        matter = front_matter.parse(self._project.text(path))
        return skill(self._project, path, matter.scalar("name") or path.split("/")[-2], matter) if matter else None

    def _use(self, found: ObjectDeclaration, site: AgentSite | None) -> None:
        first = self._found.get(found.key, found)
        self._found[found.key] = replace(first, agents=(*first.agents, *([site.key] if site else [])))

    def _sources(self, site: AgentSite, key: str, exists: Callable[[str], bool]) -> Iterator[str]:
        given = [(site.arguments.get(key), self._backend(site))]
        for owner, call in self._search.calls:
            if owner is site and self._program.callee(call).endswith(_MIDDLEWARE[key]):
                given.append((call.argument("sources"), call.argument("backend")))
        for listed, backend in given:
            for element in list_elements(self._program, listed) if listed else ():
                labelled = element.node.elts[0] if isinstance(element.node, ast.Tuple) and element.node.elts else None
                places = possible_paths(self._program, element.at(labelled or element.node), self._root(backend))
                yield from next(([path] for path in places if exists(path)), [])

    def _backend(self, site: AgentSite) -> Ref | None:
        """The agent's backend. A subagent has its parent's."""
        lists = self._search.reading.lists.items()
        parents = (other for other, own in lists if any(link.route.target == site.key for link in own.links))
        return next(filter(None, (agent.arguments.get("backend") for agent in (site, *parents))), None)

    def _root(self, backend: Ref | None, depth: int = 0) -> str | None:
        made = self._program.result(backend) if depth < 3 else None
        if made is None:
            return None
        if self._program.callee(made).endswith("CompositeBackend"):
            return self._root(made.argument("default", 0), depth + 1)
        return constant(self._program, made.argument("root_dir", 0))

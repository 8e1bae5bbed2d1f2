"""Which names in a trace are the harness's own, and so give no task away."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from sgpo.errors import InputError
from sgpo.project.config.references import runner_paths
from sgpo.project.project import Project
from sgpo_archive import RepositoryError

_KINDS = ("model", "tool", "handoff", "guardrail", "message", "input", "result")


class HarnessNames:
    """A model can make up the name of a tool, and a runner can build a name from a task. Neither is in the source."""

    def __init__(self, project: Project | None) -> None:
        self._project = project
        self._sources: dict[str, str] = {}

    def declares(self, name: str, commits: Iterable[str]) -> bool:
        """Whether the name stands in the harness or its runner, on main or at one of these commits."""
        if name in _KINDS or self._project is None:
            return name in _KINDS
        words = _words(name)
        return any(words in self._source(self._project, commit) for commit in (self._project.base.commit, *commits))

    def _source(self, project: Project, commit: str) -> str:
        if commit not in self._sources:
            self._sources[commit] = ""
            with suppress(InputError, RepositoryError):  # A shallow clone may lack the commit.
                tree = project.repository.snapshot(commit).tree
                graph = project.graph(tree)
                paths = {*graph.files(), *runner_paths(project.source)}.difference(project.hidden(tree))
                texts = [(project.repository.read(tree, path) or b"").decode(errors="replace") for path in paths]
                self._sources[commit] = "\n".join(map(_words, (*texts, *(agent.id for agent in graph.agents))))
        return self._sources[commit]


def _words(text: str) -> str:
    """Without case or punctuation, so that `faq_agent` is found in "FAQ Agent"."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return f" {' '.join(words)} "

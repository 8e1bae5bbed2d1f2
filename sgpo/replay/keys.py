"""Cache keys: everything that can change a result, and nothing else."""

from __future__ import annotations

import hashlib
from functools import cached_property

from pathspec import GitIgnoreSpec

from sgpo.digests import digest
from sgpo.project.config.references import judging_paths
from sgpo.project.project import Project
from sgpo.project.secrets import may_be_setting
from sgpo.project.snapshots import rooted_pattern
from sgpo.replay.exports.contents import copied_paths
from sgpo.replay.exports.export import Exports, LoadFailure
from sgpo.replay.exports.gaps import Gaps

_NO_EFFECT = {"repeats", "concurrency", "retries", "backoff", "inputs", "scheduler", "cache_megabytes"}
_READING = 2
"""Raise it when sgpo comes to judge rollouts otherwise, so that no earlier result is taken for a present one."""


class Keys:
    def __init__(self, project: Project, exports: Exports) -> None:
        self._project = project
        self._exports = exports
        self._gaps: dict[str, Gaps] = {}
        self._contents: dict[str, str] = {}

    def content(self, tree: str) -> str:
        """Names what replay can read of a snapshot. Two trees that differ only elsewhere share their results."""
        if tree not in self._contents:
            project = self._project
            entries = project.repository.entries(tree)
            paths = entries.keys() - set(project.hidden(tree))
            if patterns := project.config.replay.inputs:
                spec = GitIgnoreSpec.from_lines(rooted_pattern(project.source, pattern) for pattern in patterns)
                # The harness counts even if `inputs` forgets it, or no edit could ever show a gain.
                always = {*project.graph(tree).files(), *judging_paths(project.source, entries)}
                paths = {path for path in paths if path in always or spec.match_file(path)}
            if project.source.path.endswith("sgpo.toml"):
                paths.discard(project.source.path)
            gaps = self.gaps(tree)
            varying = [path for path in (*gaps.filled, *gaps.pointers) if path in paths]
            listing = {path: entry for path, entry in entries.items() if path in paths}
            self._contents[tree] = digest(listing, *varying)
        return self._contents[tree]

    def gaps(self, tree: str) -> Gaps:
        if tree not in self._gaps:
            self._gaps[tree] = Gaps.of(self._project, self._exports.contents, tree)
        return self._gaps[tree]

    @cached_property
    def runner(self) -> str:
        project, replay = self._project, self._project.config.replay
        settings = replay.model_dump(exclude=_NO_EFFECT, exclude_defaults=True)
        key = project.config.model and project.config.model.api_key_env
        given = ((name, project.environment[name]) for name in project.dotenv if name != key)
        variables = {name: value for name, value in given if may_be_setting(name, value)}
        copies = {}
        for path in copied_paths(project):
            with (project.repository.root / path).open("rb") as file:
                copies[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return digest(_READING, project.source.folder, settings, variables, copies, self._fingerprint())

    def _fingerprint(self) -> str | None:
        project, replay = self._project, self._project.config.replay
        if replay.fingerprint is None:
            return None
        try:
            result = self._exports.run_fresh(replay.fingerprint, project.base.tree, replay.timeout)
        except LoadFailure as failure:
            raise project.load_error("replay.fingerprint", str(failure)) from None
        if result.status != 0:
            said = project.secrets.hide(result.failure(replay.timeout))
            raise project.source.error(f"replay.fingerprint {said}\nMend the command, or unset it.")
        return hashlib.sha256(result.stdout).hexdigest()

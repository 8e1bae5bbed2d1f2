"""The files of snapshots, each taken out of git once however many snapshots hold it."""

from __future__ import annotations

import shutil
import tempfile
import threading
from collections.abc import Collection
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Protocol

from pathspec import GitIgnoreSpec

from sgpo.digests import digest
from sgpo.project.config.references import module_paths
from sgpo.project.project import Project
from sgpo.project.snapshots import rooted_pattern
from sgpo.replay.exports.folders import Originals, folders_of
from sgpo_archive import TreeEntry, export_paths


class Contents(Protocol):
    def committed(self, tree: str) -> Originals:
        """A snapshot's files, but for the task file."""

    def complete(self, tree: str) -> Originals:
        """With those of `replay.copy`."""

    def setup_key(self, tree: str) -> str:
        """Names the files of `replay.setup_inputs`."""


class GitContents:
    def __init__(self, project: Project, folder: Path) -> None:
        self._project = project
        self._folder, self._prefix = folder, f"{folder}/"
        self._lock = threading.Lock()
        self._written: dict[str, dict[tuple[str, TreeEntry], Originals]] = {}
        self._latest: dict[str, tuple[str, dict[str, str]]] = {}
        """Under each set of attributes, the last tree asked for and its files, from which the next one's are made."""
        self._trees: dict[str, str] = {}
        """The tree that each folder of originals came from."""

    def committed(self, tree: str) -> Originals:
        repository, hidden = self._project.repository, set(self._project.hidden(tree))
        entries = repository.entries(tree)
        # Attributes decide line endings and filters, so under others the same blob is another file.
        attributes = digest([(path, entries[path].id) for path in entries if path.endswith(".gitattributes")])
        with self._lock:
            written = self._written.setdefault(attributes, {})
            earlier, files = self._latest.get(attributes, (None, {}))
            files, changed = dict(files), set(entries)
            if earlier:
                before = repository.entries(earlier)
                changed = {*repository.changed_paths(earlier, tree), *hidden, *self._project.hidden(earlier)}
                for path in changed & before.keys():
                    for name in written.get((path, before[path]), ()):
                        files.pop(name, None)
            wanted = sorted((changed & entries.keys()) - hidden)
            if missing := [path for path in wanted if (path, entries[path]) not in written]:
                layer = self._layer()
                export_paths(repository, tree, layer, missing)
                self._trees[layer.name] = tree
                written |= {(path, entries[path]): _files(layer, path, entries[path]) for path in missing}
            for path in wanted:
                files |= written[path, entries[path]]
            self._latest[attributes] = tree, files
            return files if hidden.isdisjoint(files) else {path: files[path] for path in files if path not in hidden}

    def can_restore(self, original: str) -> bool:
        return self._place(original)[0] in self._trees

    def restore(self, originals: Collection[str]) -> None:
        repository, places = self._project.repository, list(map(self._place, originals))
        for layer in {layer for layer, _ in places}:
            tree, paths = self._trees[layer], [path for other, path in places if other == layer]
            # A submodule's file comes with its submodule.
            wanted = repository.entries(tree).keys() & {*paths, *folders_of(paths)}
            export_paths(repository, tree, again := self._layer(), wanted)
            for path in paths:
                (again / path).replace(self._folder / layer / path)
            shutil.rmtree(again)

    def _place(self, original: str) -> tuple[str, str]:
        layer, _, path = original.removeprefix(self._prefix).partition("/")
        return layer, path

    def complete(self, tree: str) -> Originals:
        repository, originals = self._project.repository, dict(self.committed(tree))
        tracked = repository.entries(tree)
        for path, file in self._copies.items():
            place = repository.follow(tree, path)
            if path in tracked or place in tracked:
                continue
            if place.startswith(("/", "../")):  # A folder of copies takes the place of a link out of the repository.
                place = path
                for parent in PurePosixPath(path).parents:
                    originals.pop(str(parent), None)
            originals[place] = file
        return originals

    def setup_key(self, tree: str) -> str:
        project, patterns = self._project, self._project.config.replay.setup_inputs
        spec = GitIgnoreSpec.from_lines(rooted_pattern(project.source, pattern) for pattern in patterns)
        return digest({path: e.id for path, e in project.repository.entries(tree).items() if spec.match_file(path)})

    @cached_property
    def _copies(self) -> Originals:
        layer, paths = self._layer(), copied_paths(self._project)
        for path in paths:
            (layer / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._project.repository.root / path, layer / path)
        return {path: f"{layer}/{path}" for path in paths}

    def _layer(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="files-", dir=self._folder))


def _files(layer: Path, path: str, entry: TreeEntry) -> Originals:
    """One file, or all those of a submodule."""
    if not entry.is_submodule:
        return {path: f"{layer}/{path}"}
    below = (layer / path).rglob("*")
    inner = [file.relative_to(layer).as_posix() for file in below if file.is_symlink() or not file.is_dir()]
    return {name: f"{layer}/{name}" for name in inner or [path]}


def copied_paths(project: Project) -> list[str]:
    """The files on disk that `replay.copy` names, the task file aside, and a runner or scorer not committed yet."""
    root, config = project.repository.root, project.config
    committed = project.repository.entries(project.base.tree)
    references = filter(None, (config.replay.entrypoint, config.score.entrypoint))
    modules = [path for reference in references for path in module_paths(project.source, reference)]
    paths = [path for path in modules if path not in committed and (root / path).is_file()]
    for name in project.config.replay.copied:
        pattern = project.source.resolve(name)
        outside = pattern.startswith(("/", "../")) or pattern in (".", "..")
        matches = [] if outside else _matches(root, pattern)
        if not matches:
            raise project.source.error(
                f"replay.copy names {name!r}, which is nothing inside the repository. Correct it."
            )
        files = [file for match in matches for file in (match, *match.rglob("*")) if file.is_file()]
        tasks = (root / project.tasks.file).resolve()
        paths += [file.relative_to(root).as_posix() for file in files if file.resolve() != tasks]
        paths = [path for path in paths if not path.startswith(project.settings.fixtures)]
    return sorted(path for path in set(paths) if ".git" not in PurePosixPath(path).parts)


def _matches(root: Path, pattern: str) -> list[Path]:
    try:
        return [root / pattern] if (root / pattern).exists() else list(root.glob(pattern))
    except ValueError:  # As for `**` within a name.
        return []

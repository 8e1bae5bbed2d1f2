"""Where the archive meets the compiler: snapshots and folders as files, and the config as the compiler's settings."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from sgpo.project.config import ConfigFile
from sgpo.project.config.harness import ConstructorConfig, HookConfig, PromptsConfig
from sgpo.project.config.presets import PRESETS
from sgpo.project.config.references import judging_paths, module_paths
from sgpo_archive import Repository, TooLarge, visible_paths
from sgpo_compiler import (
    MAX_SOURCE_BYTES,
    OBJECT_PREFIXES,
    OVERSIZED,
    Constructor,
    FileEntry,
    Files,
    Graph,
    Hook,
    Prompts,
    Scorer,
    Settings,
)
from sgpo_compiler.files import REGULAR, SYMLINK

_NOT_SOURCE = ("node_modules", "__pycache__", "site-packages", ".git")


def snapshot_files(repository: Repository, tree: str) -> Files:
    entries = repository.entries(tree)

    def read(path: str) -> bytes:
        try:
            return repository.blob(entries[path].id, MAX_SOURCE_BYTES)
        except TooLarge:
            return OVERSIZED + entries[path].id.encode()

    def read_many(paths: Sequence[str]) -> Iterator[bytes]:
        ids = [entries[path].id for path in paths]
        for id, content in zip(ids, repository.blobs(ids, MAX_SOURCE_BYTES), strict=True):
            yield OVERSIZED + id.encode() if content is None else content

    return Files(entries, read, read_many)


def folder_files(folder: Path) -> Files:
    """The files below a folder as they are on disk, without what git ignores and without installed packages."""
    entries, oversized = {}, set()
    for path in source_paths(folder):
        try:
            status = os.lstat(f"{folder}/{path}")
        except OSError:
            continue
        if status.st_mode >> 12 in (0o10, 0o12):
            mode = SYMLINK if status.st_mode >> 12 == 0o12 else REGULAR
            entries[path] = FileEntry(mode, f"{folder}/{path}:{status.st_mtime_ns}:{status.st_size}")
            if status.st_size > MAX_SOURCE_BYTES:
                oversized.add(path)

    def read(path: str) -> bytes:
        if entries[path].mode == SYMLINK:
            return os.fsencode((folder / path).readlink())  # As in a snapshot.
        return OVERSIZED if path in oversized else _read(f"{folder}/{path}")

    return Files(entries, read)


def source_paths(folder: Path) -> Iterable[str]:
    return visible_paths(folder) or _walk(folder)


def _read(path: str) -> bytes:
    # Discovery reads every source file, and a Path and a buffer for each would cost more than the reading.
    with io.FileIO(path) as file:
        return file.readall()


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if n not in _NOT_SOURCE and not Path(parent, n, "pyvenv.cfg").exists()]
        prefix = Path(parent).relative_to(folder).as_posix()
        yield from (name if prefix == "." else f"{prefix}/{name}" for name in names)


def compiler_settings(source: ConfigFile | None, paths: Collection[str]) -> Settings:
    """What the compiler may look at and touch, in a repository that holds `paths`."""
    if source is None:
        return Settings()
    config = source.config
    folders = [source.resolve(path) for path in config.harness.paths or ["."]]
    patterns = [rooted_pattern(source, pattern) for pattern in config.harness.protected]
    scorer = config.score.entrypoint
    return Settings(
        paths=() if "." in folders else tuple(folders),
        protected=(*patterns, *(exact_pattern(path) for path in judging_paths(source, paths))),
        max_changed_lines=config.search.max_changed_lines,
        max_added_characters=config.search.max_added_characters,
        max_instruction_characters=config.search.max_instruction_characters,
        keep=config.harness.keep,
        guards=config.harness.guards,
        editable_guards=config.harness.editable_guards,
        prompts=tuple(_prompts(source, table) for table in config.harness.prompts),
        constructors=tuple(map(_constructor, config.harness.constructors)),
        hooks=tuple(_hook(source, table) for table in config.harness.hooks),
        scorer=Scorer(tuple(module_paths(source, scorer)), scorer.partition(":")[2]) if scorer else None,
        skills_folder=_skills_folder(source),
    )


def _skills_folder(source: ConfigFile) -> str | None:
    replay = source.config.replay
    return source.resolve(replay.cwd, PRESETS[replay.cli].skills[0]) if replay.cli else None


def require_named_objects(source: ConfigFile | None, graph: Graph) -> None:
    """Refuse an entry of the [harness] table that names nothing."""
    if source and (mistakes := graph.harness.inventory.mistakes):
        raise source.error(f"[[harness.hooks]]: {' '.join(mistakes)}")
    if source and (mistakes := list(graph.harness.inventory.idle_protections())):
        raise source.error(f"harness.protected: {' '.join(mistakes)}")
    if source and (mistakes := list(graph.harness.idle_settings())):
        raise source.error(" ".join(mistakes))


def _hook(source: ConfigFile, table: HookConfig) -> Hook:
    files, function = tuple(module_paths(source, table.function)), table.function.partition(":")[2]
    return Hook(files, function, table.coordinate, table.name, table.agents)


def _prompts(source: ConfigFile, table: PromptsConfig) -> Prompts:
    folders = tuple(source.resolve(folder) for folder in table.folders or ["."])
    return Prompts(globs=table.glob, folders=folders, **table.model_dump(exclude={"glob", "folders"}))


def _constructor(table: ConstructorConfig) -> Constructor:
    return Constructor(callables=table.callable, **table.model_dump(exclude={"callable"}))


def rooted_pattern(source: ConfigFile, pattern: str) -> str:
    """A gitignore-style pattern from the config's folder, as it reads from the root of the repository."""
    if pattern.startswith(OBJECT_PREFIXES):
        return pattern
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    body = body[1:] if body.startswith("./") else body
    if not source.folder:
        return negation + body
    anywhere = "" if "/" in body.rstrip("/") else "**/"
    return f"{negation}{exact_pattern(source.folder)}/{anywhere}{body.lstrip('/')}"


def exact_pattern(path: str) -> str:
    """The pattern of one path, whatever brackets and stars its name holds."""
    return "/" + re.sub(r"([][*?\\ ])", r"\\\1", path)

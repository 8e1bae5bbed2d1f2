"""The files that a config's entry points and commands stand for."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Collection
from pathlib import Path

from sgpo.project.config.loading import ConfigFile

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".bash", ".rb", ".pl", ".go", ".php")


def judging_paths(source: ConfigFile, paths: Collection[str]) -> list[str]:
    """The files that judge a candidate: the config, the tasks, the runner, the scorer and the checks."""
    config = source.config
    named = [source.path, *(source.resolve(name) for name in (config.tasks.file, config.score.rubric) if name)]
    for reference in (config.replay.entrypoint, config.score.entrypoint):
        named += module_paths(source, reference) if reference else []
    for command in (config.replay.command, config.proposer.command, config.replay.setup, *config.checks.commands):
        named += _scripts(source, command) if command else []
    return [path for path in dict.fromkeys(named) if path in paths]


def runner_paths(source: ConfigFile) -> list[str]:
    """Where the code that starts the harness may be."""
    replay = source.config.replay
    modules = [path for name in (replay.entrypoint, replay.agent) if name for path in module_paths(source, name)]
    return [*modules, *(_scripts(source, replay.command) if replay.command else ())]


def import_roots(source: ConfigFile) -> list[str]:
    """The folders of a snapshot that Python imports from, in order."""
    cwd = source.config.replay.cwd
    return list(
        dict.fromkeys([source.resolve(cwd), source.resolve(cwd, "src"), source.resolve(), source.resolve("src")])
    )


def module_paths(source: ConfigFile, reference: str) -> list[str]:
    """Where the module of a `module:object` reference may be."""
    stem = module_name(reference).replace(".", "/")
    endings = (".py", "/__init__.py", "/__main__.py")
    return [posixpath.normpath(f"{root}/{stem}{ending}") for root in import_roots(source) for ending in endings]


def module_name(reference: str) -> str:
    """`evals.run`, from `evals.run:run` or from `evals/run.py:run`."""
    return reference.partition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def rooted_command(source: ConfigFile, command: str, root: Path) -> str:
    """The command for use in another folder, with the scripts that it names by their paths in the export at `root`."""
    cwd, scripts = source.config.replay.cwd, set(_scripts(source, command))

    def rooted(word: re.Match[str]) -> str:
        path = source.resolve(cwd, word[0])
        return str(root / path) if path in scripts and (root / path).is_file() else word[0]

    return re.sub(r"(?<![^\s'\"])[\w.][\w./-]*", rooted, command)


def _scripts(source: ConfigFile, command: str) -> list[str]:
    """The programs that a command names. Its other arguments may well be the harness."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    found = []
    for before, word in zip(["", *words], words, strict=False):
        if before == "-m":
            found += module_paths(source, word)
        elif not before or word.endswith(_SCRIPTS):
            found += [source.resolve(source.config.replay.cwd, word), source.resolve(word)]
    return found

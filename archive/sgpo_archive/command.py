"""The single place where git is run.

Everything goes through GitPython's command wrapper. Its object layer is not safe across threads and cannot read
reftable, SHA-256 or version 4 indexes.
"""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sgpo_archive.errors import RepositoryError, TooLarge

REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
)
"""Variables that a hook or a wrapper may have set, and that would point a child at some other repository."""

_SMALL_BYTES, _SMALL_KEPT = 2**15, 512
_ASKED_AT_ONCE = 60
"""Their ids fit the smallest pipe, so asking never waits for git, which may be waiting to answer."""
"""Every check of a candidate reads the same few files again."""

_EVENTS = ("reference-transaction", "post-index-change", "post-merge", "pre-push")
_NO_HOOKS = (f"core.hooksPath={os.devnull}", *(f"hook.{event}.enabled=false" for event in _EVENTS))
"""The path turns off hooks that are files, and the others those that the config defines."""

_SETTINGS = (
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "log.showSignature=false",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
)


@dataclass(frozen=True)
class GitResult:
    """How a git command ended."""

    status: int
    stdout: bytes
    stderr: str


@dataclass(frozen=True)
class Git:
    """Runs git in one folder. The user's hooks are off, unless `hooks` is set."""

    directory: Path
    hooks: bool = False

    def start(self, *arguments: str, env: Mapping[str, str] | None = None, apart: bool = False) -> Any:
        """Start git and return GitPython's handle on it. Dropping the handle ends the process."""
        # GitPython can add variables but not drop them, hence `env -u`.
        added = {"GIT_OPTIONAL_LOCKS": "0", **(env or {})}
        dropped = [name for name in REPOSITORY_VARIABLES if name in os.environ and name not in added]
        command = ["env", *(word for name in dropped for word in ("-u", name))] if dropped else []
        settings = _SETTINGS if self.hooks else (*_NO_HOOKS, *_SETTINGS)
        command += ["git", "-C", str(self.directory), *(word for item in settings for word in ("-c", item))]
        return _wrapper().execute(
            [*command, *arguments], istream=subprocess.PIPE, as_process=True, env=added, start_new_session=apart
        )

    def attempt(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> GitResult:
        """Run git and report how it ended."""
        handle = self.start(*arguments, env=env)
        return _finished(handle.proc, stdin)

    def run_to_completion(self, *arguments: str, stdin: bytes = b"") -> GitResult:
        """Run git so that it finishes even if sgpo is interrupted.

        For steps that would otherwise leave locks or half a checkout behind.
        """
        handle = self.start(*arguments, apart=True)
        process, handle.proc = handle.proc, None  # The handle would end it when it is dropped.
        try:
            return _finished(process, stdin)
        except KeyboardInterrupt:
            process.stdin.close()
            process.wait()
            raise

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Run git and return its exact output. A failure is a RepositoryError."""
        finished = self.attempt(*arguments, stdin=stdin, env=env)
        if finished.status:
            raise RepositoryError(f"`git {arguments[0]}` failed in {self.directory}: {finished.stderr}")
        return finished.stdout

    def text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Run git and return its output as text, without the final newline."""
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).rstrip("\n")

    def answer(self, *arguments: str) -> str | None:
        """Run git and return its output as text, or None if it fails."""
        finished = self.attempt(*arguments)
        return None if finished.status else os.fsdecode(finished.stdout).rstrip("\n")

    def is_set(self, key: str) -> bool:
        """Whether a boolean of the user's config is true."""
        return self.answer("config", "--type=bool", key) == "true"

    def hook(self, name: str) -> list[str]:
        """The command that runs the user's hooks for an event, from any folder. Empty if there are none."""
        if not self.hooks:
            return []
        path = self.directory / self.text("rev-parse", "--git-path", f"hooks/{name}")
        if self.answer("hook", "list", name):  # A git that has this command also takes hooks from the config.
            return ["git", "-c", f"core.hooksPath={path.parent}", "hook", "run", name, "--"]
        runnable = path.is_file() and os.access(path, os.X_OK)
        return ["sh", "-c", '"$0" "$@"', str(path)] if runnable else []  # Like git, sh runs a script with no `#!`.


class BlobReader:
    """Reads blobs through one lasting process: discovery reads thousands, and a process for each would take minutes."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._handle: Any = None
        self._lock = threading.Lock()
        self._small: dict[str, bytes] = {}

    def read(self, id: str, most: int | None = None) -> bytes:
        if (known := self._small.get(id)) is not None:
            return known
        [content] = self.read_many([id], most)
        if content is None:
            raise TooLarge(f"Object {id} is larger than {most:,} bytes.")
        if len(content) <= _SMALL_BYTES:
            if len(self._small) >= _SMALL_KEPT:
                self._small.clear()
            self._small[id] = content
        return content

    def read_many(self, ids: Sequence[str], most: int | None = None) -> Iterator[bytes | None]:
        """Each blob in turn, or None for one of more than `most` bytes."""
        done = 0
        while done < len(ids):
            with self._lock:
                contents = self._read_batch(ids[done : done + _ASKED_AT_ONCE], most)
            done += len(contents)
            yield from contents

    def _read_batch(self, ids: Sequence[str], most: int | None) -> list[bytes | None]:
        """Read the first of these blobs, and as many more as fit in `most` bytes."""
        # Taken out while in use, so that no answer is left, whole or in part, for the next question.
        handle, self._handle = self._handle or self._git.start("cat-file", "--batch"), None
        handle.proc.stdin.write("".join(f"{id}\n" for id in ids).encode())
        handle.proc.stdin.flush()
        contents: list[bytes | None] = []
        total = 0
        for id in ids:
            size = handle.proc.stdout.readline().strip().rpartition(b" ")[2]
            total += int(size) if size.isdigit() else 0
            if most is not None and total > most:
                return contents or [None]
            content: bytes = handle.proc.stdout.read(int(size) + 1) if size.isdigit() else b""
            if not content or len(content) <= int(size):
                raise RepositoryError(
                    f"Object {id} is missing from {self._git.directory}. Fetch it, or run `git fsck`."
                )
            contents.append(content[:-1])
        self._handle = handle
        return contents


def _finished(process: subprocess.Popen[bytes], stdin: bytes) -> GitResult:
    stdout, stderr = process.communicate(stdin)
    return GitResult(process.returncode, stdout, stderr.decode(errors="replace").strip())


def _wrapper() -> Any:
    try:
        import git
    except ImportError as error:  # GitPython looks for the program while it is imported.
        raise RepositoryError("git was not found. Install it and put it on PATH.") from error
    return git.Git()

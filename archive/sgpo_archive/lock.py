"""One search or delivery at a time in a repository, and no lock that outlasts its holder."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sgpo_archive.errors import RepositoryError
from sgpo_archive.repository import Repository

_STALE_SECONDS = 5
"""Git holds a branch's lock for milliseconds."""


@contextmanager
def locked(repository: Repository, purpose: str) -> Iterator[None]:
    """Hold the repository's lock. The kernel frees it when the holder dies, so it cannot go stale."""
    repository.local_dir.mkdir(exist_ok=True)
    with (repository.local_dir / "lock").open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            holder = file.read().strip() or "another sgpo command"
            raise RepositoryError(f"{repository.root} is in use by {holder}. Wait for it, or stop it.") from None
        file.truncate(0)
        file.write(f"`{purpose}` (process {os.getpid()}, since {time.strftime('%Y-%m-%d %H:%M:%S')})")
        file.flush()
        yield


def clear_stale_locks(repository: Repository) -> None:
    """Remove what a git that was killed left on sgpo's own branches. The locks of other branches are the user's."""
    deadline = time.monotonic() + _STALE_SECONDS
    for pattern in ("refs/heads/sgpo/**/*.lock", "refs/remotes/*/sgpo/**/*.lock"):
        with suppress(FileNotFoundError):  # Another git may remove a folder meanwhile.
            for lock in list(repository.git_dir.glob(pattern)):
                _wait_or_remove(lock, deadline)


def _wait_or_remove(lock: Path, deadline: float) -> None:
    """Wait until git releases a lock, and remove it if it is stale."""
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        while lock.stat().st_mtime == made:
            if time.time() - made > _STALE_SECONDS or time.monotonic() > deadline:
                lock.unlink()
            time.sleep(0.02)

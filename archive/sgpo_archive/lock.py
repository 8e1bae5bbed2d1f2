"""One search or delivery at a time in a repository."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sgpo_archive.errors import RepositoryError
from sgpo_archive.repository import Repository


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

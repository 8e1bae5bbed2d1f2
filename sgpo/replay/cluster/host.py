"""What runs on a Dask worker: for each sgpo command, a store of blobs and the same runner as on sgpo's own machine."""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from distributed import get_worker
from distributed.core import Status
from distributed.worker import Worker

from sgpo.errors import SgpoError
from sgpo.model.outages import Cancelled, Unavailable
from sgpo.project.config import ConfigFile
from sgpo.project.secrets import Secrets
from sgpo.replay.cluster.blobs import Blob
from sgpo.replay.exports.export import Exports, LoadFailure
from sgpo.replay.exports.folders import Originals
from sgpo.replay.exports.site import ExportSource
from sgpo.replay.programs import Supervisor
from sgpo.replay.replies import Reply
from sgpo.replay.runners import make_runner

_IDLE_SECONDS = 900
_SHUTDOWN_SECONDS = 1


@dataclass(frozen=True)
class Session:
    """What a worker is told of a project. It holds no task and no secret."""

    id: str
    source: ConfigFile
    repository: str
    roots: tuple[str, ...]
    variables: Mapping[str, str]
    secret_variables: tuple[str, ...]
    """Those of `replay.env_file` that each worker must have for itself."""
    task_words: tuple[str, ...]
    """Secret variables whose value is a word of the tasks, and so is not hidden."""


@dataclass(frozen=True)
class Manifest:
    tree: str
    blobs: Mapping[str, str]
    """The name of each path's blob."""
    setup_key: str


class Absent(Exception):
    """The worker has not been sent this snapshot."""


class Lost(Exception):
    """The cluster failed, which says nothing about the harness."""


Result = Reply | Exception | None


class _Store:
    def __init__(self, folder: Path) -> None:
        self.manifests: dict[str, Manifest] = {}
        self._folder = folder
        self._names: set[str] = set()
        self._lock = threading.Lock()
        folder.mkdir()

    def missing(self, manifest: Manifest) -> set[str]:
        return set(manifest.blobs.values()) - self._names

    def add(self, blob: Blob) -> None:
        with self._lock:
            if (name := blob.name) not in self._names:
                blob.write(self._folder / name)
                self._names.add(name)

    def complete(self, tree: str) -> Originals:
        return {path: f"{self._folder}/{name}" for path, name in self.manifests[tree].blobs.items()}

    committed = complete

    def setup_key(self, tree: str) -> str:
        return self.manifests[tree].setup_key


class _Host:
    def __init__(self, session: Session, address: str) -> None:
        site = _site(session, address)
        self.supervisor = Supervisor()
        self.store = _Store(self.supervisor.folder / "blobs")
        self.exports = Exports(site, self.store, self.supervisor)
        self.runner = make_runner(self.exports, self.supervisor)
        self.busy: set[int] = set()
        self.used = time.monotonic()
        threading.Thread(target=self._expire, args=(session.id, address), daemon=True).start()

    def _expire(self, session: str, address: str) -> None:
        """An sgpo that was killed cannot say goodbye. One that was only slow sends its snapshots again."""
        while not self.supervisor.cancelled.wait(_IDLE_SECONDS / 10):
            if not self.busy and time.monotonic() - self.used > _IDLE_SECONDS:
                _close(session, address)


_HOSTS: dict[tuple[str, str], _Host] = {}


def perform(session: str, tree: str, task: str | None) -> tuple[str, Result]:
    """Run a task, given as JSON, or only load the snapshot. Failures are returned, or Dask would log the task."""
    worker = get_worker()
    host = _HOSTS.get((session, worker.address))
    if host is None or tree not in host.store.manifests:
        return worker.address, Absent()
    result: Result = None
    host.busy.add(threading.get_ident())
    try:
        if task is None:
            host.runner.load(tree)
        else:
            result = host.runner.run(tree, json.loads(task))
    except (LoadFailure, Unavailable, SgpoError) as error:
        result = error
    except (Cancelled, OSError) as error:
        result = Lost(f"the worker {worker.address} failed: {error!r}")
    finally:
        host.used = time.monotonic()
        host.busy.discard(threading.get_ident())
    if "killed by signal" in str(result.error if isinstance(result, Reply) else result):
        # A machine that shuts down signals all its processes, and a rollout can go before its worker does.
        time.sleep(_SHUTDOWN_SECONDS)
    if host.supervisor.cancelled.is_set() or worker.status not in (Status.running, Status.paused):
        result = Lost(f"the worker {worker.address} is shutting down")
    return worker.address, result


async def receive(
    session: Session, manifest: Manifest | None, blobs: Sequence[Blob], dask_worker: Worker
) -> set[str] | SgpoError:
    """Store blobs, and answer with those that the manifest still lacks."""
    key = session.id, dask_worker.address
    try:
        host = _HOSTS[key] = _HOSTS.get(key) or _Host(session, dask_worker.address)
    except SgpoError as error:
        return error
    host.used = time.monotonic()
    await asyncio.to_thread(lambda: list(map(host.store.add, blobs)))
    missing = host.store.missing(manifest) if manifest else set()
    if manifest and not missing:
        host.store.manifests[manifest.tree] = manifest
    return missing


async def rest(session: str, tree: str, dask_worker: Worker) -> None:
    if host := _HOSTS.get((session, dask_worker.address)):
        await asyncio.to_thread(host.runner.rest, tree)
        await asyncio.to_thread(host.exports.release, tree)


async def close(session: str, dask_worker: Worker) -> None:
    await asyncio.to_thread(_close, session, dask_worker.address)


def _close(session: str, address: str) -> None:
    if host := _HOSTS.pop((session, address), None):
        host.supervisor.close()


def _site(session: Session, address: str) -> ExportSource:
    source, environment = session.source, {**os.environ, **session.variables}
    if unset := [name for name in session.secret_variables if name not in environment]:
        raise source.error(
            f"replay.env_file sets {', '.join(unset)}, and secrets are not sent to a cluster. Set that in the "
            f"environment of the Dask worker {address}, to nothing if the harness has no use for it."
        )
    hidden = {name: value for name, value in environment.items() if name not in session.task_words}
    python, secrets = _python(session, address), Secrets.of(hidden, session.secret_variables)
    return ExportSource(source, session.repository, session.roots, environment, secrets, lambda: python)


def _python(session: Session, address: str) -> str:
    """A relative path counts from where the worker was started, or else as it does on sgpo's machine."""
    replay, folder = session.source.config.replay, Path(session.repository, session.source.folder)
    if replay.python is None:
        return sys.executable
    places = [Path(replay.python).expanduser().absolute(), folder / replay.python, folder / replay.cwd / replay.python]
    for place in map(str, places) if "/" in replay.python else [replay.python]:
        if found := shutil.which(place):
            return found
    raise session.source.error(
        f"replay.python is {replay.python!r}, which is no program on the Dask worker {address}. Install it there, or "
        "unset it to use the worker's own interpreter."
    )

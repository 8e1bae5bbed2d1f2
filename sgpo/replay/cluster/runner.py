"""The runner behind `replay.scheduler`: each rollout is a Dask task, and a worker gets a snapshot when it lacks it."""

from __future__ import annotations

import asyncio
import importlib.metadata
import json
import logging
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from sgpo.errors import OutageError, SgpoError
from sgpo.ledger.progress import Progress
from sgpo.model.outages import Unavailable
from sgpo.model.retries import wait_before_retry
from sgpo.project.config import Config, ConfigFile
from sgpo.project.project import Project
from sgpo.project.secrets import FORGE_VARIABLES, is_secret
from sgpo.replay.cluster import host
from sgpo.replay.cluster.blobs import Blob
from sgpo.replay.cluster.host import Absent, Lost, Manifest, Result, Session
from sgpo.replay.exports.export import Exports, LoadFailure
from sgpo.replay.programs import Supervisor
from sgpo.replay.replies import Reply

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_TRANSFER_SECONDS = 600
_LOOK_SECONDS = 2
_PARCEL_BYTES = 16 * 2**20


class ClusterRunner:
    def __init__(self, project: Project, exports: Exports, supervisor: Supervisor, progress: Progress) -> None:
        self._project = project
        self._exports = exports
        self._supervisor = supervisor
        self._progress = progress
        self._replay = project.config.replay
        self._session = _session(project, exports)
        self._where = f"the Dask scheduler at {self._replay.scheduler}"
        self._names: dict[str, str] = {}
        self._uploading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._uploaded: dict[tuple[str, str], float] = {}
        self._loaded: set[str] = set()
        self._able: set[str] = set()
        """The workers on which a rollout has started."""
        self._looked = self._staffed = time.monotonic()
        self._client = self._connect()
        supervisor.at_close.append(self._close)
        self._require_sgpo()

    def load(self, tree: str) -> None:
        self._perform(tree, None)

    def run(self, tree: str, task: Mapping[str, Any]) -> Reply:
        reply = self._perform(tree, json.dumps(task))
        assert reply is not None
        secrets = self._project.secrets
        return replace(reply, error=reply.error and secrets.hide(reply.error)).noting(secrets)

    def rest(self, tree: str) -> None:
        with suppress(Lost), _losses():
            self._client.run(host.rest, self._session.id, tree, on_error="ignore", callback_timeout=_ANSWER_SECONDS)

    def _perform(self, tree: str, task: str | None) -> Reply | None:
        address, result = self._with_retries(tree, task)
        hide = self._project.secrets.hide
        if isinstance(result, LoadFailure):
            self._require_sound_worker(address, tree, result)
            raise LoadFailure(hide(str(result)))
        if isinstance(result, Unavailable):
            raise type(result)(hide(str(result)), result.wait, calls=result.calls)
        if isinstance(result, Exception):
            raise result
        if result is not None and not result.never_started:
            self._able.add(address)
        elif result is not None and address not in self._able:
            self._require_program(address, tree, task, result)
        self._loaded.add(tree)
        return result

    def _require_program(self, address: str, tree: str, task: str | None, failed: Reply) -> None:
        """A command has no load to try ahead, so the rollout itself shows whether only this worker lacks something."""
        try:
            with _losses():
                others = set(self._client.nthreads(callback_timeout=_ANSWER_SECONDS)) - {address}
        except Lost as lost:
            raise self._outage(f"There is no answer from {self._where} ({lost})") from None
        for other in sorted(others & self._able)[:1] or sorted(others):
            _, result = self._with_retries(tree, task, other)
            if isinstance(result, Unavailable) or (isinstance(result, Reply) and not result.never_started):
                raise self._project.source.error(
                    f"replay.command starts elsewhere, but not on the Dask worker {address}: "
                    f"{self._project.secrets.hide(failed.error or '')}\nGive all workers the same programs."
                )

    def _require_sound_worker(self, address: str, tree: str, failure: Result) -> None:
        """A worker that cannot load what another has loaded lacks something, and no candidate is to blame."""
        base = self._project.base.tree
        if tree not in self._loaded:
            address, failure = self._with_retries(base, None, address) if base in self._loaded else (address, None)
        if isinstance(failure, LoadFailure):
            raise self._project.source.error(
                f"The harness loads elsewhere, but not on the Dask worker {address}: "
                f"{self._project.secrets.hide(str(failure))}\nGive all workers the same packages and variables."
            )

    def _with_retries(self, tree: str, task: str | None, address: str | None = None) -> tuple[str, Result]:
        """Dask itself moves a lost worker's tasks to the others. This is for what it gives up on."""
        for number in range(self._replay.retries + 1):
            try:
                return self._once(tree, task, address)
            except Lost as lost:
                reason = self._project.secrets.hide(str(lost))
                if number == self._replay.retries or self._client.status == "closed":
                    break
                wait_before_retry(number, self._replay.backoff, None, self._supervisor.check)
        raise self._outage(f"A rollout was lost by {self._where}: {reason}")

    def _once(self, tree: str, task: str | None, preferred: str | None) -> tuple[str, Result]:
        place = {"workers": [preferred], "allow_other_workers": True} if preferred else {}
        while True:
            began, key = time.monotonic(), f"rollout-{uuid.uuid4().hex}"
            with _losses():
                future = self._client.submit(host.perform, self._session.id, tree, task, key=key, **place)
            address, result = self._await(future)
            if isinstance(result, Lost):
                raise result
            if not isinstance(result, Absent):
                return address, result
            with self._uploading[address]:
                if self._uploaded.get((address, tree), 0) < began:
                    self._upload(address, tree)
                    self._uploaded[address, tree] = time.monotonic()

    def _await(self, future: Any) -> tuple[str, Result]:
        done, began = threading.Event(), time.monotonic()
        try:
            with _losses():
                future.add_done_callback(lambda _: done.set())
            while not (done.wait(0.1) or future.done()):
                self._supervisor.check()
                self._require_workers(began)
            with _losses():
                address, result = future.result(max(self._replay.timeout, _ANSWER_SECONDS))
            return address, result
        finally:
            future.release()

    def _require_workers(self, waiting_since: float) -> None:
        """A cluster may still be starting its workers, so they get as long as a rollout would."""
        now = time.monotonic()
        if now - max(self._looked, waiting_since) < _LOOK_SECONDS:
            return
        self._looked = now
        if self._threads():
            self._staffed = now
        elif now - max(self._staffed, waiting_since) > self._replay.timeout:
            self._looked = 0
            raise self._outage(f"For {self._replay.timeout:g} s (replay.timeout), {self._where} has had no workers")

    def _threads(self) -> int:
        with _losses():
            return sum(self._client.nthreads(callback_timeout=_ANSWER_SECONDS).values())

    def _upload(self, address: str, tree: str) -> None:
        contents = self._exports.contents
        originals = contents.complete(tree)
        for original in set(originals.values()) - self._names.keys():
            self._names[original] = Blob.read(Path(original)).name
        names = {path: self._names[original] for path, original in originals.items()}
        manifest = Manifest(tree, names, contents.setup_key(tree))
        if missing := self._send(address, manifest, []):
            wanted = {names[path]: original for path, original in originals.items() if names[path] in missing}
            for parcel in _parcels(wanted.values()):
                self._supervisor.check()
                self._send(address, None, parcel)
            if self._send(address, manifest, []):
                raise Lost(f"the worker {address} did not keep the files that it was sent")

    def _send(self, address: str, manifest: Manifest | None, blobs: list[Blob]) -> set[str]:
        with _losses():
            answer: set[str] | SgpoError = self._client.run(
                host.receive, self._session, manifest, blobs, workers=[address], callback_timeout=_TRANSFER_SECONDS
            )[address]
        if isinstance(answer, SgpoError):
            raise answer
        return answer

    def _connect(self) -> Any:
        # It would print a traceback for each fault that is reported here in words.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        patience = min(_CONNECT_SECONDS, self._replay.timeout)
        connect: Callable[..., Any] = distributed.Client
        try:
            return connect(self._replay.scheduler, timeout=patience, set_as_default=False, name="sgpo")
        except (ValueError, TypeError) as error:
            raise self._project.source.error(
                f"replay.scheduler is {self._replay.scheduler!r}, which Dask cannot use ({error}). "
                'Give an address such as "tcp://10.0.0.5:8786".'
            ) from None
        except (OSError, RuntimeError, ImportError) as error:
            raise self._outage(f"There is no answer from {self._where} ({error.__cause__ or error})") from None

    def _require_sgpo(self) -> None:
        ours, version = importlib.metadata.version("sgpo"), importlib.metadata.version
        try:
            with _losses():
                versions = self._client.run(version, "sgpo", on_error="return", callback_timeout=_ANSWER_SECONDS)
            threads = self._threads()
        except Lost as lost:
            raise self._outage(f"There is no answer from {self._where} ({lost})") from None
        for address, theirs in versions.items():
            if theirs != ours and not isinstance(theirs, OSError):
                has = f"sgpo {theirs}" if isinstance(theirs, str) else "no sgpo"
                raise self._project.source.error(
                    f"The Dask worker {address} has {has}. Install sgpo {ours}, with its `distributed` extra, on every "
                    "worker and on the scheduler."
                )
        if not threads:
            self._progress.warn(f"Waiting for workers: {self._where} has none.")
        elif threads < self._replay.concurrency:
            self._progress.note(
                f"The cluster has threads for {threads} rollouts at once, and replay.concurrency is "
                f"{self._replay.concurrency}. Start its workers with more --nthreads."
            )

    def _close(self) -> None:
        if self._client.status == "running":
            with suppress(Lost), _losses():
                self._client.run(host.close, self._session.id, on_error="ignore", callback_timeout=_ANSWER_SECONDS)
        with suppress(Lost), _losses():
            self._client.close(timeout=_CONNECT_SECONDS)

    def _outage(self, what: str) -> OutageError:
        return OutageError(
            f"{what}.\nNothing was scored for it. Check the cluster, then run the same command to go on."
        )


@contextmanager
def _losses() -> Iterator[None]:
    """Dask has no one class for its failures: a closed client raises Exception itself, and a lost task a cancel."""
    try:
        yield
    except (Exception, asyncio.CancelledError) as error:
        raise Lost(f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(" .:")) from None


def _session(project: Project, exports: Exports) -> Session:
    config, site = project.config, exports.site
    given = {name: project.environment[name] for name in project.dotenv if name not in FORGE_VARIABLES}
    key = config.model and config.model.api_key_env
    secret = tuple(name for name, value in given.items() if value and (is_secret(name, value) or name == key))
    variables = {name: value for name, value in given.items() if not (is_secret(name, value) or name == key)}
    shown = {name: v for name, v in site.environment.items() if v.isalpha() and v not in site.secrets.values}
    words = tuple(name for name, value in shown.items() if is_secret(name, value))
    source = ConfigFile(project.source.path, Config(replay=config.replay))
    return Session(uuid.uuid4().hex, source, site.repository, site.roots, variables, secret, words)


def _parcels(originals: Collection[str]) -> Iterator[list[Blob]]:
    parcel, size = [], 0
    for number, original in enumerate(originals, 1):
        parcel.append(Blob.read(Path(original)))
        size += len(parcel[-1].content)
        if size > _PARCEL_BYTES or number == len(originals):
            yield parcel
            parcel, size = [], 0

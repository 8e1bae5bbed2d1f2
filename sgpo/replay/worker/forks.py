"""The fork server: it imports the libraries that workers report, never the user's code, and forks further workers.

It refuses to fork once a copy of it could behave unlike a worker that started afresh.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import random
import re
import select
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from . import UNFIT_STATUS, libraries

_FILE_EVENTS = {"open", "os.chdir", "os.listdir", "os.mkdir", "os.scandir", "sqlite3.connect"}
_PROGRAM_EVENTS = {"os.exec", "os.posix_spawn", "os.system", "subprocess.Popen"}
_POLL_SECONDS = 0.05


class Server:
    def __init__(self, channel: int, export: str, first_modules: set[str]) -> None:
        self.environment = dict(os.environ)
        """As it was before any import."""
        self._channel = socket.socket(fileno=channel)
        self._home = self._export = export
        self._statuses: dict[int, int] = {}
        self._own_variables: dict[str, str | None] = {}
        self._first_modules = first_modules
        self._preloaded: set[str] = set()
        self._server_path: set[str] = set()
        self._importing, self._unchecked = False, True
        files = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
        self._spoiled = any(file.startswith(export + os.sep) for file in files)
        self._reseed = _follow_generators()
        sys.addaudithook(self._audit)

    def serve(self) -> None:
        """Returns only in a new worker, which has the standard streams that came with the request."""
        parent = os.getppid()
        for stream in (1, 2):
            os.dup2(0, stream)
        while os.getppid() == parent:
            if select.select([self._channel], [], [], _POLL_SECONDS)[0]:
                message, descriptors, _, _ = socket.recv_fds(self._channel, 2**18, 4)
                if descriptors:
                    if self._fork(descriptors):
                        return
                elif not self._spoiled:
                    self._import(*json.loads(message))
            self._reap()
        os._exit(0)

    def move(self, export: str, cwd: str) -> None:
        """In a new worker: leave the server's export for this worker's."""

        def moved(paths: str) -> str:
            places = paths.split(os.pathsep)
            return os.pathsep.join(export + p[len(self._home) :] if self._at_home(p) else p for p in places)

        self._server_path = set(sys.path) - {entry for entry in sys.path if self._at_home(entry)}
        sys.path[:] = map(moved, sys.path)
        for variables in (self.environment, os.environ):
            variables.update(PYTHONPATH=moved(variables.get("PYTHONPATH", "")), PWD=cwd)
        os.chdir(cwd)
        self._export = export
        self._reseed()
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed()  # Python's own generator is seeded again by the fork. This one would repeat in every worker.

    def hides_user_code(self) -> bool:
        """Whether the snapshot has a module of its own under the name of one that was imported ahead."""
        for folder in set(sys.path) - self._server_path:
            with suppress(OSError):
                for name in os.listdir(folder or "."):
                    is_module = name.endswith(".py") or os.path.exists(os.path.join(folder, name, "__init__.py"))
                    if is_module and name.partition(".")[0] in self._preloaded:
                        return True
        return False

    def _import(self, name: str, variables: Mapping[str, str | None]) -> None:
        if name in sys.modules:
            return
        _set(variables)
        before, files = dict(os.environ), _open_files()
        self._importing = self._unchecked = True
        with suppress(BaseException):
            importlib.import_module(name)
        self._importing = False
        self._spoiled |= threading.active_count() > 1 or bool(_open_files() - files)
        self._own_variables.update(libraries.changes(before))
        _set({name: self.environment.get(name) for name in variables})
        _set(self._own_variables)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """No import may use a snapshot's files, and no worker those of the server's snapshot by a remembered path."""
        if event in _PROGRAM_EVENTS:
            if self._export != self._home and re.search(re.escape(self._home) + r"\b", repr(arguments)):
                os._exit(UNFIT_STATUS)
        elif event in _FILE_EVENTS and isinstance(arguments[0], (str, bytes, os.PathLike, type(None))):
            path = os.fsdecode(arguments[0] or ".")
            if not self._importing:
                if self._export != self._home and self._at_home(path):
                    os._exit(UNFIT_STATUS)
            elif (self._at_home(path) or not os.path.isabs(path)) and _matters(event, path, arguments):
                self._spoiled = True
                raise PermissionError(path)

    def _at_home(self, path: str) -> bool:
        return (path + os.sep).startswith(self._home + os.sep)

    def _fork(self, descriptors: list[int]) -> bool:
        *streams, status = descriptors
        if self._unchecked and not self._spoiled:
            self._prepare()
        pid = None if self._spoiled else _fork()
        if pid == 0:
            os.setsid()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            os.write(status, b"%d\n" % os.getpid())
            self._channel.close()
            streams += self._statuses.values()
        if pid:
            self._statuses[pid] = status
        for descriptor in streams if pid else [*streams, status]:
            os.close(descriptor)
        return pid == 0

    def _prepare(self) -> None:
        # A native library that is ready for forks, as numpy's is, ends its threads before one. Any other would hang.
        if (pid := _fork()) == 0:
            os._exit(0)
        if pid:
            os.waitpid(pid, 0)
        self._spoiled |= len(os.listdir("/proc/self/task")) > 1
        self._preloaded = {name for name in sys.modules.keys() - self._first_modules if "." not in name}
        self._preloaded |= {"sitecustomize", "usercustomize"}
        self._unchecked = False
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        gc.freeze()  # Or each worker's first collection would copy every page that it shares.

    def _reap(self) -> None:
        while self._statuses:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            if (pipe := self._statuses.pop(pid, None)) is not None:
                with suppress(OSError):
                    os.write(pipe, b"%d\n" % os.waitstatus_to_exitcode(status))
                os.close(pipe)


def _fork() -> int | None:
    with warnings.catch_warnings(), suppress(OSError):
        warnings.simplefilter("ignore", DeprecationWarning)  # About threads, which `_prepare` looks into.
        return os.fork()
    return None


def _follow_generators() -> Callable[[], None]:
    """Note the generators that libraries make without a seed. The result gives each a new one, in a new worker."""
    seed, unseeded = random.Random.seed, {}

    def noting(generator: random.Random, a: Any = None, version: int = 2) -> None:
        unseeded[id(generator)] = generator if a is None else None
        seed(generator, a, version)

    def reseed() -> None:
        setattr(random.Random, "seed", seed)  # noqa: B010
        for generator in filter(None, unseeded.values()):
            seed(generator)

    setattr(random.Random, "seed", noting)  # noqa: B010
    return reseed


def _matters(event: str, path: str, arguments: tuple[Any, ...]) -> bool:
    """Looking for a file that is not there, as for a module's bytecode, does not. Nor does looking for a module."""
    if event == "open":
        return bool(arguments[2] & os.O_CREAT) or os.path.exists(path)
    return event != "os.listdir" or path not in sys.path


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _open_files() -> set[str]:
    """Workers would share these, with their positions and their waiting data. Devices have neither."""
    links = [f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd")]
    return {link for link in links if os.path.exists(link) and not os.readlink(link).startswith("/dev/")}

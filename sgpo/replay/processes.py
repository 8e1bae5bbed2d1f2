"""Child processes with real deadlines: a timeout ends the whole process group, and no child outlives sgpo."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

MAX_ANSWER_BYTES = 32 * 2**20
OUTAGE_STATUS = 75
CANNOT_START = (126, 127)
_STDERR_KEPT = 4000
_POLL_SECONDS = 0.05


class Cancelled(Exception):
    """sgpo itself ended the process, so its failure says nothing about the harness."""


@dataclass(frozen=True)
class Exchange:
    stdout: bytes
    """Its end only, if there was more than MAX_ANSWER_BYTES."""
    stderr: str
    status: int | None
    """None while the process lives."""
    timed_out: bool = False
    overflowed: bool = False

    def failure(self, timeout: float) -> str:
        """How the process ended badly, with the last of what it said."""
        if self.timed_out:
            return f"timed out after {timeout:g} s"
        status = self.status or 0
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        said = self.stderr.strip() or self.stdout[-_STDERR_KEPT:].decode(errors="replace").strip()
        return f"{ending}: {said}" if said else ending


class Supervisor:
    """Starts children and owns the temporary folder that they work in."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="sgpo-")).resolve()
        self._lock = threading.Lock()
        self._children: set[Child] = set()
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py")), str(self.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.cancelled = threading.Event()
        self.check_time: Callable[[], None] = lambda: None
        """Raises when the run's time is up, whatever a child's own timeout."""

    def start(self, command: str | Sequence[str], cwd: Path, env: Mapping[str, str]) -> Child:
        """Start a shell command or an argument list, in a process group of its own."""
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env={**env, "PWD": str(cwd)},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            start_new_session=True,
        )
        child = Child(process, self)
        with self._lock:
            self._children.add(child)
            self._tell(f"+{process.pid}\n")
        return child

    def run(self, command: str, cwd: Path, env: Mapping[str, str], timeout: float, stdin: bytes = b"") -> Exchange:
        """Run a shell command to its end, then end whatever it left behind."""
        child = self.start(command, cwd, env)
        try:
            return child.exchange(stdin, timeout, until_line=False)
        finally:
            child.kill()

    def forget(self, child: Child) -> bool:
        with self._lock:
            known = child in self._children
            if known:
                self._children.remove(child)
                self._tell(f"-{child.process.pid}\n")
            return known

    def close(self) -> None:
        self.cancelled.set()
        for child in list(self._children):
            child.kill()
        self._reaper.communicate()

    def _tell(self, line: str) -> None:
        with suppress(OSError, ValueError):
            cast(IO[bytes], self._reaper.stdin).write(line.encode())


class Child:
    def __init__(self, process: subprocess.Popen[bytes], supervisor: Supervisor) -> None:
        self.process = process
        self._supervisor = supervisor
        self._pipes = cast(tuple[IO[bytes], IO[bytes], IO[bytes]], (process.stdin, process.stdout, process.stderr))
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)

    def exchange(self, data: bytes, timeout: float, *, until_line: bool) -> Exchange:
        """Send `data`, then read one line, or else close the input and read until the process ends."""
        stdin, stdout, stderr = self._pipes
        deadline = time.monotonic() + timeout
        received = {stdout: bytearray(), stderr: bytearray()}
        unsent, overflowed, ended = memoryview(data), False, False
        with selectors.DefaultSelector() as selector:
            selector.register(stdin, selectors.EVENT_WRITE)
            for pipe in received:
                selector.register(pipe, selectors.EVENT_READ)
            while not (until_line and received[stdout].endswith(b"\n")):
                if self._supervisor.cancelled.is_set():
                    raise Cancelled
                self._supervisor.check_time()
                if time.monotonic() > deadline:
                    self.kill()
                    return Exchange(bytes(received[stdout]), _text(received[stderr]), None, timed_out=True)
                ready = self._wait(selector, 0 if ended else _POLL_SECONDS)
                for pipe in ready:
                    if pipe is stdin:
                        unsent = _send(stdin, unsent)
                        if not unsent:
                            selector.unregister(stdin)
                            if not until_line:
                                stdin.close()
                    elif chunk := os.read(pipe.fileno(), 2**16):
                        received[pipe] += chunk
                    else:
                        selector.unregister(pipe)
                overflowed |= len(received[stdout]) > MAX_ANSWER_BYTES
                del received[stdout][:-MAX_ANSWER_BYTES], received[stderr][:-_STDERR_KEPT]
                if ended and not ready:
                    break
                # A grandchild may hold the pipes open, so the end of output is no sign of the end of the process.
                if not ended and self.process.poll() is not None:
                    ended = True
                    self._signal()
        status = self.process.returncode
        return Exchange(bytes(received[stdout]), _text(received[stderr]), status, overflowed=overflowed)

    def _wait(self, selector: selectors.BaseSelector, seconds: float) -> list[IO[bytes]]:
        if selector.get_map():
            return [cast(IO[bytes], key.fileobj) for key, _ in selector.select(seconds)]
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return []

    def _signal(self) -> None:
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def kill(self) -> None:
        if self._supervisor.forget(self):
            self._signal()
            self.process.wait()
            for pipe in self._pipes:
                pipe.close()


def _send(pipe: IO[bytes], data: memoryview) -> memoryview:
    try:
        return data[os.write(pipe.fileno(), data) :]
    except BlockingIOError:
        return data
    except BrokenPipeError:
        return data[:0]


def _text(data: bytearray) -> str:
    return data.decode(errors="replace")

"""What a new candidate costs before its first rollout, and what many workers cost in memory."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.measuring import Row
from benchmarks.overhead.subjects import ENVIRONMENT, commit, echo
from sgpo.project.project import Project, Workspace
from sgpo.replay.replayer import make_plan
from sgpo.runtime import Runtime, running
from sgpo_archive import write_tree

_FILES = 2000
_WORKERS = 64


def candidates(folder: Path) -> Iterator[Row]:
    for preload, count in ((False, 2), (True, 24)):
        settings = {"concurrency": _WORKERS, "preload": preload}
        repository = echo(folder / str(preload), 3 * _WORKERS, seconds=1, imports="import agents", **settings)
        commit(repository, {f"app/part{n // 50}/module{n}.py": f"NUMBER = {n}\n" * 200 for n in range(_FILES)})
        with _clean_environment():
            project = Project.on_main(Workspace.at(repository))
            with running(project, None) as runtime:
                runtime.require_base_to_load()
                row = {"preload": preload, "files": _FILES, **_crowd(runtime, _WORKERS if preload else 1)}
                seconds = [_load_seconds(runtime, number) for number in range(count)]
        yield row | {"seconds": round(statistics.median(seconds), 3)}


def _load_seconds(runtime: Runtime, number: int) -> float:
    project = runtime.project
    tree = write_tree(project.repository, project.base.tree, {"notes.md": b"%d" % number})
    began = time.perf_counter()
    if failure := runtime.replayer.load_failure(tree):
        raise RuntimeError(failure)
    return time.perf_counter() - began


@contextmanager
def _clean_environment() -> Iterator[None]:
    """Give this process the benchmark's variables alone, since rollouts inherit them."""
    saved = dict(os.environ)
    os.environ.clear()
    os.environ.update(ENVIRONMENT)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


def _crowd(runtime: Runtime, tasks: int) -> Row:
    """The memory of the workers and their server. A page that several share counts once."""
    project = runtime.project
    runtime.replayer.replay(
        project.base.tree, make_plan(project.tasks.split("test")[:tasks], 2 if tasks > 1 else 1), ""
    )
    sizes = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            sizes += [child.memory_full_info().pss] if "sgpo_worker" in "".join(child.cmdline()) else []
    return {"processes": len(sizes), "megabytes": round(sum(sizes) / 1e6)}

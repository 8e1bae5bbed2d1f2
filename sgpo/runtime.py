"""Everything that running a harness takes, wired together and closed together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from sgpo.budget import Account, Limits, Meter
from sgpo.cache import Cache
from sgpo.ledger.journal import Journal
from sgpo.ledger.progress import Progress
from sgpo.model.asker import Asker
from sgpo.model.client import ModelClient
from sgpo.project.project import Project
from sgpo.replay.exports.contents import GitContents
from sgpo.replay.exports.export import Exports
from sgpo.replay.exports.site import ExportSource
from sgpo.replay.programs import Supervisor
from sgpo.replay.replayer import Replayer
from sgpo.replay.runners import Runner
from sgpo.replay.scorebook import Scorebook
from sgpo.scoring.grader import Grader


@dataclass(frozen=True)
class Overrides:
    """Parts of a runtime that an experiment may replace. No command or config key sets them."""

    runner: Callable[[Project], Runner] | None = None
    grader: Callable[[Runtime], Grader] = Grader
    ignored_violations: tuple[str, ...] = ()
    """The kinds of the checker's violations for which a search does not refuse a candidate."""


OVERRIDES: ContextVar[Overrides] = ContextVar("overrides")
"""Applies to each runtime that is made while it is set."""


class Runtime:
    def __init__(
        self, project: Project, limits: Limits, progress: Progress, supervisor: Supervisor, cache: Cache
    ) -> None:
        self.project = project
        self.progress = progress
        self.supervisor = supervisor
        self.cache = cache
        self.overrides = OVERRIDES.get(Overrides())
        self.meter = Meter(limits)
        supervisor.check_time = self.meter.check_time
        cache.step = lambda: self.meter.payer
        contents = GitContents(project, supervisor.folder)
        with ThreadPoolExecutor(1) as pool:  # git writes the base's files while its harness is read.
            written = pool.submit(contents.committed, project.base.tree)
            with project.reading:
                project.graph(project.base.tree)
        written.result()
        self.exports = Exports(ExportSource.of(project), contents, supervisor)
        self.grader = self.overrides.grader(self)
        self.grader.prepare()
        runner = self.overrides.runner(project) if self.overrides.runner else None
        self.replayer = Replayer(project, supervisor, self.exports, self.grader, cache, self.meter, progress, runner)

    def scorebook(self, journal: Journal) -> Scorebook:
        return Scorebook(journal, self.replayer, self.project.config)

    def model(self, name: str | None = None) -> ModelClient:
        """A client for the configured model, or for another at the same endpoint."""
        config = self.project.config.model
        if config is None:
            raise self.project.source.error('a model is needed. Add a [model] table with name = "…".')
        config = config.model_copy(update={"name": name or config.name})
        client = ModelClient(self.project, config, self.cache, self.meter, self.supervisor.cancelled)
        client.prepare()
        return client

    def asker(self, account: Account = "proposer", model: str | None = None, *, roomy: bool = False) -> Asker:
        return Asker(self.project, self.model(model), self.cache, self.meter, account, roomy=roomy)

    def require_base_to_load(self) -> None:
        replay = self.project.config.replay
        for gap in self.replayer.keys.gaps(self.project.base.tree).warnings():
            self.progress.warn(gap)
        if reason := self.replayer.load_failure(self.project.base.tree):
            key = "entrypoint" if replay.entrypoint else "agent" if replay.agent else "command"
            raise self.project.load_error(f"replay.{key} {getattr(replay, key)!r}", reason)


@contextmanager
def running(project: Project, progress: Progress | None, limits: Limits | None = None) -> Iterator[Runtime]:
    most_bytes = project.config.replay.cache_megabytes * 10**6
    with closing(Supervisor()) as supervisor, closing(Cache(project.repository.local_dir, most_bytes)) as cache:
        runtime = Runtime(project, limits or Limits(), progress or Progress(), supervisor, cache)
        for warning in project.tasks.warnings:
            runtime.progress.warn(warning)
        try:
            yield runtime
            cache.finish()
        finally:
            if cache.failure:
                runtime.progress.warn(
                    f"The cache in {project.repository.local_dir} could not be written ({cache.failure}). Decisions "
                    "are safe in the ledger, but a later command may pay for some rollouts again."
                )

"""Progress on stderr: a live status line on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from sgpo.budget import Spend
from sgpo.display import hiding, writing
from sgpo.ledger.amounts import figure_of
from sgpo.ledger.progress import Progress, RoundStatus
from sgpo.text import one_line, score, shorten

_QUIET_SECONDS = 30


@contextmanager
def progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    shown = _Live()
    with Live(shown, console=shown.console, transient=True, refresh_per_second=8, redirect_stdout=False):
        yield shown


class _Lines(Progress):
    def __init__(self) -> None:
        self.console = writing.console(stderr=True)
        self._last_line = time.monotonic()

    def note(self, text: str) -> None:
        self._print(text)

    def warn(self, text: str) -> None:
        self._print(f"Warning: {text}", "yellow")

    def working(self, label: str, done: int = 0, total: int = 0) -> None:
        # A CI log that stays silent for long looks like a hang, and some runners end the job for it.
        if time.monotonic() - self._last_line > _QUIET_SECONDS:
            self._print(f"  ... {_activity(label, done, total)}", "dim")

    def round_finished(self, status: RoundStatus) -> None:
        revised = any(status.parent in candidate.parent.edits for candidate in status.candidates)
        parent = f"{status.parent}, which fell short" if revised else f"the elite {status.parent}"
        parent = "the incumbent" if status.parent == "incumbent" else parent
        self._print(
            f"Round {status.round}/{status.rounds}, level {status.level}, from {parent}: {_totals(status)}", "bold"
        )
        for candidate in status.candidates:
            line = f"  {candidate.id:<9}  {candidate.status:<9} {candidate.summary}: {writing.outcome(candidate)}"
            self._print(shorten(hiding.shown(line), 240), writing.STYLES.get(candidate.status, ""))

    def _print(self, text: str, style: str = "") -> None:
        self._last_line = time.monotonic()
        self.console.print(Text(hiding.shown(text), style=style))


class _Live(_Lines):
    def __init__(self) -> None:
        super().__init__()
        self._spinner = Spinner("dots", "starting")
        self._status: RoundStatus | None = None
        self._spend = Spend()

    def working(self, label: str, done: int = 0, total: int = 0) -> None:
        self._spinner.update(text=Text(_activity(label, done, total)))

    def spent(self, spend: Spend) -> None:
        self._spend = spend

    def round_finished(self, status: RoundStatus) -> None:
        super().round_finished(status)
        self._status, self._spend = status, status.spend

    def __rich__(self) -> RenderableType:
        status = self._status
        if status is None or status.round >= status.rounds:
            return Group(self._spinner, Text(writing.spending(self._spend), "dim"))
        return Group(
            self._spinner, Text(f"Round {status.round + 1}/{status.rounds}: {_totals(status, self._spend)}", "dim")
        )


def _activity(label: str, done: int, total: int) -> str:
    return one_line(hiding.shown(label)) + (f" {done}/{total}" if total else "")


def _totals(status: RoundStatus, spend: Spend | None = None) -> str:
    left = f", about {writing.duration(status.seconds_left)} left" if status.seconds_left else ""
    scores = f"best {score(status.score)} (main {score(status.base_score)})"
    if status.unit:
        usage = f"{figure_of(status.usage, status.unit)} a rollout (main {figure_of(status.base_usage, status.unit)})"
        scores = f"{status.unit} {usage}, score {score(status.score)} (main {score(status.base_score)})"
    return f"{scores}, {writing.spending(spend or status.spend)}{left}"

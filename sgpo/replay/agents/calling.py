"""One run of a coding agent's program, for a rollout or a proposal."""

from __future__ import annotations

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from sgpo.budget import Usage
from sgpo.model.faults import ProviderFault, classify_error
from sgpo.model.outages import Denied, Unavailable
from sgpo.project.config.presets import PRESETS, Preset
from sgpo.replay.agents.events import Transcript, read_transcript
from sgpo.replay.exports.export import Exports, Folder
from sgpo.replay.programs import Exchange
from sgpo.replay.rollout import Outcome, Stalled
from sgpo.replay.usage import cost_of
from sgpo.text import one_line, shorten

_SIGNED_OUT = ("not logged in", "/login", "auth method")
_STATUSES = {status % 256: status for status in (400, 401, 403, 413, 429)}
"""Gemini CLI exits with the HTTP status, of which the lowest byte is left."""


@dataclass(frozen=True)
class Session:
    transcript: Transcript
    failure: str | None
    """How it crashed or timed out, with secrets hidden."""


@dataclass(frozen=True)
class CodingAgent:
    exports: Exports
    table: str
    """`replay` or `proposer`."""
    cli: str
    arguments: Sequence[str]
    timeout: float

    @property
    def preset(self) -> Preset:
        return PRESETS[self.cli]

    @property
    def model(self) -> str:
        """Its name in [prices], if the program's output names none."""
        words = [part for word in self.arguments for part in word.split("=", 1)]
        return next((name for flag, name in pairwise(words) if flag in ("-m", "--model")), self.cli)

    def require_program(self) -> None:
        if shutil.which(self.preset.call[0], path=self.exports.environment["PATH"]) is None:
            raise self.exports.site.source.error(
                f"{self.table}.cli is {self.cli!r}, and `{self.preset.call[0]}` is not on PATH. "
                f"Install it with `npm install -g {self.preset.package}`, and sign in."
            )

    def run(self, folder: Folder, prompt: str, shared: Path | None = None) -> Session:
        """`shared` is the one further folder that a proposer may use. Raises Unavailable on an outage."""
        preset = self.preset
        if shared is None:
            options = list(preset.rollout)
        else:
            opened = [shared, *(folder.cwd / name for name in preset.opened)]
            for path in opened:
                path.mkdir(parents=True, exist_ok=True)
            options = [word for path in opened if preset.add_folder for word in (preset.add_folder, str(path))]
        command = "exec " + shlex.join([*preset.call, *options, *self.arguments])
        with tempfile.TemporaryDirectory(dir=self.exports.folder, ignore_cleanup_errors=True) as scratch:
            env = {name: value.replace("{folder}", str(shared or scratch)) for name, value in preset.env.items()}
            here = replace(folder, env=folder.env | env | {"TMPDIR": scratch})
            result = self.exports.run(command, here, self.timeout, prompt.encode(errors="replace"))
        # The folder has another name each time, which would make equal traces differ.
        stdout = result.stdout.replace(f"{folder.cwd}/".encode(), b"")
        return self._session(read_transcript(self.cli, stdout, self.model), result)

    def _session(self, transcript: Transcript, result: Exchange) -> Session:
        hide, problem = self.exports.site.secrets.hide, transcript.problem
        if result.status == 0 and transcript.finished and problem is None:
            return Session(transcript, None)
        ending = replace(result, stdout=b"").failure(self.timeout)
        said = hide(f"{self.cli} failed: {problem}" if problem else f"{self.cli} {ending}")
        if outage := _outage(transcript, result):
            # Whoever charges an outage prices its calls. The program's own figure is for those that have no price.
            priced = cost_of(Outcome(calls=tuple(transcript.calls)), self.exports.site.source.config.prices) is not None
            cost = Usage(cost=0 if priced else transcript.cost or 0)
            raise outage(one_line(said, 800), calls=transcript.calls, usage=cost)
        return Session(transcript, shorten(said, 2000))


def _outage(transcript: Transcript, result: Exchange) -> type[Unavailable] | None:
    """A program that never got a word from its model says nothing about the harness."""
    status = transcript.status or _STATUSES.get(result.status or 0, 200)
    said = transcript.problem or ("" if transcript.steps else result.stderr)
    if status != 429 and any(words in said.lower() for words in _SIGNED_OUT):
        return Denied
    if transcript.problem is not None:
        return {ProviderFault.DENIED: Denied, ProviderFault.OUTAGE: Unavailable}.get(
            classify_error(status, transcript.problem)
        )
    if transcript.steps:
        return None if result.status != 0 else Unavailable
    return Stalled if result.timed_out else Unavailable

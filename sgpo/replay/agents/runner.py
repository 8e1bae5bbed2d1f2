"""A coding agent as the harness."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from sgpo.project.limits import too_deep
from sgpo.replay.agents.calling import CodingAgent
from sgpo.replay.exports.export import Exports
from sgpo.replay.replies import Reply
from sgpo.replay.rollout import Observed, Step
from sgpo.text import as_text, shorten

_LONGEST_RESULT = 20_000


class CliRunner:
    def __init__(self, exports: Exports, cli: str) -> None:
        replay = exports.site.replay
        self._exports = exports
        self._agent = CodingAgent(exports, "replay", cli, replay.cli_args, replay.timeout)

    def load(self, tree: str) -> None:
        self._agent.require_program()

    def run(self, tree: str, task: Mapping[str, Any]) -> Reply:
        exports, workspace = self._exports, task.get("workspace")
        with nullcontext(exports.working_in(Path(workspace))) if workspace else exports.private(tree) as folder:
            files = (folder.cwd / name for name in self._agent.preset.instructions)
            read = next((file.resolve() for file in files if file.is_file()), None)
            began = time.monotonic()
            session = self._agent.run(folder, as_text(task["input"]))
            seconds = time.monotonic() - began
        inside = read and read.is_relative_to(folder.cwd)
        agent = exports.site.source.resolve(str(read.relative_to(folder.cwd))) if read and inside else None
        transcript = session.transcript
        trace = tuple(Step(agent=agent, **self._kept(step)) for step in transcript.steps)
        value = {"output": transcript.output, "trace": [dict(step) for step in trace], "cost": transcript.cost}
        observed = Observed(trace, tuple(transcript.calls))
        return Reply(value, observed=observed, error=session.failure, seconds=seconds).noting(exports.site.secrets)

    def rest(self, tree: str) -> None:
        """Nothing is held for a snapshot."""

    def _kept(self, step: dict[str, Any]) -> dict[str, Any]:
        """A tool may print a whole file. Secrets are hidden first, since half of one would not be recognized."""
        if step["kind"] != "tool":
            return step
        output = shorten(self._exports.site.secrets.hide(as_text(step.get("output") or "")), _LONGEST_RESULT)
        return step | {"input": None if too_deep(step["input"]) else step["input"], "output": output}

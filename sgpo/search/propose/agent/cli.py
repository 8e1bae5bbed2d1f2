"""A coding agent as the proposer: its session, what that costs, and the drafts of files that it may not write."""

from __future__ import annotations

import os
from pathlib import Path

from sgpo.budget import Usage
from sgpo.model.outages import Unavailable
from sgpo.replay.agents.calling import CodingAgent
from sgpo.replay.exports.export import Folder
from sgpo.replay.rollout import Answer, Outcome
from sgpo.replay.usage import cost_of, tokens_of
from sgpo.replay.workspaces.files import OnDisk, lay
from sgpo.runtime import Runtime
from sgpo.search.propose.protocols import NothingWritten

_HEADROOM = 2


class CliProposer:
    def __init__(self, runtime: Runtime, cli: str) -> None:
        config = runtime.project.config.proposer
        self._project, self._meter = runtime.project, runtime.meter
        self._agent = CodingAgent(runtime.exports, "proposer", cli, config.cli_args, config.timeout)
        self._agent.require_program()
        self._dearest = Usage()

    def run(self, export: Folder, brief: str, evidence: Path) -> tuple[str, Usage]:
        """Its last message and its usage, which the caller charges. That of a failed session is charged here."""
        # What a session uses is known only afterwards. Before the first, a rollout is the nearest thing to one.
        self._meter.approve_usage((self._dearest if self._dearest.tokens else self._meter.spend.dearest) * _HEADROOM)
        drafts = _Drafts(export.cwd, evidence, self._agent.preset.guarded)
        try:
            session = self._agent.run(export, brief + drafts.instructions(), evidence)
        except Unavailable as outage:
            self._meter.charge_waste(self._usage(Outcome(calls=outage.calls)) + outage.usage)
            raise
        outcome = Outcome(calls=tuple(session.transcript.calls), answer=Answer(cost=session.transcript.cost))
        if session.failure:
            self._meter.charge_waste(self._usage(outcome))
            raise NothingWritten(session.failure)
        self._require_measures(outcome)
        drafts.hand_in()
        return session.transcript.output, self._usage(outcome)

    def charge(self, key: str, usage: Usage) -> None:
        self._meter.charge_model(key, usage, "proposer")
        self._dearest = Usage(tokens=max(self._dearest.tokens, usage.tokens), cost=max(self._dearest.cost, usage.cost))

    def _usage(self, outcome: Outcome) -> Usage:
        return Usage(tokens=tokens_of(outcome) or 0, cost=cost_of(outcome, self._project.config.prices) or 0)

    def _require_measures(self, outcome: Outcome) -> None:
        limits, models = self._meter.limits, ", ".join(sorted({call.model for call in outcome.calls}))
        unmeasured = {
            "tokens": limits.max_tokens is not None and tokens_of(outcome) is None,
            "cost": limits.max_cost is not None and cost_of(outcome, self._project.config.prices) is None,
        }
        for unit in filter(unmeasured.get, unmeasured):
            priced = f"Give [prices] for {models}, or limit" if unit == "cost" and models else "Limit"
            raise self._project.source.error(
                f"search.max_{unit} is set, and {self._agent.cli} reports no {unit} as the proposer. "
                f"{priced} the search with max_rollouts."
            )


class _Drafts:
    """A program does not write to its own settings folder unattended. It proposes Markdown for it in another."""

    def __init__(self, export: Path, evidence: Path, guarded: tuple[str, ...]) -> None:
        self._places = {export / name: evidence / "drafts" / name.lstrip(".") for name in guarded}
        self._copied: dict[Path, bytes] = {}
        for folder, drafts in self._places.items():
            drafts.mkdir(parents=True)
            lay(OnDisk(files := _markdown(folder)), files, drafts)
            self._copied |= {drafts / path: (drafts / path).read_bytes() for path in files}

    def instructions(self) -> str:
        return "".join(
            f"\nYou cannot write to {folder.name}/. To propose a change to a Markdown file there, or a new one, write "
            f"it in {drafts}/, which has a copy of each.\n"
            for folder, drafts in self._places.items()
        )

    def hand_in(self) -> None:
        for folder, drafts in self._places.items():
            files = _markdown(drafts)
            changed = [path for path in files if (drafts / path).read_bytes() != self._copied.get(drafts / path)]
            lay(OnDisk(files), changed, folder)


def _markdown(folder: Path) -> dict[str, str]:
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name.endswith(".md"))
    return {path.relative_to(folder).as_posix(): str(path) for path in found if not path.is_symlink()}

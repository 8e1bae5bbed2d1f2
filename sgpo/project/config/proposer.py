"""The [proposer] table: who plans and writes the edits."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import model_validator

from sgpo.project.config.presets import Cli
from sgpo.project.config.section import Amount, Arguments, Section, Text


class ProposerConfig(Section):
    kind: Literal["model", "offline", "command", "agent"] | None = None
    planner: Literal["model", "heuristic"] = "model"
    command: Text | None = None
    cli: Cli | None = None
    cli_args: Arguments = ()
    timeout: Amount = 1800

    @model_validator(mode="before")
    @classmethod
    def _cli_means_agent(cls, data: Any) -> Any:
        return {"kind": "agent", **data} if isinstance(data, dict) and "cli" in data else data

    @model_validator(mode="after")
    def _has_command(self) -> Self:
        if self.cli and (self.command or self.kind != "agent"):
            raise ValueError('cli goes with kind = "agent", and in place of command. Remove one of them')
        if self.cli_args and not self.cli:
            raise ValueError("cli_args are further arguments for proposer.cli. Set that too, or remove them")
        if self.kind in ("command", "agent") and not (self.command or self.cli):
            raise ValueError(f'kind = "{self.kind}" needs command = "…", the program that makes the edit')
        return self

    @property
    def program(self) -> str:
        """What messages call it."""
        return self.cli or "proposer.command"

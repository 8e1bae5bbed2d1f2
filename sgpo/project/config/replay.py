"""The [replay] table: how the harness is run."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sgpo.project.config.presets import Cli
from sgpo.project.config.section import Amount, Arguments, Count, Patterns, Reference, Section, Text, Texts


class ReplayConfig(Section):
    entrypoint: Reference | None = None
    command: Text | None = None
    agent: Reference | None = None
    cli: Cli | None = None
    cli_args: Arguments = ()
    context: Reference | None = None
    repeats: Count = 3
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    timeout: Amount = 120
    retries: Annotated[int, Field(ge=0)] = 5
    backoff: Annotated[float, Field(ge=0)] = 0.5
    python: Text | None = None
    cwd: Text = "."
    env_file: Text | None = None
    copied: Texts = Field((), alias="copy")
    setup: Text | None = None
    setup_inputs: Patterns = ()
    isolation: Literal["worker", "rollout"] | None = None
    preload: bool = True
    gateway: bool = True
    inputs: Patterns = ()
    fingerprint: Text | None = None
    cache_megabytes: Count = 250
    scheduler: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _coding_agents_take_long(cls, data: Any) -> Any:
        return {"timeout": 900, "concurrency": 4, **data} if isinstance(data, dict) and "cli" in data else data

    @model_validator(mode="after")
    def _one_runner(self) -> Self:
        if sum(runner is not None for runner in (self.entrypoint, self.command, self.agent, self.cli)) > 1:
            raise ValueError("only one of entrypoint, command, agent and cli may be set. Remove the others")
        if self.cli_args and not self.cli:
            raise ValueError("cli_args are further arguments for replay.cli. Set that too, or remove them")
        if self.cli and self.scheduler:
            raise ValueError("a coding agent runs on this machine only. Remove scheduler")
        if self.context and not self.agent:
            raise ValueError("context is the run context of replay.agent. Set that too, or remove it")
        return self

    @property
    def isolated(self) -> bool:
        return self.isolation == "rollout" or (self.isolation is None and self.command is not None)

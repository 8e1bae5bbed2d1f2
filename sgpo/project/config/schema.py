"""The tables of sgpo.toml, with their defaults. docs/config.md explains them."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from sgpo.errors import InputError
from sgpo.project.config.git import GitConfig
from sgpo.project.config.harness import HarnessConfig
from sgpo.project.config.proposer import ProposerConfig
from sgpo.project.config.replay import ReplayConfig
from sgpo.project.config.rubric import Mode, RubricConfig
from sgpo.project.config.score import ScoreConfig
from sgpo.project.config.section import Amount, Count, Section, Text, Texts, listed
from sgpo.project.config.tasks import TasksConfig
from sgpo_compiler import OPERATIONS, categories, suggest


def _operation(name: str) -> str:
    if name not in (*OPERATIONS, *categories(), "default"):
        raise ValueError(f"{name!r} is not an operation. {suggest(name, OPERATIONS)}")
    return name


def _url(value: str) -> str:
    if not re.match(r"https?://[^/\s]", value):
        raise ValueError("it must be a URL that starts with http:// or https://")
    if not value.isprintable():
        raise ValueError("it holds an invisible character. Type it again")
    try:
        _ = urlsplit(value).port
    except ValueError:
        raise ValueError("its host or port cannot be read. Write it like http://127.0.0.1:8080/v1") from None
    return value


Aim = Literal["score", "tokens", "cost", "latency"]
UNITS = {"tokens": "tokens", "cost": "cost", "latency": "seconds"}
"""The part of a rollout's usage that each objective but the score lowers."""

PAPER_PRESET = {
    "epsilon": 0.05,
    "schedule": "fixed",
    "level": 3,
    "sampling": "uniform",
    "diagnosis_batch": 0,
    **dict.fromkeys(("rescore", "racing", "join", "detect_determinism"), False),
}

_RETIRED = ("transplant",)
"""Keys of [search] that released configs may hold, and that no longer switch anything."""


class ChecksConfig(Section):
    commands: Texts = ()
    timeout: Amount = 600


class ModelConfig(Section):
    name: Text
    base_url: Annotated[str, AfterValidator(_url)] | None = None
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] = "OPENAI_API_KEY"
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    max_output_tokens: Count | None = None
    reasoning_effort: Text | None = None
    max_prompt_characters: Annotated[int, Field(ge=2000)] = 16000
    timeout: Amount = 300
    retries: Annotated[int, Field(ge=0)] | None = None

    @property
    def planning_characters(self) -> int:
        return self.max_prompt_characters if "max_prompt_characters" in self.model_fields_set else 160_000


class SearchConfig(Section):
    preset: Literal["default", "paper"] = "default"
    objective: Aim = "score"
    rounds: Annotated[int, Field(ge=0)] = 30
    proposals: Count = 3
    seed: int = 0
    epsilon: Annotated[float, Field(ge=0)] | None = None
    max_changed_lines: Count = 120
    max_added_characters: Count = 6000
    max_instruction_characters: Count | None = None
    operations: Annotated[tuple[Annotated[str, AfterValidator(_operation)], ...], BeforeValidator(listed)] = ()
    schedule: Literal["periodic", "reverse", "shuffle", "fixed"] | None = None
    level: Literal[1, 2, 3] = 3
    designated: Text | None = None
    sampling: Literal["weighted", "uniform"] = "weighted"
    archive: Literal["category", "random", "none"] = "category"
    slots: Count = 10
    rescore: bool = True
    racing: bool = True
    join: bool = True
    detect_determinism: bool = True
    max_crash_share: Annotated[float, Field(ge=0, le=1)] = 0.5
    diagnosis_tasks: Count = 100
    diagnosis_batch: Annotated[int, Field(ge=0)] = 12
    max_rollouts: Count | None = None
    max_tokens: Count | None = None
    max_minutes: Amount | None = None
    max_cost: Amount | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrate_and_apply_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if key not in _RETIRED}
        return PAPER_PRESET | data if data.get("preset") == "paper" else data

    @property
    def unit(self) -> str:
        return UNITS.get(self.objective, "")


class GateConfig(Section):
    margin: Amount | None = None


class ForgeConfig(Section):
    kind: Literal["github", "gitea"] | None = None
    url: Annotated[str, AfterValidator(_url)] | None = None
    repo: Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None


class LedgerConfig(Section):
    text: bool = True


class Price(Section):
    """Per million tokens. A bare number prices both directions."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cached_input: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _flat(cls, data: Any) -> Any:
        return {"input": data, "output": data} if isinstance(data, int | float) else data

    def of(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        """`cached_tokens` are a part of `input_tokens`."""
        cached = min(cached_tokens, input_tokens)
        reading = (input_tokens - cached) * self.input
        rereading = cached * (self.input if self.cached_input is None else self.cached_input)
        return (reading + rereading + output_tokens * self.output) / 1e6


class Config(Section):
    harness: HarnessConfig = HarnessConfig()
    tasks: TasksConfig = TasksConfig()
    replay: ReplayConfig = ReplayConfig()
    score: ScoreConfig = ScoreConfig()
    checks: ChecksConfig = ChecksConfig()
    proposer: ProposerConfig = ProposerConfig()
    model: ModelConfig | None = None
    search: SearchConfig = SearchConfig()
    rubric: RubricConfig = RubricConfig()
    gate: GateConfig = GateConfig()
    git: GitConfig = GitConfig()
    forge: ForgeConfig = ForgeConfig()
    ledger: LedgerConfig = LedgerConfig()
    prices: dict[str, Price] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_model(self) -> Self:
        for key, needed in (("proposer", self.proposer.kind == "model"), ("score", self.score.kind == "judge")):
            if needed and self.model is None:
                raise ValueError(f'this {key}.kind needs a model. Add a [model] table with name = "…"')
        return self

    @property
    def proposer_kind(self) -> str:
        return self.proposer.kind or ("command" if self.proposer.command else "model" if self.model else "offline")

    @property
    def plans_by_model(self) -> bool:
        """Uniform sampling, as in the `paper` preset, leaves no choice of edits to a model."""
        return self.proposer_kind == "model" and self.proposer.planner == "model" and self.search.sampling == "weighted"

    @property
    def schedule(self) -> str:
        """A planner that sees all faults at once loses rounds by waiting for the level that permits their cure."""
        sees_all = self.plans_by_model or self.proposer_kind == "agent" or self.search.unit
        return self.search.schedule or ("fixed" if sees_all else "periodic")

    @property
    def rubric_mode(self) -> Mode:
        return self.rubric.mode or ("off" if self.search.preset == "paper" or self.search.unit else "adaptive")

    def aiming_at(self, objective: str | None) -> Config:
        """With another `search.objective`, if one is given."""
        if objective not in (None, *get_args(Aim)):
            raise InputError(f"{objective!r} is not an objective. Use one of {', '.join(get_args(Aim))}.")
        search = self.search.model_copy(update={"objective": objective or self.search.objective})
        return self.model_copy(update={"search": search})

"""The planner for each `proposer.kind`."""

from __future__ import annotations

from collections.abc import Callable

from sgpo.runtime import Runtime
from sgpo.search.propose.agent.planner import AgentPlanner
from sgpo.search.propose.command import CommandProposer
from sgpo.search.propose.heuristic.offline import OfflineProposer
from sgpo.search.propose.heuristic.planner import HeuristicPlanner, OneByOne
from sgpo.search.propose.heuristic.questions.writer import ModelProposer
from sgpo.search.propose.model.planner import ModelPlanner
from sgpo.search.propose.model.writer import ModelWriter
from sgpo.search.propose.protocols import Planner
from sgpo.search.propose.shortening import ShorteningPlanner


def planner_of(runtime: Runtime) -> Planner:
    return PLANNERS[runtime.project.config.proposer_kind](runtime)


def _offline(runtime: Runtime) -> Planner:
    config = runtime.project.config
    if config.search.unit:
        return ShorteningPlanner(config.search)
    return HeuristicPlanner(config.search, OfflineProposer(config))


def _command(runtime: Runtime) -> Planner:
    search, author = runtime.project.config.search, CommandProposer(runtime)
    return ShorteningPlanner(search, OneByOne(author)) if search.unit else HeuristicPlanner(search, author)


def _model(runtime: Runtime) -> Planner:
    config = runtime.project.config
    fallback: Planner = (
        ShorteningPlanner(config.search, ModelWriter(runtime.project, runtime.asker(roomy=True)))
        if config.search.unit
        else HeuristicPlanner(config.search, ModelProposer(runtime))
    )
    return ModelPlanner(runtime, fallback, explorer=_offline(runtime)) if config.plans_by_model else fallback


PLANNERS: dict[str, Callable[[Runtime], Planner]] = {
    "offline": _offline,
    "command": _command,
    "model": _model,
    "agent": AgentPlanner,
}

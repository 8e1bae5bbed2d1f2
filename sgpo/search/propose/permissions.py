"""How much of the harness a round may touch."""

from __future__ import annotations

from dataclasses import dataclass

from sgpo.digests import derive_random
from sgpo.project.config.schema import Config, SearchConfig
from sgpo.replay.traces import agents_in
from sgpo.search.context import Search
from sgpo.search.diagnose.evidence import Evidence
from sgpo_compiler import OPERATIONS, Graph, Request, feasible

DEFAULT = "default"
"""In `search.operations`, all but those that grant tools or write code."""


@dataclass(frozen=True)
class Permitted:
    requests: tuple[Request, ...]
    """Those that are feasible and enabled, at any level."""
    levels: tuple[int, ...]
    """The round's level, then those that it gives way to if it has nothing feasible."""


def permitted(search: Search, evidence: Evidence, round: int) -> Permitted:
    graph = evidence.graph
    idle = idle_parts(graph)
    requests = [r for r in feasible(graph) if enabled(r, search.config) and idle.isdisjoint(named_by(r))]
    if search.runtime.project.withheld:
        requests = [r for r in requests if not any(OPERATIONS[step.operation].quotes_tasks for step in r.steps)]
    if search.config.unit:
        requests = [request for request in requests if not is_unexercised_agent(request, evidence)]
    return Permitted(tuple(requests), tuple(levels_from(round, search.runtime.project.config, search.seed)))


def is_unexercised_agent(request: Request, evidence: Evidence) -> bool:
    """Whether it removes an agent whose worth no score shows: one that has tools, or that no task reaches."""
    if request.operation != "remove-agent":
        return False
    graph, id = evidence.graph, request.targets[0]
    acted = {
        agent for rollout in (*evidence.failures, *evidence.successes) for agent in agents_in(rollout.trace, graph)
    }
    # Without traces, an agent that is its caller's only way on is taken to run.
    branches = (sum(source == other for other, _ in graph.edges) > 1 for source, target in graph.edges if target == id)
    return bool(graph.agent(id).tools) or (id not in acted if acted else any(branches))


def idle_parts(graph: Graph) -> set[str]:
    """The ids of the agents and objects that the evidence's graph leaves out, because no model is sent them."""
    shown = {agent.id for agent in graph.agents} | {item.id for item in graph.objects}
    return {*graph.harness.ids.values(), *graph.harness.inventory.ids.values()} - shown


def named_by(request: Request) -> list[str]:
    """Its targets, and the agents beside which it puts a new one."""
    places = (step.content.get(key) for step in request.steps for key in ("after", "before"))
    return [*request.targets, *(place for place in places if isinstance(place, str))]


def level_of(round: int, config: Config, seed: int) -> int:
    """The level that the schedule gives a round. Rounds count from 1, over all runs."""
    if config.schedule == "fixed":
        return config.search.level
    cycle, position = divmod(round - 1, 3)
    levels = [3, 2, 1] if config.schedule == "reverse" else [1, 2, 3]
    if config.schedule == "shuffle":
        derive_random("schedule", seed, cycle).shuffle(levels)
    return levels[position]


def levels_from(round: int, config: Config, seed: int) -> list[int]:
    """The round's level, then those that it gives way to if it has nothing feasible."""
    return list(dict.fromkeys(level_of(round + ahead, config, seed) for ahead in range(6)))


def permits(level: int, request: Request, designated: str | None, graph: Graph) -> bool:
    """A coordinated edit is permitted where each of its steps is."""
    if request.operation == "coordinated":
        return all(permits(level, step, designated, graph) for step in request.steps)
    if level == 1:
        return request.scope == "single" and designated in owners(request.targets[0], graph)
    return level == 3 or request.scope != "structure"


def enabled(request: Request, config: SearchConfig) -> bool:
    return all(is_on(part.operation, config, part.scope) for part in (request, *request.steps))


def is_on(operation: str, config: SearchConfig, scope: str = "single") -> bool:
    if config.unit and not OPERATIONS[operation].can_save:
        return False
    names = config.operations or (DEFAULT,)
    named = operation in names or f"{scope}-{operation}" in names
    return named or (DEFAULT in names and not OPERATIONS[operation].opt_in)


def owners(target: str, graph: Graph) -> tuple[str, ...]:
    """The agents that a target is or belongs to. An object that the source ties to no agent may serve any."""
    for item in graph.objects:
        if item.id == target:
            return item.agents or tuple(agent.id for agent in graph.agents)
    return (target,)

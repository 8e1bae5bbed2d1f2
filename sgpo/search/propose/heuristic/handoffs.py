"""Findings about handoffs between agents: fields that are not passed on, and routes that are missing or wrong."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sgpo.ledger.records import Finding
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agents_in
from sgpo.search.propose.heuristic.signs import CERTAIN, FAINT, LIKELY, POSSIBLE, mentions, tasks_mentioning
from sgpo_compiler import Agent, Graph

_WORTH_A_TRY = 0.6
_FEW_AGENTS = 3
_NAME = r"[^\W\d_][\w-]{0,63}"


class Handoffs:
    def __init__(self, graph: Graph, failures: Sequence[Rollout]) -> None:
        self._graph = graph
        self._failures = failures
        self._agents = {agent.id: agent for agent in graph.agents}
        self._successors: defaultdict[str, list[str]] = defaultdict(list)
        self._callers: defaultdict[str, list[str]] = defaultdict(list)
        for source, target in graph.edges:
            if source != target:
                self._successors[source].append(target)
                self._callers[target].append(source)
        self._paths = {rollout.task.id: path for rollout in failures if (path := agents_in(rollout.trace, graph))}
        self._steps = {step for path in self._paths.values() for step in pairwise(path)}
        self._starters = {path[0] for path in self._paths.values()}
        self._enders = {path[-1] for path in self._paths.values()}

    def findings(self) -> Iterator[Finding]:
        for consumer in self._graph.agents:
            yield from self._contracts(consumer)
            yield from self._routes_to(consumer)
        yield from self._bad_routes()

    def _contracts(self, consumer: Agent) -> Iterator[Finding]:
        """Fields that a consumer needs, and that its producer lacks or that it does not take."""
        # A placeholder in capitals is a constant of the code, and no field.
        variables = (name for name in consumer.placeholders if not name.rpartition(".")[2].isupper())
        in_prose = [*re.findall(rf"`({_NAME})`", consumer.instruction or ""), *variables]
        sources = self._sources(consumer)
        for field in dict.fromkeys([*consumer.inputs, *in_prose]):
            cited, weight = tasks_mentioning(self._failures, field), self._missing_field_weight(consumer, field)
            having = [id for id in sources if field in self._agents[id].outputs]
            if weight and having and field not in consumer.inputs:
                text = f"{consumer.name} does not take `{field}`, which {self._agents[having[0]].name} produces"
                weight = max(weight, LIKELY) if consumer.inputs else weight
                yield Finding(
                    kind="input", agents=(having[0], consumer.id), text=text, subject=field, weight=weight, tasks=cited
                )
            near = [id for id in having if id in self._callers_and_siblings(consumer)]
            # Made further up and not passed along: harmless if agents share their state, and fatal if they do not.
            unrelayed = field in consumer.inputs and bool(having) and not near
            if near and weight == FAINT:
                continue
            weight = max(weight, _WORTH_A_TRY) if unrelayed else weight
            if weight > FAINT and not near and len(path := self._path_from_producer(consumer, field)) > 2:
                text = f"`{field}` is lost between {self._agents[path[0]].name} and {consumer.name}, which needs it"
                yield Finding(kind="contract", agents=path, text=text, subject=field, weight=weight, tasks=cited)
                weight *= 0.9  # The last agent on the way could only make the field up.
            ranks = {id: sources[id] + 2 * mentions(self._agents[id].instruction or "", field) for id in sources}
            lacking = {id: rank for id, rank in ranks.items() if id not in having and weight}
            for id, rank in lacking.items():
                text = f"{consumer.name} needs `{field}`, and {self._agents[id].name} does not hand it over"
                share = round(weight * (0.7 + 0.3 * rank / max(lacking.values())), 3)
                agents = (id, consumer.id)
                yield Finding(kind="contract", agents=agents, text=text, subject=field, weight=share, tasks=cited)

    def _path_from_producer(self, consumer: Agent, field: str) -> tuple[str, ...]:
        """The shortest path to the consumer from an agent that has the field."""
        paths: list[tuple[str, ...]] = [(consumer.id,)]
        seen = {consumer.id}
        for path in paths:
            if len(path) > 1 and field in (*self._agents[path[0]].inputs, *self._agents[path[0]].outputs):
                return path
            paths += [(caller, *path) for caller in self._callers[path[0]] if caller not in seen]
            seen.update(self._callers[path[0]])
        return ()

    def _callers_and_siblings(self, consumer: Agent) -> set[str]:
        """Its callers and their other successors."""
        callers = self._callers[consumer.id]
        return {*callers, *(sibling for caller in callers for sibling in self._successors[caller])}

    def _missing_field_weight(self, consumer: Agent, field: str) -> float:
        """How sure it is that the consumer goes without this field."""
        cited = bool(tasks_mentioning(self._failures, field))
        if field in consumer.inputs:
            faulty = any((f.kind, f.agent, f.name) == ("missing-field", consumer.id, field) for f in self._graph.faults)
            made = any(field in agent.outputs for agent in self._graph.agents if agent is not consumer)
            # An agent that takes some inputs from others is not the first, so the rest cannot all come from the task.
            fed = any(
                set(consumer.inputs) & set(other.outputs) for other in self._graph.agents if other is not consumer
            )
            later = fed or (bool(self._starters) and consumer.id not in self._starters)
            if faulty or (not made and later and not self._graph.edges):
                return CERTAIN
            return LIKELY if cited else FAINT
        return 0 if field in consumer.outputs else LIKELY if cited else FAINT

    def _sources(self, consumer: Agent) -> dict[str, float]:
        """Who might hand the consumer a field, the likeliest first. Under an orchestrator that is often a sibling."""
        ranks: defaultdict[str, float] = defaultdict(float)
        for caller in self._callers[consumer.id]:
            ranks[caller] += 1
            earlier = self._successors[caller][: self._successors[caller].index(consumer.id)]
            for distance, sibling in enumerate(reversed(earlier[-3:]), 1):
                ranks[sibling] += 1.1 / distance
        for other in self._graph.agents:
            feeds = other is not consumer and bool(set(consumer.inputs) & set(other.outputs))
            if evidence := 2 * feeds + ((other.id, consumer.id) in self._steps):
                ranks[other.id] += evidence
        if not ranks and not self._graph.edges and len(self._agents) <= _FEW_AGENTS:
            ranks.update({id: 1 for id in self._agents if id != consumer.id})
        return dict(sorted(ranks.items(), key=lambda item: -item[1])[:4])

    def _routes_to(self, target: Agent) -> Iterator[Finding]:
        """Routes that may be missing: to an agent that nothing calls, or that lacks what another produces."""
        graph, callers, cited = self._graph, self._callers[target.id], tasks_mentioning(self._failures, target.name)
        faulty = any(fault.agent == target.id for fault in graph.faults)
        if (callers and not faulty) or target.id in self._starters:
            return
        lacking = set(target.inputs).difference(*(self._agents[id].outputs for id in callers))
        # When a chain is cut, the graph can only guess which piece holds the entry, and whether the rest stands alone.
        pieces = sum(not self._callers[id] for id in self._agents)
        broken = 1 < pieces <= _FEW_AGENTS or any(fault.kind == "unreachable" for fault in graph.faults)
        doubt = 0.9 if target.id in graph.entries and not self._starters else 1
        downstream = self._graph.reach(target.id)
        for source in (agent for agent in graph.agents if agent.id not in (*callers, *downstream)):
            text = f"no route leads to {target.name}"
            if supplied := sorted(lacking.intersection(source.outputs)):
                text = f"{source.name} produces `{supplied[0]}`, which {target.name} needs, and no route joins them"
                weight = LIKELY if callers else CERTAIN
            elif callers or not (broken or cited):
                continue
            elif mentions(source.instruction or "", target.name):
                weight = CERTAIN
            elif source.id in self._enders or (not self._successors[source.id] and not self._paths):
                weight = LIKELY
            else:
                weight = _WORTH_A_TRY if source.id in (self._starters or graph.entries) else FAINT
            yield Finding(
                kind="route", agents=(source.id, target.id), text=text, weight=round(weight * doubt, 3), tasks=cited
            )

    def _bad_routes(self) -> Iterator[Finding]:
        """Routes to nowhere, and routes that every failure takes where another is never taken."""
        stranded = [id for id in self._agents if not self._callers[id] and id not in self._starters]
        for fault in (fault for fault in self._graph.faults if fault.kind == "dangling-route"):
            others = [id for id in self._agents if id != fault.agent]
            for meant in difflib.get_close_matches(fault.name, others, n=1) or stranded:
                if fault.agent not in self._graph.reach(meant):
                    yield Finding(kind="route", agents=(fault.agent, meant), text=fault.message, weight=CERTAIN)
            yield Finding(kind="harmful-route", agents=(fault.agent, fault.name), text=fault.message, weight=LIKELY)
        for source, targets in list(self._successors.items()):
            taken = [target for target in targets if (source, target) in self._steps] if self._paths else targets[:1]
            if len(taken) == 1 < len(targets):
                skipped = next(target for target in targets if target not in taken)
                leapt = taken[0] in self._graph.reach(skipped)
                text = f"{source} goes to {taken[0]} in place of {skipped}"
                dead_end = bool(self._successors[skipped]) and not self._successors[taken[0]]
                weight = LIKELY if leapt else _WORTH_A_TRY if dead_end else POSSIBLE if self._paths else FAINT
                yield Finding(kind="harmful-route", agents=(source, taken[0]), text=text, weight=weight)

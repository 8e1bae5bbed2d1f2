"""Choosing a round's requests, before any content exists. Pure: the same inputs and generator give the same choice."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence

from sgpo.config.schema import SearchConfig
from sgpo.history.records import Candidate, Finding
from sgpo.search.brief import Brief
from sgpo.search.permissions import enabled, owners, permits
from sgpo.search.planner import plans
from sgpo.search.remedies import Remedies
from sgpo_compiler import Graph, Request

_FLOOR = 0.05
"""What a request weighs when nothing speaks for it, so that exploration never stops."""
_COMPELLING = 0.45


def choose_requests(
    options: Sequence[Request], brief: Brief, levels: Sequence[int], config: SearchConfig, rng: random.Random
) -> tuple[int, list[Request]]:
    """The first of `levels` that permits any option, and up to `config.proposals` different requests within it."""
    remedies = Remedies(brief)
    options = [option for option in options if option.operation != "coordinated"]
    supports = [remedies.support(option) for option in options]
    designated = config.designated or _most_blamed(options, supports, brief.graph, config, rng)
    for level in levels:
        pool = [p for p in zip(options, supports, strict=True) if permits(level, p[0], designated, brief.graph)]
        if pool:
            planned = plans([option for option, _ in pool], brief, rng) if config.sampling == "weighted" else []
            pool += [(plan, support) for plan, support in planned if enabled(plan, config)]
            return level, _draw(pool, remedies, brief.earlier, config, rng)
    return levels[0], []


def best_finding(request: Request, findings: Sequence[Finding]) -> Finding | None:
    """The finding that this request answers best, as far as that shows without the graph."""
    graph = Graph((), (), (), (), (), None)  # type: ignore[arg-type]
    remedies = Remedies(Brief(None, graph, (), (), None, ()))  # type: ignore[arg-type]
    best = max(findings, key=lambda finding: remedies.fit(request, finding), default=None)
    return best if best and remedies.fit(request, best) else None


def _most_blamed(
    options: Sequence[Request], supports: Sequence[float], graph: Graph, config: SearchConfig, rng: random.Random
) -> str | None:
    blame: dict[str, float] = {}
    for request, support in zip(options, supports, strict=True):
        for id in owners(request.targets[0], graph) if request.scope == "single" else ():
            blame[id] = max(blame.get(id, 0), support * (config.sampling == "weighted"))
    return rng.choice([id for id in blame if blame[id] == max(blame.values())]) if blame else None


def _draw(
    pool: list[tuple[Request, float]],
    remedies: Remedies,
    earlier: Sequence[Candidate],
    config: SearchConfig,
    rng: random.Random,
) -> list[Request]:
    """Compelling requests go first. The rest, and always the last of several, are drawn: a category, then a request."""
    weighted = config.sampling == "weighted"
    chosen: list[Request] = []
    while pool and len(chosen) < config.proposals:
        last = 0 < len(chosen) == config.proposals - 1
        if weighted and last and not any(map(remedies.on_prompts, chosen)):
            # However many objects clamour, a round tries the prompts too.
            pool = [pair for pair in pool if remedies.on_prompts(pair[0])] or pool
        pick = max(pool, key=lambda pair: pair[1])
        if not weighted or pick[1] < _COMPELLING or last:
            categories = defaultdict(list)
            for pair in pool:
                categories[pair[0].category].append(pair)
            weights = [
                (_FLOOR + max(support for _, support in members)) * _record(name, earlier) if weighted else 1
                for name, members in categories.items()
            ]
            (members,) = rng.choices(list(categories.values()), weights)
            (pick,) = rng.choices(members, [_FLOOR + support if weighted else 1 for _, support in members])
        pool.remove(pick)
        chosen.append(pick[0])
    return chosen


def _record(category: str, earlier: Sequence[Candidate]) -> float:
    """How often a category's edits have been admitted, smoothed, and never so low that it is not tried again."""
    own = [candidate.status == "admitted" for candidate in earlier if candidate.category == category]
    return max(0.1, (sum(own) + 1) / (len(own) + 2))

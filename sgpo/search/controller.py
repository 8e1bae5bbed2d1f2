"""Choosing a round's requests, before any content exists. Pure: the same inputs and generator give the same choice."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence

from sgpo.config.schema import SearchConfig
from sgpo.history.records import Candidate, Finding, FindingKind
from sgpo.search.brief import Brief
from sgpo.search.permissions import owners, permits
from sgpo_compiler import Graph, Request

_FLOOR = 0.05
"""What a request weighs when nothing speaks for it, so that exploration never stops."""
_COMPELLING = 0.45
_FADE = 0.7
"""What is left of a request's support after each try that was not admitted."""

_REMEDIES: dict[FindingKind, dict[str, float]] = {
    "requirement": {"rewrite": 1, "add-rule": 1, "examples": 1, "prune": 0.3, "reorder": 0.1, "move-rule": 0.1},
    "conflict": {"prune": 1, "rewrite": 0.6},
    "order": {"reorder": 1, "rewrite": 0.6},
    "contract": {"align": 1, "add-field": 0.8},
    "input": {"align": 1, "add-field": 0.8},
    "route": {"route": 1},
    "harmful-route": {"route": 1},
    "missing-step": {"add-agent": 1, "add-rule": 0.5},
    "harmful-step": {"remove-agent": 1, "rewrite": 0.5},
}


def choose_requests(
    options: Sequence[Request], brief: Brief, levels: Sequence[int], config: SearchConfig, rng: random.Random
) -> tuple[int, list[Request]]:
    """The first of `levels` that permits any option, and up to `config.proposals` different requests within it."""
    supports = [_support(option, brief) for option in options]
    designated = config.designated or _most_blamed(options, supports, brief.graph, config, rng)
    for level in levels:
        pool = [p for p in zip(options, supports, strict=True) if permits(level, p[0], designated, brief.graph)]
        if pool:
            return level, _draw(pool, brief.earlier, config, rng)
    return levels[0], []


def best_finding(request: Request, findings: Sequence[Finding]) -> Finding | None:
    """The finding that this request answers best."""
    best = max(findings, key=lambda finding: _fit(request, finding), default=None)
    return best if best and _fit(request, best) else None


def _fit(request: Request, finding: Finding) -> float:
    targets = (request.content.get("after"),) if request.operation == "add-agent" else request.targets
    if request.operation == "route":
        aim = float(targets == finding.agents and request.content["connect"] == (finding.kind == "route"))
    elif request.operation == "align":
        aim = float(targets == finding.agents)
    elif finding.kind == "input":
        aim = float(targets == finding.agents[1:])
    elif finding.kind == "contract":
        aim = float(targets == finding.agents[:1])
    else:
        aim = sum(target in finding.agents for target in targets) / len(targets) ** 2
    return finding.weight * aim * _REMEDIES[finding.kind].get(request.operation, 0)


def _support(request: Request, brief: Brief) -> float:
    fit = max((_fit(request, finding) for finding in brief.diagnosis.findings), default=0)
    # A try on another parent says less: what it lacked may since have been mended.
    tries = [
        1 if c.parent.tree == brief.parent.tree else 0.3 for c in brief.attempts(request) if c.status != "admitted"
    ]
    return fit * float(_FADE ** sum(tries))


def _most_blamed(
    options: Sequence[Request], supports: Sequence[float], graph: Graph, config: SearchConfig, rng: random.Random
) -> str | None:
    blame: dict[str, float] = {}
    for request, support in zip(options, supports, strict=True):
        for id in owners(request.targets[0], graph) if request.scope == "single" else ():
            blame[id] = max(blame.get(id, 0), support * (config.sampling == "weighted"))
    return rng.choice([id for id in blame if blame[id] == max(blame.values())]) if blame else None


def _draw(
    pool: list[tuple[Request, float]], earlier: Sequence[Candidate], config: SearchConfig, rng: random.Random
) -> list[Request]:
    """Compelling requests go first. The rest, and always the last of several, are drawn: a category, then a request."""
    weighted = config.sampling == "weighted"
    chosen: list[Request] = []
    while pool and len(chosen) < config.proposals:
        pick = max(pool, key=lambda pair: pair[1])
        if not weighted or pick[1] < _COMPELLING or 0 < len(chosen) == config.proposals - 1:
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

"""Choosing a round's requests, before any content exists. Pure: the same inputs and generator give the same choice."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.project.config.schema import SearchConfig
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.coordinating import coordinated_plans
from sgpo.search.propose.heuristic.remedies import FADE, Remedies
from sgpo.search.propose.permissions import enabled, owners, permits
from sgpo_compiler import Graph, Request

_FLOOR = 0.05
"""What a request weighs when nothing speaks for it, so that exploration never stops."""
_COMPELLING = 0.45


@dataclass
class _Option:
    request: Request
    supports: list[float]
    """By finding."""

    @property
    def support(self) -> float:
        return max(self.supports, default=0)


def choose_requests(
    options: Sequence[Request], evidence: Evidence, levels: Sequence[int], config: SearchConfig, rng: random.Random
) -> tuple[int, list[Request]]:
    """The first of `levels` that permits any option, and up to `config.proposals` requests within it.

    They differ, but for two draws of examples, and may include plans made of the options.
    """
    remedies = Remedies(evidence)
    # The coordinated requests on offer pair objects with prompts blindly, so only exploration leads to them.
    weighed = [_Option(r, [] if r.operation == "coordinated" else remedies.supports(r)) for r in options]
    designated = config.designated or _most_blamed(weighed, evidence.graph, config, rng)
    for level in levels:

        def allowed(request: Request, level: int = level) -> bool:
            return enabled(request, config) and permits(level, request, designated, evidence.graph)

        if pool := [option for option in weighed if permits(level, option.request, designated, evidence.graph)]:
            # Where tasks fail for several reasons at once, no step gains alone, so a plan goes before its steps.
            planned = coordinated_plans(options, allowed, evidence, rng) if config.sampling == "weighted" else []
            pool = [
                *(_Option(p, remedies.supports(p)) for p in planned),
                *(o for o in pool if o.request not in planned),
            ]
            return level, _draw(pool, remedies, config, rng)
    return levels[0], []


def _most_blamed(options: Sequence[_Option], graph: Graph, config: SearchConfig, rng: random.Random) -> str | None:
    blame: dict[str, float] = {}
    for option in options:
        for id in owners(option.request.targets[0], graph) if option.request.scope == "single" else ():
            blame[id] = max(blame.get(id, 0), option.support * (config.sampling == "weighted"))
    most = max(blame.values(), default=0)
    return rng.choice([id for id in blame if blame[id] == most]) if blame else None


def _draw(pool: list[_Option], remedies: Remedies, config: SearchConfig, rng: random.Random) -> list[Request]:
    """Pick a round's requests from the pool.

    Strongly supported ones go first. The rest, and always the last of several, are drawn at random:
    a category, then a request.
    """
    weighted = config.sampling == "weighted"
    chosen: list[Request] = []
    while pool and len(chosen) < config.proposals:
        last = 0 < len(chosen) == config.proposals - 1
        if weighted and last and not any(map(remedies.changes_only_prompts, chosen)):
            # However many objects are in doubt, a round tries the prompts too.
            pool = [option for option in pool if remedies.changes_only_prompts(option.request)] or pool
        pick = max(pool, key=lambda option: option.support)
        if not weighted or pick.support < _COMPELLING or last:
            categories = defaultdict(list)
            for option in pool:
                categories[option.request.category].append(option)
            weights = [_FLOOR + max(o.support for o in members) if weighted else 1 for members in categories.values()]
            (members,) = rng.choices(list(categories.values()), weights)
            (pick,) = rng.choices(members, [_FLOOR + option.support if weighted else 1 for option in members])
        if not (
            weighted and remedies.is_few_shot_draw(pick.request) and pick.request not in chosen and config.proposals > 2
        ):
            pool.remove(pick)
        chosen.append(pick.request)
        if pick.support:
            # A finding fades once a request answers it, so that a wrong one does not cost the whole round.
            taken = pick.supports.index(pick.support)
            # A plan's edit of an object is worth trying alone too: if that is enough, the smaller edit wins.
            alone = [step for step in pick.request.steps if not remedies.changes_only_prompts(step)]
            for option in (option for option in pool if option.supports and option.request not in alone):
                option.supports[taken] *= FADE
    return chosen

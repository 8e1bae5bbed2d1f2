"""How much of the harness a round may touch."""

from __future__ import annotations

from sgpo.config.schema import SearchConfig
from sgpo.digests import derive_random
from sgpo_compiler import Request


def level_of(round: int, config: SearchConfig, seed: int) -> int:
    """The level that the schedule gives a round. Rounds count from 1, over all runs."""
    if config.schedule == "fixed":
        return config.level
    cycle, position = divmod(round - 1, 3)
    levels = [3, 2, 1] if config.schedule == "reverse" else [1, 2, 3]
    if config.schedule == "shuffle":
        derive_random("schedule", seed, cycle).shuffle(levels)
    return levels[position]


def levels_from(round: int, config: SearchConfig, seed: int) -> list[int]:
    """The round's level, then those that it gives way to if it has nothing feasible."""
    return list(dict.fromkeys(level_of(round + ahead, config, seed) for ahead in range(6)))


def permits(level: int, request: Request, designated: str | None) -> bool:
    if level == 1:
        return request.scope == "single" and request.targets == (designated,)
    return level == 3 or request.scope != "structure"


def enabled(request: Request, config: SearchConfig) -> bool:
    return not config.operations or request.operation in config.operations or request.category in config.operations

"""Which snapshots are kept as parents for later rounds. Pure: the caller moves the branches."""

from __future__ import annotations

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sgpo_archive.refs import ELITES

Policy = Literal["category", "random", "none"]
TIE = 1e-9


@dataclass(frozen=True)
class Elite:
    """A snapshot that is kept as a possible parent."""

    candidate: str
    category: str
    commit: str
    tree: str
    score: float | None
    """Mean validation score. None when the tasks, the scorer or main have changed since it was measured."""
    edits: tuple[str, ...]
    """The candidates whose edits lie between main and this snapshot, oldest first."""


@dataclass(frozen=True)
class Elites:
    """The archive: the elites by slot, and what has been offered to it."""

    slots: Mapping[str, Elite] = field(default_factory=dict)
    """By slot name, which is the category unless the policy is `random`."""
    offered: tuple[str, ...] = ()
    """What the reservoir has seen: categories, or under `random`, candidates."""

    def branches(self) -> dict[str, str]:
        return {ELITES + name: elite.commit for name, elite in self.slots.items()}

    def with_slot(self, name: str, elite: Elite | None) -> Elites:
        slots = {key: value for key, value in self.slots.items() if key != name}
        return replace(self, slots=dict(sorted((slots | {name: elite} if elite else slots).items())))


def retain(elites: Elites, entrant: Elite, *, policy: Policy, size: int, rng: random.Random) -> Elites:
    """Offer a valid, scored snapshot to the archive.

    A category meets the reservoir once, at its first valid edit. While it holds a slot, the slot keeps its top
    scorer, and a tie keeps the holder.
    """
    if policy == "none":
        return elites
    name = _slot(entrant, policy)
    if holder := elites.slots.get(name):
        better = holder.score is None or (entrant.score is not None and entrant.score > holder.score + TIE)
        return elites.with_slot(name, entrant) if better else elites
    first_offer = name not in elites.offered
    if first_offer:
        elites = replace(elites, offered=(*elites.offered, name))
    if len(elites.slots) < size:
        return elites.with_slot(name, entrant)
    if first_offer and (drawn := rng.randrange(len(elites.offered))) < size:
        return elites.with_slot(sorted(elites.slots)[drawn], None).with_slot(name, entrant)
    return elites


def refit(elites: Elites, *, policy: Policy, size: int) -> Elites:
    """Keep the best elites that fit a changed policy or number of slots."""
    if policy == "none":
        return Elites()
    if len(elites.slots) <= size and all(name == _slot(elite, policy) for name, elite in elites.slots.items()):
        return elites
    kept: dict[str, Elite] = {}
    for elite in sorted(elites.slots.values(), key=lambda elite: (elite.score is None, -(elite.score or 0))):
        if len(kept) < size:
            kept.setdefault(_slot(elite, policy), elite)
    return Elites(dict(sorted(kept.items())), tuple(kept))


def _slot(elite: Elite, policy: Policy) -> str:
    return elite.category if policy == "category" else f"{elite.category}-{elite.candidate}"

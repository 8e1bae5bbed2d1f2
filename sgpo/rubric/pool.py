"""The pool of criteria: reading it from the ledger, applying the config, and ranking it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from sgpo.digests import digest
from sgpo.ledger.records import Criterion, Life, Measure, Reviewed
from sgpo.ledger.weaknesses import check_criterion
from sgpo.project.config.rubric import RubricConfig
from sgpo.project.secrets import Secrets
from sgpo.text import one_line

FRONTIER = 10
_PINNED = Life(state="active", reason="rubric.pin names it")
_RETIRED = Life(state="retired", reason="rubric.retire names it")
_UNSEEDED = Life(state="retired", reason="rubric.seed no longer has it")
_CROWDED = Life(state="retired", reason="the pool was full, and it ranked last")
_KEPT_FIRST = ("active", "probation", "dormant")


@dataclass(frozen=True)
class Member:
    """A criterion in the pool, with its state."""

    criterion: Criterion
    life: Life
    measure: Measure | None = None
    """From the last round that labelled it."""

    @property
    def id(self) -> str:
        return self.criterion.id

    @property
    def alive(self) -> bool:
        return self.life.state != "retired"

    @property
    def judged(self) -> bool:
        return self.criterion.origin != "check"

    @property
    def pinned(self) -> bool:
        return self.life == _PINNED

    @property
    def bound(self) -> float:
        return self.measure.bound if self.measure else -math.inf


Pool = dict[str, Member]


def text_id(text: str) -> str:
    return "c-" + digest(" ".join(text.casefold().split()).rstrip("."))[:6]


def is_check(id: str) -> bool:
    return id.startswith("check:")


def read_pool(reviews: Iterable[Reviewed]) -> Pool:
    pool: Pool = {}
    for review in reviews:
        born = {criterion.id: criterion for criterion in review.born}
        for entry in review.entries:
            old = pool.get(entry.id)
            criterion = born.get(entry.id) or pool[entry.id].criterion
            pool[entry.id] = Member(criterion, entry.life, entry.measure or (old.measure if old else None))
    return pool


def is_named(id: str, names: Collection[str]) -> bool:
    """Whether one of `names` is the criterion's id, its text, or the name of its check."""
    return any(id in (name, text_id(name), check_criterion(name).id) for name in names)


def unknown_names(config: RubricConfig, ids: Collection[str]) -> list[str]:
    return [name for name in (*config.pin, *config.retire) if not any(is_named(id, [name]) for id in ids)]


def with_config_applied(pool: Mapping[str, Member], config: RubricConfig, secrets: Secrets) -> Pool:
    """The pool with the config's seeds, pins and retirements applied, and earlier ones undone."""
    members, seeded = dict(pool), set()
    for seed in config.seed:
        fields = seed.model_dump() | {"id": text_id(seed.text), "text": one_line(secrets.hide(seed.text), 400)}
        criterion = Criterion(origin="seed", **fields)
        old = members.get(criterion.id)
        known = old is not None and (old.alive or old.criterion.origin == "seed")
        members[criterion.id] = replace(old, criterion=criterion) if old and known else Member(criterion, Life())
        seeded.add(criterion.id)
    return {id: replace(member, life=configured_life(member, config, id in seeded)) for id, member in members.items()}


def configured_life(member: Member, config: RubricConfig, seeded: bool = False) -> Life:
    """The state that the config gives a member, or else its own."""
    if is_named(member.id, config.retire):
        return _RETIRED
    if member.criterion.origin == "seed" and not seeded:
        return _UNSEEDED
    if is_named(member.id, config.pin):
        return _PINNED
    return Life() if member.life in (_PINNED, _RETIRED, _UNSEEDED) else member.life


def ranked(members: Iterable[Member]) -> list[Member]:
    return sorted(members, key=lambda member: (not member.pinned, -member.bound, member.id))


def frontier_of(pool: Mapping[str, Member]) -> list[Member]:
    """The best active criteria, at which edits are aimed."""
    return ranked(member for member in pool.values() if member.life.state == "active")[:FRONTIER]


def capped_pool(pool: Mapping[str, Member], size: int) -> Pool:
    """Retire the lowest-ranked of the model's criteria beyond `size`, pinned ones aside.

    The judge is paid for each living one.
    """
    own = [member for member in pool.values() if member.alive and member.criterion.origin == "model"]
    order = sorted((m for m in ranked(own) if not m.pinned), key=lambda m: _KEPT_FIRST.index(m.life.state))
    return {**pool, **{member.id: replace(member, life=_CROWDED) for member in order[size:]}}

"""Keeping the texts of criteria in the local cache, for a ledger that may hold no text.

A clone without that cache retires the model's criteria and finds new ones.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sgpo.cache import Cache
from sgpo.digests import digest
from sgpo.ledger.records import Criterion, Life
from sgpo.rubric.pool import Member, Pool

_LOST = Life(state="retired", reason="its text was in a cache that this clone does not have")


def move_text_to_cache(criterion: Criterion, cache: Cache) -> Criterion:
    if criterion.origin == "check":
        return criterion
    cache.put(_key(criterion.id), {"text": criterion.text, "pattern": criterion.pattern})
    return criterion.model_copy(update={"text": "", "pattern": ""})


def with_cached_texts(pool: Mapping[str, Member], cache: Cache) -> Pool:
    members = dict(pool)
    for id, member in pool.items():
        if not member.criterion.text and (cached := cache.get(_key(id))):
            members[id] = replace(member, criterion=member.criterion.model_copy(update=cached.value))
    return members


def retire_if_text_lost(pool: Mapping[str, Member]) -> Pool:
    return {id: replace(m, life=_LOST) if m.alive and not m.criterion.text else m for id, m in pool.items()}


def _key(id: str) -> str:
    return digest("criterion", id)

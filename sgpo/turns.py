"""Interleaving."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def in_turns(groups: Iterable[Sequence[T]]) -> list[T]:
    """One of each group, then the next of each, so that any prefix is as varied as it can be."""
    return [item for layer in zip_longest(*groups) for item in layer if item is not None]

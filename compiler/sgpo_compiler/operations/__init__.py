"""The registry of operations."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .add_agent import AddAgent
from .add_field import AddField
from .add_rule import AddRule
from .align import Align
from .base import Operation
from .examples import Examples
from .move_rule import MoveRule
from .prune import Prune
from .remove_agent import RemoveAgent
from .reorder import Reorder
from .rewrite import Rewrite
from .route import Route

__all__ = ["CATEGORIES", "OPERATIONS", "Operation"]

_ALL: tuple[Operation[Any], ...] = (
    Rewrite(),
    AddRule(),
    AddField(),
    Prune(),
    Reorder(),
    Examples(),
    Align(),
    MoveRule(),
    AddAgent(),
    RemoveAgent(),
    Route(),
)
OPERATIONS: Mapping[str, Operation[Any]] = {operation.name: operation for operation in _ALL}
CATEGORIES = tuple(f"{scope}-{operation.name}" for operation in _ALL for scope in operation.scopes.values())

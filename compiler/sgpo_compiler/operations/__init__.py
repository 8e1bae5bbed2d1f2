"""The registry of operations."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .add_agent import AddAgent
from .add_field import AddField
from .add_rule import AddRule
from .add_tool import AddTool
from .align import Align
from .base import Operation
from .coordinated import Coordinated
from .examples import Examples
from .hook import Hook
from .move_rule import MoveRule
from .prune import Prune
from .remove_agent import RemoveAgent
from .reorder import Reorder
from .rewrite import Rewrite
from .route import Route
from .setting import Setting
from .skill import Skill
from .tool_doc import ToolDoc
from .tools import Tools

__all__ = ["CATEGORIES", "COORDINATED", "OPERATIONS", "Operation"]

_STEPS: tuple[Operation[Any], ...] = (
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
    Tools(),
    ToolDoc(),
    AddTool(),
    Skill(),
    Hook(),
    Setting(),
)
COORDINATED = Coordinated(_STEPS)
_ALL: tuple[Operation[Any], ...] = (*_STEPS, COORDINATED)
OPERATIONS: Mapping[str, Operation[Any]] = {operation.name: operation for operation in _ALL}
CATEGORIES = tuple(f"{scope}-{operation.name}" for operation in _ALL for scope in operation.scopes.values())

"""The registry of operations."""

from __future__ import annotations

from typing import Any

from .add_agent import AddAgent
from .add_field import AddField
from .add_rule import AddRule
from .add_skill import AddSkill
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

__all__ = ["COORDINATED", "OPERATIONS", "Operation", "categories"]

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
    AddSkill(),
)
OPERATIONS: dict[str, Operation[Any]] = {operation.name: operation for operation in _STEPS}
"""By name. Nothing else lists the operations, and nothing keeps a copy."""
COORDINATED = OPERATIONS[Coordinated.name] = Coordinated(OPERATIONS)


def categories() -> tuple[str, ...]:
    """Each operation at each of its scopes."""
    return tuple(f"{scope}-{name}" for name, operation in OPERATIONS.items() for scope in operation.scopes.values())

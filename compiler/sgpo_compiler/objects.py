"""What a dialect reports about tools, skills, memory files, hooks and settings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from .coordinates import Coordinate
from .errors import refusal
from .files import Patch
from .project import Project, Span, Splice
from .values import Values

Kind = Literal["tool", "skill", "memory", "hook", "setting"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Writer = Callable[[str], list[Splice]]


@dataclass(frozen=True, eq=False)
class ObjectDeclaration:
    """A tool, skill, memory file, hook or setting, as a dialect reads it."""

    kind: Kind
    key: str
    """The same in any other snapshot that holds this object, and from any dialect that reports it."""
    name: str
    coordinate: Coordinate
    extent: Span
    """All of it, which is what `harness.protected` guards."""
    text: str = ""
    agents: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    """What an edit may change. The checker puts the base's text back here, and nothing else may then differ."""
    write: Writer | None = None
    reason: str | None = None
    """Why it cannot be edited, if it cannot."""
    frame: str = ""
    """What lies within `spans` and must still stay, such as a signature, in any form that differs when it does."""
    model: str = ""
    """Likewise for the models and endpoints that its code names."""
    description: str = ""
    describe: Writer | None = None
    values: Values | None = None
    parameters: tuple[str, ...] | None = None
    """Those of a tool that its docstring describes."""

    @property
    def file(self) -> str:
        return self.extent.file


@dataclass(frozen=True)
class Tool:
    key: str
    """That of its object, if it is one."""
    name: str
    file: str = ""


class Toolset(ABC):
    """The tools of one agent in one snapshot."""

    held: Sequence[Tool] = ()
    reason: str | None = None
    """Why they cannot be changed, if they cannot."""

    @abstractmethod
    def known(self) -> Sequence[Tool]:
        """The tools that the snapshot has for agents like this one, the nearest first."""

    @abstractmethod
    def attaching(self, tool: Tool) -> Callable[[], Patch] | str:
        """A function that gives the patch to attach a known tool, or why that cannot be done."""

    @abstractmethod
    def detaching(self, tool: Tool) -> Callable[[], Patch] | str:
        """A function that gives the patch to detach a held tool, or why that cannot be done."""

    @abstractmethod
    def without(self, tools: Collection[Tool], other: Project, *, undefine: bool = False) -> Patch:
        """The patch that takes these tools out of the list and normalizes its layout, for the checker.

        Their imports go too, unless `other` has them.

        With `undefine` their functions go too, and `EditRefused` says what a new tool may not be.
        """

    def called(self, tool: Tool) -> str:
        """The name that the model calls a held or known tool by."""
        return tool.name

    def reserved(self) -> Collection[str]:
        """The names of the other things that the model can call."""
        return ()

    def taken(self) -> list[str]:
        """Every name that the model can call, duplicates included."""
        return [*map(self.called, self.held), *self.reserved()]

    def can_define(self) -> bool:
        return False

    def defining(self, source: str) -> Patch:
        """Declare the function in `source` as a tool and attach it."""
        raise refusal("not-editable", "sgpo writes no tools for this kind of agent. Add the tool by hand.")

"""How a framework declares an agent. For most frameworks this description is the whole dialect."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..instruction import Piece


@dataclass(frozen=True)
class ToolStyle:
    """How a framework makes a tool of a function."""

    makers: frozenset[str] = frozenset()
    """The decorators and callables that do."""
    description_keys: tuple[str, ...] = ("description",)
    """Their arguments that override the docstring."""
    decorator: str | None = None
    """The one that a new tool needs. None: a plain function is a tool."""
    defines: bool = True
    """Whether it is known what a new tool must look like."""
    built_in: tuple[str, ...] = ()
    """The tools that every agent has."""

    @property
    def decorator_aliases(self) -> list[str]:
        return [name for name in self.makers if name.endswith("tool")]


LANGCHAIN_TOOLS = ToolStyle(
    frozenset(
        f"{package}.tools.{name}"
        for package in ("langchain", "langchain_core")
        for name in ("tool", "convert.tool", "StructuredTool", "StructuredTool.from_function", "Tool")
    )
)


@dataclass(frozen=True)
class Framework:
    """Describes a framework's agent constructor.

    Keys are the constructor's keyword arguments, which are also the attributes that later code can
    set.
    """

    constructors: frozenset[str]
    """Every dotted name under which the class or function can be imported."""
    instruction_keys: tuple[str, ...]
    """The first of these that an agent passes is its instruction."""
    positional: tuple[str, ...] = ()
    name_key: str | None = "name"
    description_key: str | None = None
    output_key: str | None = None
    """Takes the class whose fields are the agent's outputs."""
    input_key: str | None = None
    model_keys: tuple[str, ...] = ("model",)
    """Protected, and copied to a new agent."""
    copied_keys: tuple[str, ...] = ()
    """Further arguments that a new agent takes from its neighbour."""
    tools_key: str | None = "tools"
    tool_style: ToolStyle | None = None
    """None: tools are neither objects nor edited."""
    route_key: str | None = None
    """Takes a list of agents. New routes go here."""
    appendable: bool = False
    """Appending to that list on a finished agent adds a route, so one may lead to an agent defined later."""
    route_wrappers: Mapping[str, str] = field(default_factory=dict)
    """Callables that make a route or tool of an agent, with the keyword of their first argument."""
    route_methods: tuple[str, ...] = ()
    """Methods of an agent that do the same."""
    route_input_keys: tuple[str, ...] = ()
    """Arguments of either that take the class whose fields the caller must fill."""
    copy_methods: tuple[str, ...] = ()
    """Methods that return a variant of the same agent."""
    prompt_helpers: frozenset[str] = frozenset()
    """Functions that put fixed text around the prompt that they are given."""
    template: Callable[[Piece], Piece] | None = None
    """Shows the framework's own placeholder syntax as `{name}`, and escapes what would be taken for it."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Keywords of earlier versions, with the key that each is read as."""
    label_keys: tuple[str, ...] = ()
    """Further arguments that take plain text, so that a new agent may have its own."""
    run_methods: tuple[str, ...] = ()
    """Methods that run an agent. A tool that calls one is a route to that agent."""
    positional_of: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """`positional` for the constructors that differ."""
    harmless: frozenset[str] = frozenset()
    """Further names of the framework that an edit may import."""

    @property
    def package(self) -> str:
        """What all constructors are imported from, or "" if they have nothing in common."""
        folders = [dotted.rpartition(".")[0].replace(".", "/") for dotted in self.constructors]
        return posixpath.commonpath(folders).replace("/", ".") if folders else ""

    @property
    def list_keys(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.route_key, self.tools_key)))

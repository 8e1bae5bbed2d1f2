"""What a dialect reports about an agent, and about the text around it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from .instruction import Instruction
from .project import Span

Side = Literal["inputs", "outputs"]


class Part(StrEnum):
    """The parts of an agent. An operation names those that it may change."""

    INSTRUCTION = "instruction"
    FIELDS = "fields"
    ROUTES = "routes"
    TOOLS = "tools"
    MODEL = "model"
    COMMENTS = "comments"
    SPACING = "spacing"  # Separators, which may move whenever a neighbouring part changes.
    NESTED = "nested"  # Another agent, declared inside this one's call. Its text is its own.
    DECLARATION = "declaration"  # Everything else, code above all.


@dataclass(frozen=True)
class Claim:
    """Text that belongs to a part of an agent. Where an agent's claims nest, the innermost holds."""

    part: Part
    span: Span


@dataclass(frozen=True)
class Field:
    name: str
    type: str = "str"
    description: str = ""


@dataclass(frozen=True)
class Contract:
    """The fields that an agent declares on one side."""

    fields: tuple[Field, ...] = ()
    site: Span | None = None
    """Where a new field would go. None: this contract is prose, so only the instruction can state a field."""
    filled_by_caller: bool = False
    """The framework makes the calling agent fill these fields, as with the arguments of a tool."""


@dataclass(frozen=True)
class Route:
    name: str
    """The target as it is written."""
    target: str | None
    """The target's key, or None if the route leads nowhere."""
    span: Span
    detail: str = ""
    """Whatever the route holds beyond its target, such as a callback. No operation may write or change this."""
    fixed: str | None = None
    """Why the route cannot be removed, if it cannot."""
    holds_target: bool = False
    """The target is declared inside the route, so `Dialect.remove_agent` takes both out at once."""


@dataclass(frozen=True, eq=False)
class Declaration:
    """One agent, as a dialect reads it."""

    key: str
    """Unique in the snapshot, and the same in any other snapshot that holds this agent."""
    name: str
    file: str
    dialect: str
    group: str
    """Agents of one group, usually a folder, belong to one harness even when no route joins them."""
    claims: tuple[Claim, ...]
    instruction: Instruction | None
    reason: str | None = None
    """Why the instruction cannot be edited, if it cannot."""
    description: str = ""
    contracts: Mapping[Side, Contract] = field(default_factory=dict)
    routes: tuple[Route, ...] = ()
    tools: tuple[str, ...] = ()
    model: str = ""
    """Model names and endpoints, in any form that differs when they do."""
    extras: Callable[[], Iterable[str]] = tuple
    """All that is not name, prose, plain field or route. A new agent may hold only what an existing one holds."""
    follows: tuple[str, ...] = ()
    """The agents whose output reaches this one without a route, as that of the step before it in a sequence does."""
    supplied: frozenset[str] = frozenset()
    """The placeholders of its instruction that another agent's output fills. `align` may add such a one."""
    unmet: tuple[str, ...] | None = None
    """The inputs that nothing produces, where the dialect knows better than the routes show."""
    guard: bool = False
    """Another agent's guardrail runs it."""
    guessed: str = ""
    """How sgpo knows that this is a prompt, where neither a framework nor the config declares it."""

    def contract(self, side: Side) -> Contract:
        return self.contracts.get(side, Contract())

    def part_at(self, span: Span) -> Part | None:
        """The part of this agent that some text belongs to, if any."""
        holding = [claim for claim in self.claims if claim.span.holds(span)]
        innermost = min(reversed(holding), key=lambda claim: claim.span.end - claim.span.start, default=None)
        return innermost.part if innermost and innermost.part != Part.NESTED else None

    def field_names(self, side: Side) -> tuple[str, ...]:
        return tuple(dict.fromkeys(declared.name for declared in self.contract(side).fields))


@dataclass(frozen=True)
class NewAgent:
    name: str
    instruction: str
    description: str = ""
    inputs: tuple[Field, ...] = ()
    outputs: tuple[Field, ...] = ()
    before: str | None = None
    """The key of the agent to precede, for a dialect that wires itself."""

    @property
    def summary(self) -> str:
        """Its description, or else the first line of its instruction."""
        return self.description or self.instruction.strip().partition("\n")[0][:120]


@dataclass(frozen=True)
class Import:
    """A name that a file takes from elsewhere. Edits add and drop these on behalf of the agents that use them."""

    name: str
    origin: str
    uses: tuple[int, ...]
    """The offsets at which the file uses the name."""
    harmless: bool
    """The origin is the framework or an agent, so that importing it brings in no foreign code."""


@dataclass(frozen=True)
class Layout:
    """The syntax of one file, as far as the checker needs it."""

    comments: tuple[Span, ...] = ()
    glue: tuple[Span, ...] = ()
    """Blank lines and import statements, which change when declarations come and go."""
    imports: tuple[Import, ...] = ()
    blocks: tuple[Span, ...] = ()
    """Definitions. One that keeps its text has not changed, even if another agent, or none, now uses it."""
    padding: str = ""
    """The final line end, if the file lacks it. Spans of whole lines reach past the text by this much."""

"""Tools, and their descriptions as objects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..instruction import Instruction
from ..objects import ObjectDeclaration
from .follow import Follower, NotFollowed
from .places import address_of
from .program import Program
from .source import Ref


@dataclass(frozen=True)
class ToolDefinition:
    name: str
    definition: Ref
    """A call or an object. For a tool from a library, the expression that stands for it."""
    options: dict[str, Ref]

    @classmethod
    def at(cls, program: Program, given: Ref, name: str = "") -> ToolDefinition:
        """Read the tool that an expression stands for.

        `name` is the key under which an agent holds it, which is then what the model calls it.
        """
        ref = program.result(given)
        options = program.members(ref.arguments[0] if ref.arguments else ref)
        names = (program.text(options.get(key)) for key in ("name", "toolName", "id"))
        return cls(name or next(filter(None, names), "") or _written_name(given.bare), ref, options)

    @property
    def description(self) -> Ref | None:
        return self.options.get("description") or self.options.get("toolDescription")

    def declaration(self, program: Program, key: str, agents: Sequence[str]) -> ObjectDeclaration:
        listed = ObjectDeclaration("tool", key, self.name, "resources", self.definition.span, agents=tuple(agents))
        if self.description is None:
            return replace(listed, reason=f"It has no description ({self.definition.where}). Give it one.")
        try:
            text = Instruction(tuple(Follower(program, what="description").follow(self.description)))
        except NotFollowed as cause:
            return replace(listed, reason=str(cause))
        spans, frame = tuple(piece.span for piece in text.pieces), repr(sorted(text.slots.values()))
        return replace(listed, text=text.text, spans=spans, write=text.rewritten, frame=frame)


def _written_name(ref: Ref) -> str:
    """The variable that a tool is put in, or else what makes it."""
    holder = ref.parent
    if holder and holder.type != "array" and (names := address_of(ref).names):
        return next((name for name in names if not name.endswith("()")), names[0])
    return (ref.callee or ref).code.partition("\n")[0][:60]


def tools_in(program: Program, given: Ref | None) -> Iterator[ToolDefinition]:
    """The tools in an array, or in an object that names them."""
    if given:
        given = program.passed(program.value(given)) or given
        yield from (ToolDefinition.at(program, item) for item in program.elements(given))
        yield from (ToolDefinition.at(program, item, name) for name, item in program.members(given).items())

"""The dotted address of an expression. No edit of a string's text changes it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..literals import LiteralKind
from .source import FUNCTIONS, Ref
from .texts import constant

_ROLES = ("system", "developer", "user", "human", "assistant", "ai")
_CALLS = ("call_expression", "new_expression")
_NO_VALUES = frozenset(
    {
        "comment",
        "import_statement",
        "interface_declaration",
        "type_alias_declaration",
        "type_annotation",
        "type_arguments",
        "literal_type",
        "template_literal_type",
        "ambient_declaration",
        "computed_property_name",
        "regex",
        "ERROR",
    }
)
_OPAQUE = ("subscript_expression", "unary_expression", "statement_block", "class_body", "jsx_attribute")
"""A string right inside one of these is not the value of what is around it."""
_TEXT_TAG = re.compile(r"prompt|dent|trim|^(?:md|markdown|text|txt|xml)$", re.I)


@dataclass(frozen=True)
class ExpressionAddress:
    """Where a value stands in a file: its dotted address, the names around it, and its role."""

    address: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """The nearest first."""
    shape: LiteralKind | None = None
    """None where a value goes nowhere that has a name."""
    role: str = ""
    function: tuple[str, ...] | None = None
    """The address of the function that it is in."""

    def below(self, part: str, shape: LiteralKind | None, name: str | None = None) -> ExpressionAddress:
        """The address one level down. `name` is what to call it, if not `part`. It may be empty."""
        name = part if name is None else name
        address, names = (*self.address, part) if part else self.address, (name, *self.names) if name else self.names
        return ExpressionAddress(
            address, names, LiteralKind.MESSAGE if self.role and shape else shape, self.role, self.function
        )


def address_of(ref: Ref) -> ExpressionAddress:
    """An expression's address. It is not unique: two branches of a condition share one."""
    outer, place = ref.source.root, ExpressionAddress()
    while outer != ref and (
        found := next((pair for pair in addressed_children(outer, place) if pair[0].holds(ref)), None)
    ):
        outer, place = found
    return place


def addressed_children(ref: Ref, place: ExpressionAddress) -> Iterator[tuple[Ref, ExpressionAddress]]:
    """The children that may hold a value, each with its address."""
    kind = ref.type
    if kind in _NO_VALUES:
        return
    if kind in FUNCTIONS:
        yield from _in_function(ref, place)
    elif kind in _CALLS:
        yield from _in_call(ref, place)
    elif kind == "object":
        yield from _in_object(ref, place)
    elif kind == "array":
        yield from _in_array(ref, place)
    elif named := _named_value(ref, place):
        yield named
    else:
        nowhere = replace(place, shape=None)
        if kind.endswith(("class_declaration", "enum_declaration")):
            place = nowhere = place.below(ref.word("name"), None)
        elif kind == "return_statement":
            place = place.below("return", LiteralKind.RETURN, "")
        elif kind == "export_statement" and ref.field("value"):
            place = place.below("default", LiteralKind.CONSTANT)
        elif kind in _OPAQUE or (kind == "binary_expression" and ref.word("operator") not in ("+", "??", "||", "&&")):
            place = nowhere
        tested = ref.field("condition") if kind == "ternary_expression" else None
        yield from ((child, nowhere if child == tested else place) for child in ref.children)


def _named_value(ref: Ref, place: ExpressionAddress) -> tuple[Ref, ExpressionAddress] | None:
    variable = LiteralKind.CONSTANT if place.function is None else LiteralKind.LOCAL
    value = ref.field("value") or ref.field("right")
    match ref.type:
        case "variable_declarator" if value:
            name = ref.field("name")
            # What a function calls a reply says nothing of the request.
            passed = variable == LiteralKind.LOCAL and value.bare.type in _CALLS and not _is_method_of_text(value.bare)
            part = name.code if name and name.type == "identifier" else ""
            return value, place.below("" if passed else part, variable, part)
        case "assignment_expression" | "augmented_assignment_expression" if value:
            parts = re.findall(r"[\w$#]+", re.sub(r"^(?:this|(?:module\.)?exports)\b", "", ref.word("left")))
            place = replace(place, address=(*place.address, *parts[:-1]))
            return value, place.below("".join(parts[-1:]) or "default", variable)
        case "required_parameter" | "optional_parameter" | "assignment_pattern" | "object_assignment_pattern" if value:
            name = ref.field("pattern") or ref.field("left")
            return value, place.below(name.code if name and "identifier" in name.type else "", variable)
        case "public_field_definition" | "enum_assignment" if value:
            return value, place.below(ref.key, LiteralKind.ATTRIBUTE)
        case "jsx_attribute" if ref.children[-1].type == "jsx_expression":
            return ref.children[-1], place.below(ref.children[0].code, LiteralKind.ARGUMENT)
    return None


def _is_method_of_text(call: Ref) -> bool:
    """Whether the call is a tag's, or that of a method such as `"...".replace()`."""
    template = call.field("arguments")
    while call.method:
        call = call.method[0].bare
    return call.type in ("string", "template_string", "array") or bool(template and template.type != "arguments")


def _in_function(ref: Ref, place: ExpressionAddress) -> Iterator[tuple[Ref, ExpressionAddress]]:
    own = ref.word("name") if ref.type.endswith(("declaration", "definition")) else ""
    place = place.below(own, None)
    place = replace(place, role="", function=place.address)
    for child in ref.children:
        is_result = child == ref.field("body") and child.type != "statement_block"
        yield child, place.below("return", LiteralKind.RETURN, "") if is_result else place


def _in_call(ref: Ref, place: ExpressionAddress) -> Iterator[tuple[Ref, ExpressionAddress]]:
    callee, given = ref.callee, ref.field("arguments")
    if callee is None or callee.code in ("require", "import"):
        return
    yield callee, place
    parts = _dotted(callee)
    if given and given.type == "template_string":
        # A tag such as `sql` or `css` makes something other than text.
        if parts and _TEXT_TAG.search(parts[-1]):
            yield given, place
        return
    called = place.below("".join(parts[-1:]), LiteralKind.ARGUMENT, f"{'.'.join(parts)}()" if parts else "")
    for index, argument in enumerate(ref.arguments):
        is_options = argument.bare.type == "object" or argument.bare.type in FUNCTIONS
        yield argument, called if is_options else called.below(str(index), LiteralKind.ARGUMENT, "")


def _dotted(callee: Ref) -> list[str]:
    """The names in `client.chat.create` or `z.string().describe`."""
    parts: list[str] = []
    ref: Ref | None = callee
    while ref:
        if ref.type in ("identifier", "this", "super"):
            parts.append(ref.code)
        elif ref.type == "member_expression":
            parts.append(ref.word("property"))
        inner = ref.field("object") or ref.callee
        ref = inner.bare if inner else None
    return parts[::-1]


def _in_object(ref: Ref, place: ExpressionAddress) -> Iterator[tuple[Ref, ExpressionAddress]]:
    role = _role(ref)
    shape = LiteralKind.ARGUMENT if place.shape == LiteralKind.ARGUMENT else LiteralKind.ENTRY
    for member in ref.children:
        value, key = member.field("value"), member.key
        if member.type != "pair" or value is None:
            yield member, place
        elif role and key in ("content", "parts"):
            yield value, replace(place, role=role).below(role, LiteralKind.MESSAGE, key)
        elif not (role and key == "role"):
            yield value, replace(place, role=place.role * (key == "text")).below(key.strip("[]"), shape)


def _in_array(ref: Ref, place: ExpressionAddress) -> Iterator[tuple[Ref, ExpressionAddress]]:
    items = ref.children
    if role := _role(ref):
        yield items[1], replace(place, role=role).below(role, LiteralKind.MESSAGE, "")
        return
    shape = LiteralKind.ARGUMENT if place.shape == LiteralKind.ARGUMENT else LiteralKind.ENTRY
    for index, item in enumerate(items):
        yield item, place if _role(item.bare) else place.below(str(index), shape, "")


def _role(ref: Ref) -> str:
    """The role of a message: `{ role, content }`, or a pair such as `["system", text]`."""
    items = ref.children if ref.type in ("object", "array") else []
    if ref.type == "array":
        role = constant(items[0].bare) if len(items) == 2 else None
        return role if role in _ROLES and role and constant(items[1]) not in _ROLES else ""
    value = next((item.field("value") for item in items if item.type == "pair" and item.key == "role"), None)
    is_message = value and any(item.key in ("content", "parts") for item in items)
    return (constant(value.bare) or "") if value and is_message else ""

"""What a name stands for within one file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from .source import FUNCTIONS, Ref

_BLOCKS = frozenset({"program", "statement_block", "switch_case", "switch_default", "for_statement"})
_VARIABLES = frozenset({"lexical_declaration", "variable_declaration"})
_NAMES = frozenset({"identifier", "shorthand_property_identifier_pattern"})


def binding(use: Ref) -> Ref | None:
    """Where a used name is declared or imported."""
    name = use.code
    return next((found for scope in use.ancestors() if (found := names_in_scope(scope).get(name))), None)


@lru_cache(maxsize=4096)
def names_in_scope(scope: Ref) -> dict[str, Ref]:
    """The names that a node declares for what is inside it."""
    if scope.type in _BLOCKS:
        names = [name for statement in scope.children for name in declared_by(statement)]
    elif scope.type in FUNCTIONS or scope.type in ("catch_clause", "for_in_statement"):
        names = [name for field in ("parameters", "parameter", "left") for name in _bound(scope.field(field))]
    else:
        names = []
    return {name.code: name for name in names}


def declared_by(statement: Ref) -> Iterator[Ref]:
    if statement.type == "export_statement":
        statement = statement.field("declaration") or statement
    if statement.type in _VARIABLES:
        for declarator in statement.children:
            yield from _bound(declarator.field("name"))
    elif statement.type == "import_statement":
        for ref in statement.walk(skipping=frozenset({"import_specifier", "import_attribute"})):
            name = ref.field("alias") or ref.field("name") if ref.type == "import_specifier" else ref
            if name and name.type == "identifier":
                yield name
    elif statement.type.endswith(("function_declaration", "class_declaration", "enum_declaration")):
        yield from filter(None, [statement.field("name")])


def _bound(pattern: Ref | None) -> Iterator[Ref]:
    if pattern is None:
        return
    if pattern.type in _NAMES:
        yield pattern
    elif pattern.type in ("formal_parameters", "object_pattern", "array_pattern", "rest_pattern"):
        for child in pattern.children:
            yield from _bound(child)
    else:
        yield from _bound(pattern.field("pattern") or pattern.field("left") or pattern.field("value"))


def imported(use: Ref) -> tuple[str, str] | None:
    """The module and the export that a name, or a member of one, is taken from. A whole module is the export `*`."""
    if use.type == "member_expression":
        holder = use.field("object")
        module, name = (holder and imported(holder.bare)) or ("", "")
        return (module, use.word("property") if name == "*" else f"{name}.{use.word('property')}") if module else None
    found = binding(use) if use.type in ("identifier", "shorthand_property_identifier") else None
    return origin(found) if found else None


def origin(name: Ref) -> tuple[str, str] | None:
    """As `imported`, for a name where it is bound: by `import`, `require()` or `await import()`."""
    parent = name.parent
    for holder in name.ancestors():
        if parent and holder.type == "import_statement":
            exports = {"import_specifier": parent.word("name"), "import_clause": "default"}
            return holder.word("source") or parent.word("source"), exports.get(parent.type, "*")
        if parent and holder.type == "variable_declarator":
            value = (holder.field("value") or holder).bare
            callee, given = value.callee, value.arguments
            if not (callee and callee.code in ("require", "import") and given and given[0].type == "string"):
                return None
            return given[0].code[1:-1], "*" if parent == holder else parent.word("key") or name.code
        if holder.type in FUNCTIONS or holder.type in _BLOCKS:
            break
    return None


def uses(name: Ref) -> Iterator[Ref]:
    """The places in its own file that refer to a bound name."""
    for ref in name.source.named(name.code):
        if ref != name and ref.type in ("identifier", "shorthand_property_identifier") and binding(ref) == name:
            yield ref


def sole_return(function: Ref) -> Ref | None:
    body = function.field("body")
    if body is None or body.type != "statement_block":
        return body
    returns = [ref for ref in body.walk(skipping=FUNCTIONS) if ref.type == "return_statement"]
    return returns[0].children[0] if len(returns) == 1 and returns[0].children else None

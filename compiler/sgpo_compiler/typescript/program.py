"""What an expression stands for, across the files of a snapshot."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from ..project import Project
from . import SUFFIXES
from .bindings import binding, declared_by, names_in_scope, origin, sole_return, uses
from .modules import Modules
from .source import FUNCTIONS, Ref, source_of
from .texts import constant

_MOST_STEPS = 24
_NAMES = ("identifier", "shorthand_property_identifier")
_CLASSES = ("class_declaration", "abstract_class_declaration", "class")


class Program:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.modules = Modules(project)
        self._open: set[Ref] = set()

    def value(self, ref: Ref) -> Ref:
        """The expression that a name or a member stands for, as far as the source tells."""
        return [ref.bare, *self.trail(ref)][-1]

    def result(self, ref: Ref) -> Ref:
        """Like `value`, and also follows functions with one return, and calls of them."""
        for _ in range(_MOST_STEPS):
            ref = self.value(ref)
            function = self.value(ref.callee) if ref.type == "call_expression" and ref.callee else ref
            if function.type not in FUNCTIONS or (returned := sole_return(function)) is None:
                break
            ref = returned
        return ref

    def trail(self, ref: Ref) -> Iterator[Ref]:
        """Each expression on the way to `value`."""
        for _ in range(_MOST_STEPS):
            if (found := self._step(ref.bare)) is None:
                return
            yield (ref := found.bare)

    def text(self, ref: Ref | None) -> str | None:
        return constant(self.value(ref)) if ref else None

    def members(self, ref: Ref) -> dict[str, Ref]:
        """The values in an object, with those that it spreads. In a class, its fields and methods."""
        holder = self.result(ref)
        if holder in self._open or len(self._open) > _MOST_STEPS:
            return {}
        body = holder if holder.type == "object" else holder.field("body")
        found: dict[str, Ref] = {}
        self._open.add(holder)
        for member in body.children if body and holder.type in ("object", "enum_declaration", *_CLASSES) else ():
            if member.type == "spread_element":
                found |= self.members(member.children[0]) if member.children else {}
            elif member.key:
                found[member.key] = member.field("value") or member
        self._open.discard(holder)
        return found

    def elements(self, ref: Ref | None) -> list[Ref]:
        """The elements of an array, with those that it spreads."""
        array = ref and self.result(ref)
        if array is None or array.type != "array" or array in self._open:
            return []
        self._open.add(array)
        found: list[Ref] = []
        for item in array.children:
            found += self.elements(item.children[0]) if item.type == "spread_element" and item.children else [item]
        self._open.discard(array)
        return found

    def passed(self, ref: Ref) -> Ref | None:
        """What a parameter gets, if its function is called in exactly one place outside of tests."""
        name = binding(ref) if ref.type in _NAMES else None
        way = list(takewhile(lambda outer: outer.type not in FUNCTIONS, name.ancestors())) if name else []
        listed = way[-1] if len(way) > 1 and way[-1].type == "formal_parameters" else None
        if not (name and listed and (function := listed.parent)) or any(map(_is_assigned, uses(name))):
            return None
        calls, index = list(self._calls_of(function)), listed.children.index(way[-2])
        given = calls[0].arguments[index : index + 1] if len(calls) == 1 else []
        if not given or way[0] == way[-2]:
            return given[0] if given else None
        is_flat = [outer.type for outer in way].count("object_pattern") == 1
        return self.members(given[0]).get(way[0].word("key") or name.code) if is_flat else None

    def _calls_of(self, function: Ref) -> Iterator[Ref]:
        project, holder = self.project, function.wrapped.parent
        name = function.word("name") or (holder.word("name") if holder else "")
        paths = (path for path in project.paths(*SUFFIXES) if name and name in project.text(path))
        for path in paths:
            if not (project.settings.is_test(path) or project.settings.is_vendored(path)):
                for use in source_of(project, path).named(name):
                    call = use.nearest_call
                    if (
                        call
                        and call.callee
                        and call.callee.holds(use)
                        and self.value(call.callee).span == function.span
                    ):
                        yield call

    def _step(self, ref: Ref) -> Ref | None:
        if ref in self._open or len(self._open) > _MOST_STEPS:
            return None
        self._open.add(ref)
        try:
            if ref.type in _NAMES:
                return self._bound(binding(ref))
            if ref.type == "this":
                return next((outer for outer in ref.ancestors() if outer.type in _CLASSES), None)
            holder = ref.field("object") if ref.type in ("member_expression", "subscript_expression") else None
            name = holder and (ref.word("property") or self.text(ref.field("index")))
            return self._member(holder, name) if holder and name else None
        finally:
            self._open.discard(ref)

    def _member(self, holder: Ref, name: str) -> Ref | None:
        found = self.result(holder)
        if found.type == "program":
            return self._exported(found, name, set())
        if found.type == "new_expression" and found.callee:
            found = self.value(found.callee)
        member = self.members(found).get(name)
        # Code that assigns to a member of this name may mean this one.
        places = (use.parent for source in {holder.source, found.source} for use in source.named(name))
        return None if member is None or any(map(_is_assigned, places)) else member

    def _bound(self, name: Ref | None) -> Ref | None:
        holder = name and name.parent
        if name is None or holder is None:
            return None
        if taken := origin(name):
            module = self._module(name, taken[0])
            return module if module is None or taken[1] == "*" else self._exported(module, taken[1], set())
        if holder.type.endswith("_declaration"):
            return holder
        if holder.type == "variable_declarator":
            fixed = holder.parent and holder.parent.word("kind") == "const"
            return holder.field("value") if fixed or not any(map(_is_assigned, uses(name))) else None
        pattern = holder.parent if holder.type == "pair_pattern" else holder
        declarator = pattern.parent if pattern and pattern.type == "object_pattern" else None
        whole = declarator.field("value") if declarator and declarator.type == "variable_declarator" else None
        return whole and self._member(whole, holder.word("key") or name.code)

    def _module(self, importer: Ref, module: str) -> Ref | None:
        path = self.modules.resolve(importer.source.path, module)
        return source_of(self.project, path).root if path and path.endswith(SUFFIXES) else None

    def _exported(self, module: Ref, name: str, seen: set[Ref]) -> Ref | None:
        if module in seen:
            return None
        seen.add(module)
        if found := exports(module).get(name):
            return self._bound(found) if found in names_in_scope(module).values() else found
        for statement in (child for child in module.children if child.type == "export_statement"):
            other = self._module(statement, statement.word("source")) if statement.word("source") else None
            inside = statement.children[0]
            if other and inside.type == "namespace_export" and inside.children[0].code == name:
                return other
            wanted = _specifiers(statement).get(name) or name * (inside.type == "string")
            if other and wanted and (found := self._exported(other, wanted, seen)):
                return found
        return exports(module).get("*") if name == "default" else None


def exports(module: Ref) -> dict[str, Ref]:
    """What a file itself exports: a name where it is bound, or an expression. `*` is all of `module.exports`."""
    found: dict[str, Ref] = {}
    for statement in module.children:
        if statement.type == "export_statement" and not statement.word("source"):
            names = list(declared_by(statement))
            if any(child.type == "default" for child in statement.node.children):
                found["default"] = names[0] if names else statement.children[-1]
            else:
                own = names_in_scope(module)
                found |= {name.code: name for name in names}
                found |= {alias: own[name] for alias, name in _specifiers(statement).items() if name in own}
        elif statement.type == "expression_statement" and (value := statement.children[0].field("right")):
            holder, _, name = statement.children[0].word("left").removeprefix("module.").partition(".")
            if holder == "exports":
                listed = value.children if value.type == "object" and not name else []
                found |= {name or "*": value} | {item.key: item.field("value") or item for item in listed if item.key}
    return found


def _specifiers(statement: Ref) -> dict[str, str]:
    """For each name in `export { a as b }`, the one that it has at its source."""
    listed = (item for clause in statement.children if clause.type == "export_clause" for item in clause.children)
    return {item.word("alias") or item.word("name"): item.word("name") for item in listed}


def _is_assigned(ref: Ref | None) -> bool:
    parent = ref and ref.parent
    return bool(parent and parent.type.endswith("assignment_expression") and parent.field("left") == ref)

"""Typed contracts: pydantic models, dataclasses and TypedDicts."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Iterator
from dataclasses import dataclass

from ...declaration import Claim, Contract, Field, Part
from ...errors import refusal
from ...project import Span, Splice
from ..analysis import syntax
from ..analysis.program import Program
from ..analysis.ref import Ref
from ..analysis.statements import below
from ..prompts.literals import new_literal
from .dependencies import name_clashes

MODEL = "pydantic.BaseModel"
_TYPED_DICTS = {"typing.TypedDict", "typing_extensions.TypedDict"}
_DATACLASSES = {"dataclasses.dataclass", "pydantic.dataclasses.dataclass"}
_FIELD_MAKERS = {"pydantic.Field", "dataclasses.field"}
_TYPING = {f"typing.{name}" for name in ("Any", "Dict", "List", "Literal", "Optional")}
HARMLESS = frozenset({MODEL, *_TYPED_DICTS, *_DATACLASSES, *_FIELD_MAKERS, *_TYPING})
_RESERVED = {"str", "int", "float", "bool", "list", "dict", "Field", "Config", "model_config", "model_fields"}


@dataclass(frozen=True)
class Record:
    """A class that declares fields, followed by those of its bases that the snapshot defines."""

    program: Program
    classes: tuple[Ref, ...]

    @classmethod
    def find(cls, program: Program, ref: Ref | None, depth: int = 0) -> Record | None:
        """The class that a type expression names, also inside `list[...]`, `... | None` or a schema wrapper."""
        found = program.expression(ref) if depth < 6 else None
        match found.node if found else None:
            case ast.ClassDef() if found:
                classes = [found]
                for current in classes:
                    bases = (program.expression(current.at(base)) for base in _class(current).bases)
                    classes += [b for b in bases if b and isinstance(b.node, ast.ClassDef) and b not in classes]
                record = cls(program, tuple(classes))
                return record if record._origins() & {MODEL, *_TYPED_DICTS, *_DATACLASSES} else None
            case (
                ast.Subscript(slice=inner) | ast.Call(args=[inner, *_]) | ast.BinOp(left=inner, right=ast.Constant())
            ) if found:
                return cls.find(program, found.at(inner), depth + 1)
        return None

    def contract(self, *, filled_by_caller: bool = False) -> Contract:
        fields = tuple(
            Field(ast.unparse(node.target), ast.unparse(node.annotation), ast.unparse(node.value) if node.value else "")
            for owner in reversed(self.classes)
            for node in _fields(owner)
        )
        own = self.classes[0]
        return Contract(fields, own.lines if own.at(_class(own).body[-1]).lines else None, filled_by_caller)

    def claims(self) -> Iterator[Claim]:
        for owner in self.classes:
            yield Claim(Part.DECLARATION, owner.lines or owner.span)
            for statement in _class(owner).body[1 if ast.get_docstring(_class(owner)) else 0 :]:
                lines = owner.at(statement).lines
                if lines and self._is_plain(owner.at(statement)):
                    start = owner.module.line(len(owner.module.text[: lines.start].rstrip()))[1]
                    yield Claim(Part.FIELDS, Span(lines.file, start, lines.end))

    def code(self) -> Iterator[str]:
        """The source of all that the classes hold beyond plain fields."""
        for owner in self.classes:
            node = _class(owner)
            yield from name_clashes(owner)
            heading = [*node.bases, *node.decorator_list, *node.keywords]
            yield from (ast.unparse(part) for part in heading if self.program.origin(owner.at(part)) not in HARMLESS)
            yield from (ast.unparse(part) for part in node.body if not self._is_plain(owner.at(part)))

    def with_field(self, field: Field) -> Splice:
        own, origins = self.classes[0], self._origins()
        module, body = own.module, _class(own).body
        annotation, default = field.type, ""
        calls = (use for use in self.program.references(own) if getattr(use.parent.node, "func", None) is use.node)
        # Code that builds the class itself does not know the field, and a dataclass allows no gap in its defaults.
        has_defaults = origins & _DATACLASSES and any(node.value for owner in self.classes for node in _fields(owner))
        if (has_defaults or any(calls)) and not origins & _TYPED_DICTS:
            annotation, default = annotation.removesuffix(" | None") + " | None", "None"
        fields = _fields(own)
        last = body.index(fields[-1]) if fields else 0 if _is_text(body[0]) else len(body) - 1
        last += bool(fields) and last + 1 < len(body) and _is_text(body[last + 1])
        indent = module.indent(module.start(body[last]))
        makers = (own.at(node.value) for node in fields if isinstance(node.value, ast.Call))
        maker = next((call for call in makers if self.program.callee(call) == "pydantic.Field"), None)
        if maker and isinstance(maker.node, ast.Call) and field.description:
            described = f"description={new_literal(field.description, module, indent)}"
            default = f"{ast.unparse(maker.node.func)}({'default=None, ' if default else ''}{described})"
        line = indent + syntax.annotated(checked_name(field), annotation, default)
        return below(own.at(body[last]), line)

    def _origins(self) -> set[str]:
        heading = (
            owner.at(part) for owner in self.classes for part in (*_class(owner).bases, *_class(owner).decorator_list)
        )
        return {self.program.callee(part) or self.program.origin(part) for part in heading}

    def _is_plain(self, statement: Ref) -> bool:
        """Whether a statement of the class runs no code of its own."""
        node = statement.node
        if not isinstance(node, ast.AnnAssign) or not isinstance(node.target, ast.Name):
            return _is_text(node)
        value = node.value
        if isinstance(value, ast.Call) and self.program.callee(statement.at(value)) in _FIELD_MAKERS:
            values: list[ast.expr | None] = [*value.args, *(passed.value for passed in value.keywords)]
        else:
            values = [value]
        constant = all(
            part is None or ast.unparse(part) in ("list", "dict", "[]") or isinstance(part, ast.Constant)
            for part in values
        )
        return constant and node.target.id not in _RESERVED and _is_plain_type(node.annotation)


def checked_name(field: Field) -> str:
    if not field.name.isidentifier() or keyword.iskeyword(field.name) or field.name in _RESERVED:
        raise refusal("name-taken", f"A Python class cannot have a field named {field.name}. Choose another name.")
    return field.name


def _is_plain_type(node: ast.expr) -> bool:
    """A quoted annotation is not plain: pydantic evaluates it."""
    match node:
        case ast.Name() | ast.Attribute(value=ast.Name()) | ast.Constant(value=None):
            return True
        case ast.Subscript(value=ast.Name(id="Literal"), slice=choices):
            return all(isinstance(choice, ast.Constant) for choice in getattr(choices, "elts", [choices]))
        case ast.Subscript(value=left, slice=right) | ast.BinOp(left=left, op=ast.BitOr(), right=right):
            return _is_plain_type(left) and _is_plain_type(right)
        case ast.Tuple(elts=parts):
            return all(map(_is_plain_type, parts))
    return False


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _class(ref: Ref) -> ast.ClassDef:
    assert isinstance(ref.node, ast.ClassDef)
    return ref.node


def _fields(owner: Ref) -> list[ast.AnnAssign]:
    declared = (node for node in _class(owner).body if isinstance(node, ast.AnnAssign))
    return [
        node
        for node in declared
        if not ast.unparse(node.target).startswith(("_", "model_config"))
        and "ClassVar" not in ast.unparse(node.annotation)
    ]

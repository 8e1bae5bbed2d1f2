"""Following a string to where it is used, to find what is applied to it and which engine fills it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...formats.engines import Engines
from ...formats.templates import templated
from ...instruction import Piece
from ...settings import TemplateSyntax
from ..analysis.program import Program
from ..analysis.ref import Ref
from ..analysis.sources import stem
from .follow import STRIPS
from .strings import Slots
from .wrappers import dedented, interpolated

_DEDENTS = ("dedent", "cleandoc")
_FORMATS: dict[str, TemplateSyntax] = {"jinja2": "jinja", "mustache": "mustache"}
_RENDERERS: dict[str, TemplateSyntax] = {
    r"string\.Template": "dollar",
    r"(?:jinja2|liquid).*\.Template|.*\.from_string|.*render_template_string|.*RichPromptTemplate": "jinja",
    r"(?:chevron|pystache)\.render": "mustache",
    r".*PromptTemplate(?:\.from_template|\.from_messages)?": "format",
}
_FILLED = r"\b{0}\b[\w.() ]{{0,12}}(?:\.format|%)|(?:[Tt]emplate|from_string|render|[\"'],)\s*[(=]?\s*[\w.]*\b{0}\b"


def trimmed(piece: Piece, ref: Ref) -> tuple[Piece, Ref]:
    """The piece without its margin and outer whitespace, which stay in the source, and the expression that gives it."""
    while outer := _trimming(ref):
        name = ast.unparse(getattr(outer.node, "func", outer.node)).rpartition(".")[2]
        piece, ref = dedented(piece, skip_first=name == "cleandoc") if name in _DEDENTS else piece, outer
    return piece.stripped(), ref


def _trimming(ref: Ref) -> Ref | None:
    match ref.parent.node:
        case ast.Attribute(attr=name) if name in STRIPS and isinstance(ref.parent.parent.node, ast.Call):
            return ref.parent.parent
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[ref.node]) if name in _DEDENTS:
            return ref.parent
    return None


def templated_by_use(program: Program, piece: Piece, ref: Ref) -> Piece:
    """The piece as the engine that fills it reads it.

    If no use shows an engine, it is guessed from the text and the rest of the code.
    """
    for use in _uses(program, ref):
        match use.parent.node:
            case ast.BinOp(left=use.node, op=ast.Mod(), right=right):
                slots = Slots()
                labels = [slots.name(f"{{{ast.unparse(node)}}}") for node in getattr(right, "elts", [right])]
                return interpolated(piece, labels) or piece.through(piece.text, _percent_escaped)
        if syntax := _engine(program, use):
            return templated(piece, syntax)
    detect = program.project.shared(Engines).detect
    if not piece.slots:
        return templated(piece, "auto", detect)
    # An f-string may itself yield a template.
    rest = re.sub("|".join(re.escape(f"{{{name}}}") for name in piece.slots), "", piece.text)
    return templated(piece, "format") if detect(rest) == "format" else piece


def _percent_escaped(text: str) -> str:
    return re.sub(r"%%|%(?:\(\w+\))?[-#0+]*\d*(?:\.\d+)?[sdrif]|(%)", lambda found: found[0] + (found[1] or ""), text)


def _uses(program: Program, ref: Ref, depth: int = 0) -> Iterator[Ref]:
    """The expression, and all others whose value is its text or holds it."""
    yield ref
    parent = ref.parent
    if depth > 8:
        return
    match parent.node:
        case ast.IfExp() | ast.BoolOp() | ast.BinOp(op=ast.Add()) | ast.List():
            yield from _uses(program, parent, depth + 1)
        case ast.Tuple(elts=[ast.Constant(), ref.node]):
            yield from _uses(program, parent, depth + 1)
        case (
            ast.Assign(targets=[ast.Name() as target])
            | ast.AnnAssign(target=ast.Name() as target)
            | ast.AugAssign(target=ast.Name() as target)
        ):
            for use in _readers(program, ref.at(target), target.id):
                yield from _uses(program, use, depth + 3)
        case _ if outer := _trimming(ref):
            yield from _uses(program, outer, depth + 1)


def _readers(program: Program, target: Ref, name: str) -> Iterator[Ref]:
    module, sources = target.module, program.sources
    yield from (target.at(use) for use in module.uses.get(name, ()) if target.node in module.bindings(name, use))
    scope = module.scope(target.node)
    if isinstance(scope, ast.ClassDef):
        yield from (target.at(use) for use in module.attributes.get(name, ()) if scope in module.ancestors(use))
    elif scope is module.tree:
        paths = sources.importing({name, stem(target.path)}, holding=[name], matching=_FILLED.format(name))
        for root in filter(None, map(sources.module, filter(program.project.settings.searches, paths))):
            for use in map(root.at, (*root.module.uses.get(name, ()), *root.module.attributes.get(name, ()))):
                if getattr(program.definition(use), "place", None) == target.place:
                    yield use


def _engine(program: Program, use: Ref) -> TemplateSyntax | None:
    parent = use.parent
    if isinstance(parent.node, ast.Attribute):
        return "format" if parent.node.attr in ("format", "format_map") else None
    call = parent.parent if isinstance(parent.node, ast.keyword) else parent
    given = call.argument("template", 0) or call.argument("messages") or call.argument("source")
    if given is None or given.node is not use.node or not isinstance(call.node, ast.Call):
        return None
    callee = program.callee(call) or ast.unparse(call.node.func)
    syntax = next((syntax for pattern, syntax in _RENDERERS.items() if re.fullmatch(pattern, callee)), None)
    stated = call.argument("template_format")
    return _FORMATS.get(getattr(stated.node, "value", ""), syntax) if stated and syntax else syntax

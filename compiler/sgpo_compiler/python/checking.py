"""What the checker needs to know about a changed Python file."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterator

from ..declaration import Import, Layout
from ..project import Project, Span
from .analysis.headers import code_statements, header_spans, is_future
from .analysis.imports import exports, uses_of
from .analysis.module import FUNCTIONS, STRING, bound_name
from .analysis.program import Program
from .analysis.ref import Ref
from .analysis.sources import stem

_TRIVIA = re.compile(rf"{STRING}|(?P<comment>#[^\n]*\n)|(?P<blank>^[ \t]*\r?\n)", re.S | re.M)
_IMPLICIT = {"__file__", "__path__", "__builtins__", "__class__", "__annotations__"}


def layout(root: Ref, harmless: Callable[[Ref], bool]) -> Layout:
    module, path = root.module, root.path
    trivia = [
        (m.lastgroup, Span(path, *m.span())) for m in _TRIVIA.finditer(module.text + module.padding) if m.lastgroup
    ]
    # "import *" binds names that nobody can list, so such a statement is ordinary code.
    aliases = [root.at(alias) for alias in module.aliases if alias.name != "*"]
    listed = exports(root)
    statements = [*(alias.parent for alias in aliases), *([listed.parent] if listed else [])]
    scopes = (ast.Module, *FUNCTIONS, ast.With, ast.AsyncWith, ast.If, ast.Try)
    blocks = (
        root.at(node)
        for node, outer in module.parent.items()
        if isinstance(node, ast.stmt) and isinstance(outer, scopes)
    )
    imports = [statement.lines or statement.span for statement in statements]
    frame = (span for span in header_spans(root) if not any(other.holds(span) for other in imports))
    return Layout(
        comments=tuple(span for kind, span in trivia if kind == "comment"),
        glue=(*(span for kind, span in trivia if kind == "blank"), *imports),
        imports=tuple(_import(alias, harmless) for alias in aliases),
        blocks=tuple(dict.fromkeys([*filter(None, (block.lines for block in blocks)), *frame])),
        padding=module.padding,
    )


def _import(alias: Ref, harmless: Callable[[Ref], bool]) -> Import:
    # A future import acts on every statement, so it may come and go only where all of them are agents'.
    future = is_future(alias.parent.node)
    uses = code_statements(alias.at(alias.module.tree)) if future else uses_of(alias)
    starts = tuple(use.span.start for use in uses)
    return Import(bound_name(alias.node) or "", _origin(alias), starts, future or harmless(alias))


def _origin(alias: Ref) -> str:
    statement, scope = alias.parent.node, getattr(alias.module.scope(alias.node), "name", "")
    package = "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
    return f"{scope}:{package}:{getattr(alias.node, 'name', '')}"


def strings_in(project: Project, span: Span) -> list[str]:
    """The values of the string literals in a stretch of code."""
    root = project.shared(Program).sources.module(span.file) if span.file.endswith(".py") else None
    nodes = (node for node in root.module.parent if isinstance(node, ast.Constant)) if root else ()
    return [node.value for node in nodes if root and isinstance(node.value, str) and span.holds(root.at(node).span)]


def syntax_error(program: Program, path: str) -> str | None:
    if error := program.sources.error(path):
        return error
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Some errors, a repeated keyword for one, show only when the tree is compiled. Nothing is run.
            compile(program.project.text(path).removeprefix("\ufeff"), path, "exec", dont_inherit=True)
    except SyntaxError as found:
        return f"line {found.lineno}: {found.msg}."
    return None


def broken_names(program: Program, paths: Collection[str]) -> Iterator[str]:
    sources = program.sources
    changed = [path for path in paths if path.endswith(".py")]
    importers = sources.importing(map(stem, changed)) if changed else []
    for root in filter(None, map(sources.module, dict.fromkeys([*changed, *importers]))):
        module = root.module
        for alias in map(root.at, module.aliases):
            # Whether an absolute import is installed cannot be known. The caller looks only at what is new.
            unknown = isinstance(program.definition(alias), str) and sources.imported_from(alias) is None
            name = getattr(alias.node, "name", "")
            dotted = getattr(alias.parent.node, "module", None) or name
            vanished = unknown and any(
                stem(path) == dotted.rpartition(".")[2] and not program.project.has(path) for path in changed
            )
            if vanished or program.is_broken(alias):
                yield f"{root.path} imports {name}, which is not there."
        if root.path not in changed or module.members(root.node, "*"):
            continue
        for name, uses in module.uses.items():
            if name not in _IMPLICIT and any(
                not module.earlier(name, use) and program.definition(root.at(use)) is None for use in uses
            ):
                yield f"{root.path} uses {name} where it is not defined."

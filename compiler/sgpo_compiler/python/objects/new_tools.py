"""A new function tool: writing it above the list that will hold it, and vetting one that someone else wrote."""

from __future__ import annotations

import ast
import builtins

from ...errors import refusal
from ...project import Span, Splice
from ..agents.dependencies import name_clashes
from ..analysis.functions import Function, ProposedFunction, function_span, indented
from ..analysis.imports import import_statements, spell_installed
from ..analysis.module import DEFINITIONS
from ..analysis.ref import Ref
from ..analysis.statements import above
from .tools import ToolDefinition, ToolIndex


def _top(at: Ref) -> Ref:
    return at.at([at.node, *at.module.ancestors(at.node)][-2])


def can_define_above(at: Ref) -> bool:
    return _top(at).lines is not None


def define_tool(tools: ToolIndex, at: Ref, source: str) -> tuple[str, list[Splice]]:
    """The function's name, and the splices that define it."""
    written, module, top, style = ProposedFunction.read(source), at.module, _top(at), tools.style
    name, function = written.node.name, written.function
    if name in module.names or hasattr(builtins, name):
        raise refusal("name-taken", f"{name} already means something in {at.path}. Choose another name.")
    # The compiler writes the decorator, so one of the framework's is dropped, with its import.
    makers = {dotted.rpartition(".")[2] for dotted in style.makers}
    for decorator in written.node.decorator_list:
        if ast.unparse(getattr(decorator, "func", decorator)).rpartition(".")[2] not in makers:
            raise refusal("operation", f"A new tool takes no decorator. Drop @{ast.unparse(decorator)}.")
    code = function.module.text[function.span.start : function_span(function).end]
    used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    imports = {line: line.split()[-1].partition(".")[0] for line in written.new_imports(module)}
    if taken := min(used & module.names & set(imports.values()), default=None):
        raise refusal("name-taken", f"{taken} already means something in {at.path}. Import it inside the function.")
    splices = import_statements(top, [line for line, bound in imports.items() if bound in used])
    if style.decorator:
        spelled = spell_installed(tools.program, style.decorator, top, style.decorator_aliases)
        code, splices = f"@{spelled.text}\n{code}", [*splices, *spelled.splices()]
    place, _ = above(top, [""])
    before = module.text[: place.start]
    blank = before[len(before.rstrip()) :].count("\n") - 1 if before.lstrip("\ufeff").strip() else 2
    wide = 2 if any(isinstance(node, DEFINITIONS) for node in module.tree.body) or blank != 1 else 1
    text = "\n" * max(0, wide - blank) + indented(code, "", module, written.level) + "\n" * (1 + wide)
    return name, [*splices, (place, text.replace("\n", module.newline))]


def checked_function(tools: ToolIndex, found: ToolDefinition) -> Ref:
    """The function of a new tool.

    Raises EditRefused if it could run code by itself or takes a used name.
    """
    function, name = found.function, found.tool.name
    if function is None or found.binding is None or function.node is not found.binding.node:
        raise refusal("operation", f"The new tool {name} must be a function, and be listed by its name.")
    assert isinstance(function.node, Function)
    if any(node is not getattr(found.maker, "node", None) for node in function.node.decorator_list):
        raise refusal("operation", f"The new tool {name} may have no decorator but the framework's.")
    if tools.style.decorator and found.maker is None:
        raise refusal("operation", f"The new tool {name} needs the decorator {tools.style.decorator}.")
    if next(name_clashes(function), None):
        raise refusal("name-taken", f"{name} already means something in {function.path}. Choose another name.")
    return function


def function_lines(function: Ref) -> Span:
    span = function_span(function)
    return Span(span.file, span.start, min(function.module.line(span.end)[1], len(function.module.text)))

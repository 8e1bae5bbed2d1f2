"""The tool through which one agent delegates to another: recognizing it, and writing it."""

from __future__ import annotations

import ast
import re

from ...python.agents.dependencies import name_clashes
from ...python.analysis.program import Program
from ...python.analysis.ref import Ref
from ...python.prompts.literals import new_literal

RUN_CONTEXT = "pydantic_ai.RunContext"
_PLAIN = re.compile(
    r"\w+(\.\w+)?\.tool(_plain)?\n(ctx: \w+\[[\w.]+\], )?request: str\nstr\n"
    r"result = await <agent>\.run\(request(, deps=ctx\.deps, usage=ctx\.usage)?\)\n"
    r"return str\(result\.(output|data)\)"
)
_INCIDENTAL = re.compile(r"print|str|(\w+\.)?(logger|logging|log|logfire)\.(debug|info|warning|error|exception)")


def only_delegates(program: Program, function: Ref) -> bool:
    """Whether a tool does nothing but run an agent, so that it can be removed or redirected as a route."""
    node = function.node
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    parts = [part for statement in node.body for part in ast.walk(statement)]
    calls = [p for p in parts if isinstance(p, ast.Call) and not _INCIDENTAL.fullmatch(ast.unparse(p.func))]
    members = [part for part in parts if isinstance(part, ast.Attribute | ast.Subscript)]
    stores = any(not isinstance(member.ctx, ast.Load) for member in members)
    typed = any(getattr(member.value, "attr", "") in ("output", "data") for member in members)
    alone = len(node.decorator_list) == 1 and function.lines and len(function.module.block(node)) > 1
    return len(calls) == 1 and not stores and not typed and bool(alone) and not any(program.references(function))


def detail(function: Ref, agent: Ref) -> str:
    """The tool's code, or "" if it is the plain delegation that an edit may write."""
    node = function.node
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    body = node.body[ast.get_docstring(node) is not None :]
    parts = [*node.decorator_list, node.args, *filter(None, [node.returns]), *body]
    code = "\n".join(map(ast.unparse, parts)).replace(f"{ast.unparse(agent.node)}.run", "<agent>.run")
    return "" if _PLAIN.fullmatch(code) and not any(name_clashes(function)) else code


def tool_source(at: Ref, name: str, purpose: str, ends: tuple[str, str], context: str | None, output: str) -> str:
    """The source of a tool by which the first of `ends` runs the second.

    Given the type of a `context`, it passes dependencies on.
    """
    module = at.module
    indent = module.indent(at.extent.start)
    parameter, passed = (f"ctx: {context}, ", ", deps=ctx.deps, usage=ctx.usage") if context else ("", "")
    lines = [
        f"@{ends[0]}.{'tool' if context else 'tool_plain'}",
        f"async def {name}({parameter}request: str) -> str:",
        module.step + new_literal(purpose, module, indent, '"""'),
        f"{module.step}result = await {ends[1]}.run(request{passed})",
        f"{module.step}return str(result.{output})",
    ]
    return module.newline.join(indent + line for line in lines)

"""The questions behind edits of tools, skills, memory files, hooks and settings."""

from __future__ import annotations

import ast
import json
import re
import textwrap
from typing import Any

from sgpo.model.forms import one_of
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.malfunctions import known_tools
from sgpo.search.propose.heuristic.questions.asking import Ask, Words
from sgpo.search.propose.heuristic.signs import failure_text, keywords
from sgpo_compiler import Request, passages

_PASSAGES = 30
_FENCED = re.compile(r"\A[^`\n]*\n*```\w*\n(.*?)\n?```[^`]*\Z", re.DOTALL)


def tool_doc(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    return {"content": ask("tool_doc", {"description": Words}, tool=evidence.graph.object(request.targets[0]))}


def add_tool(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    agent, known = evidence.graph.agent(request.targets[0]), known_tools(evidence.graph)
    wanted = (f.subject for f in ask.findings if "resources" in f.coordinates and f.subject not in known)
    name = next((name for name in wanted if name.isidentifier()), None)
    reply = ask("add_tool", {"description": Words, "source": Words}, agent=agent, name=name)
    return {"content": {"source": _with_docstring(_code(reply["source"]), reply["description"])}}


def skill(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    """Ask for one passage of a skill to replace or add.

    Retyping a long file would cost tokens, and lose parts of it.
    """
    item = evidence.graph.object(request.targets[0])
    topic = keywords(" ".join([*(f.text for f in ask.findings), *map(failure_text, ask.failures)]))
    every = passages(item.text)
    telling = set(sorted(every, key=lambda unit: -len(topic & keywords(unit)))[:_PASSAGES])
    units = [unit for unit in every if unit in telling]
    fields = {"number": one_of(range(len(units) + 1)), "text": Words}
    reply = ask("skill", fields | ({"description": str} if item.kind == "skill" else {}), item=item, passages=units)
    if reply["number"]:
        body = item.text.replace(units[reply["number"] - 1], reply["text"], 1)
    else:
        body = f"{item.text.rstrip()}\n\n{reply['text']}\n".lstrip()
    description = " ".join(reply.get("description", "").split())
    return {"content": {"body": body} | ({"description": description} if description else {})}


def hook(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    reply = ask("hook", {"source": str}, hook=evidence.graph.object(request.targets[0]))
    return {"content": {"source": _code(reply["source"])}}


def setting(ask: Ask, request: Request, evidence: Evidence) -> dict[str, Any]:
    item = evidence.graph.object(request.targets[0])
    old = json.loads(item.text)
    others = [not old] if isinstance(old, bool) else [choice for choice in item.choices if choice != old]
    if len(others) == 1:
        return {"content": {"value": others[0]}}
    return {"content": ask("setting", {"value": one_of(others) if others else type(old)}, setting=item)}


def has_scalar_value(request: Request, evidence: Evidence) -> bool:
    """Whether a setting's value fits a flat schema."""
    return isinstance(json.loads(evidence.graph.object(request.targets[0]).text), str | int | float)


def _code(text: str) -> str:
    fenced = _FENCED.match(text)
    return textwrap.dedent(fenced[1] if fenced else text).strip() + "\n"


def _with_docstring(source: str, description: str) -> str:
    """Add the docstring if the model forgot it. What does not parse is left for the compiler to refuse."""
    try:
        function = ast.parse(source).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return source
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) or ast.get_docstring(function):
        return source
    function.body.insert(0, ast.Expr(ast.Constant(description)))
    before = source.split("\n")[: min(node.lineno for node in (function, *function.decorator_list)) - 1]
    return "\n".join([*before, ast.unparse(function), ""])

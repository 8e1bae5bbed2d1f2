"""The runner for an application that a plain Python function starts."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from sgpo.errors import InputError
from sgpo.onboarding.callers import RUNNER, Definition, Function
from sgpo.onboarding.entry import EntryPoint, entry_in, runs_on_import
from sgpo.onboarding.templates import render
from sgpo.text import listed
from sgpo_compiler import Files

_CONVERSATIONS = ("messages", "history", "conversation", "chat_history")


def function_entry(files: Files, function: Function) -> EntryPoint:
    top, _, method = function.name.partition(".")
    expression = f"{top}(){'.' + method}" if method and not function.is_static else function.name
    entry = entry_in(files, function.file, function.tree, (top, expression))
    if entry is None:
        raise InputError(f"Python cannot import {function.file} by its name. Rename it, or start it with --command.")
    return replace(entry, is_script=entry.is_script or runs_on_import(function.tree, {method or top}))


def function_runner(function: Function, entry: EntryPoint) -> tuple[str, list[str]]:
    """Its source, and what the user must add to it."""
    definition, parameters, to_do = function.definition, function.parameters, []
    assert definition is not None
    chat = len(parameters) == 1 and parameters[0] in _CONVERSATIONS
    arguments = "messages" if chat else 'task["input"]' if parameters else ""
    if len(parameters) > 1:
        arguments = '**task["input"]'
        to_do.append(f"Make each task's input an object with {listed(parameters)}, or supply those in {RUNNER}.")
    elif parameters and not (definition.args.args or definition.args.posonlyargs)[bool(function.owner) :]:
        arguments = f"{parameters[0]}={arguments}"
    missing = ""
    if function.needs_instance:
        missing = f"give {entry.name}() its arguments"
    elif not function.parameters or function.is_shell:
        missing = f"get the task's input to {function.name}, in the form that it takes"
    if missing:
        to_do.append(f"In {RUNNER}, {missing}.")
    source = render(
        "function.py",
        entry=entry,
        chat=chat,
        arguments=arguments,
        missing=missing,
        is_async=isinstance(definition, ast.AsyncFunctionDef),
        streams=any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_nodes(definition)),
    )
    return source, to_do


def _own_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, Definition | ast.Lambda):
            yield node
            yield from _own_nodes(node)

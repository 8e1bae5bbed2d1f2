"""The one kind of node that sgpo writes: it gives a model an instruction and the conversation, and adds the reply."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from ...python.analysis.module import parse_quietly
from ...python.analysis.program import Program
from ...python.analysis.ref import Ref
from ...python.prompts.literals import new_literal
from .bodies import is_chat_model
from .graphs import GraphNode
from .state import messages_of

_LOCALS = ("state", "instruction", "messages")


@dataclass(frozen=True)
class ChatNode:
    beside: Ref
    """The function of a node that uses the same model. Whatever that can name, a function right above it can."""
    model: str
    messages: str

    def source(self, name: str, instruction: str) -> str:
        module = self.beside.module
        assert isinstance(self.beside.node, ast.FunctionDef | ast.AsyncFunctionDef)
        indent, body = (module.indent(module.start(node)) for node in (self.beside.node, self.beside.node.body[0]))
        heading, *lines = self.lines(name, new_literal(instruction, module, body))
        return module.newline.join([indent + heading, *(body + line for line in lines)])

    def lines(self, name: str, literal: str) -> list[str]:
        return [
            f"def {name}(state):",
            f"instruction = {literal}",
            f'messages = [{{"role": "system", "content": instruction}}, *{self.messages}]',
            f'return {{"messages": [{self.model}.invoke(messages)]}}',
        ]


def chat_node_like(program: Program, node: GraphNode) -> ChatNode | None:
    """A node that uses the model of `node`, without any tools that `node` binds to it."""
    function, messages = node.body.function, messages_of(program, node.graph)
    if not function or not messages or not isinstance(function.node, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    module, scope = function.module, function.parent.node
    visible = function.path == node.call.path and scope in (module.tree, module.scope(node.call.node))
    models = {call.place for call in node.body.calls if is_chat_model(program, call)}
    if not visible or len(models) != 1 or not function.lines or not function.at(function.node.body[0]).lines:
        return None
    for ref in node.body.reach:
        if isinstance(ref.node, ast.Name) and ref.path == function.path and ref.node.id not in _LOCALS:
            bindings, found = module.bindings(ref.node.id, function.node), program.result(ref)
            if found and found.place in models and bindings == module.bindings(ref.node.id, ref.node):
                return ChatNode(function, ref.node.id, messages)
    return None


def is_chat_node(program: Program, node: GraphNode) -> bool:
    """Whether a node's function is just what `ChatNode.source` would write."""
    like = chat_node_like(program, node)
    match like.beside.node if like else None:
        case ast.FunctionDef(name=name, body=[ast.Assign(value=ast.Constant(value=str(text))), *_]) as written if like:
            expected = parse_quietly("\n ".join(like.lines(name, repr(text))))
            return ast.unparse(expected) == ast.unparse(written)
    return False

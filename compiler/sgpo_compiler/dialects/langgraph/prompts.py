"""The prompts that a node's code gives a model, followed to where they live."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from ...declaration import Claim
from ...errors import refusal
from ...instruction import LITERAL_BRACE, Instruction, Piece
from ...project import Span
from ...prose import NAME
from ...python.analysis.program import assigned_value, dict_entries
from ...python.analysis.ref import Ref
from ...python.prompts.follow import Follower, NotFollowed
from ...python.prompts.wrappers import formatted
from .bodies import NodeBody, called_name, receiver

PREBUILT = frozenset(
    {
        "langchain.agents.create_agent",
        "langchain.agents.factory.create_agent",
        "langgraph.prebuilt.create_react_agent",
        "langgraph.prebuilt.chat_agent_executor.create_react_agent",
    }
)
PROMPT_KEYS = ("prompt", "system_prompt", "state_modifier", "messages_modifier")
_RUNS = re.compile(r"a?(?:invoke|stream|batch|predict)|generate_content\w*|chat|a?completion")
_CLIENT_RUNS = re.compile(r"(?:completions|messages|responses)\.(?:create|parse)\Z")
_NO_MODEL = re.compile(r"tool|search(?!er)|retriev|graph|loader|tavily|store", re.I)
_SYSTEM_KEYWORD = re.compile(r"system(?:_prompt|_message|_instruction)?|instructions")


class Rank(IntEnum):
    """The lower, the likelier a text is to be the node's instruction."""

    FILLED_IN = 0
    SYSTEM = 1
    TEMPLATE = 2
    USER = 3
    HANDED_ON = 4


_ROLES = {"system": Rank.SYSTEM, "developer": Rank.SYSTEM, "human": Rank.USER, "user": Rank.USER}
_MESSAGES = {"SystemMessage": Rank.SYSTEM, "HumanMessage": Rank.USER}


@dataclass(frozen=True)
class PromptSource:
    """An expression that may be a node's prompt."""

    rank: Rank
    text: Ref
    carrier: Ref
    """The message, template or call that holds the text."""
    template: Ref | None = None
    """The call that makes a LangChain template of it."""


@dataclass(frozen=True)
class Prompt:
    """A `PromptSource` that was followed to its text."""

    candidate: PromptSource
    instruction: Instruction
    claims: tuple[Claim, ...]

    @property
    def spans(self) -> set[Span]:
        return {piece.span for piece in self.instruction.prose}


class PromptFollower(Follower):
    """Also follows a message to its content, and a setting of the run to its default."""

    def follow(self, ref: Ref) -> list[Piece]:
        if content := _system_text(ref):
            return self.follow(content)
        for alternative in self._alternatives(ref):
            claimed = len(self.claims)
            try:
                return super().follow(alternative)
            except NotFollowed:
                del self.claims[claimed:]
        return super().follow(self._default(ref) or ref)

    def _default(self, ref: Ref) -> Ref | None:
        """For `Configuration.from_runnable_config(config).prompt` and `runtime.context.prompt`."""
        if not isinstance(ref.node, ast.Attribute) or isinstance(self.program.definition(ref), Ref):
            return None
        classes = list(filter(None, [self._class_of(ref.at(ref.node.value))]))
        for owner in classes:
            if members := owner.module.members(owner.node, ref.node.attr):
                value = assigned_value(owner.at(members[-1]))
                return value.argument("default", 0) if value and called_name(value) in ("field", "Field") else value
            bases = (self.program.expression(owner.at(base)) for base in getattr(owner.node, "bases", ()))
            classes += [base for base in bases if base and base not in classes]
        return None

    def _class_of(self, settings: Ref) -> Ref | None:
        made = self.program.expression(settings)
        if made and isinstance(made.node, ast.Call):
            return self.program.expression(receiver(made) or made.at(made.node.func))
        if isinstance(settings.node, ast.Attribute) and settings.node.attr == "context":
            runtime = self.program.definition(settings.at(settings.node.value))
            annotation = getattr(runtime.node, "annotation", None) if isinstance(runtime, Ref) else None
            return (
                self.program.expression(settings.at(annotation.slice))
                if isinstance(annotation, ast.Subscript)
                else None
            )
        return None

    def _alternatives(self, ref: Ref) -> list[Ref]:
        """The texts that branches of a function give a variable. What later branches add to it is left out."""
        if not isinstance(ref.node, ast.Name) or ref.module.binding(ref.node.id, ref.node) is not None:
            return []
        module = ref.module
        bindings = module.earlier(ref.node.id, ref.node)
        assigned = [node for node in bindings if isinstance(module.parent[node], ast.Assign | ast.AnnAssign)]
        if any(module.scope(node) is module.tree for node in bindings):
            return []
        last = max((i for i, node in enumerate(assigned) if module.certain(node, ref.node)), default=0)
        return list(filter(None, (assigned_value(ref.at(node)) for node in assigned[last:])))


def _system_text(ref: Ref) -> Ref | None:
    """The content of a system message, or of the one that opens a list of messages."""
    match ref.node:
        case ast.List(elts=[first, *_]) | ast.BinOp(left=ast.List() as first):
            return _system_text(ref.at(first))
        case ast.Dict() if getattr(getattr(dict_entries(ref).get("role"), "node", None), "value", "") == "system":
            return dict_entries(ref).get("content")
    return ref.argument("content", 0) if called_name(ref) == "SystemMessage" else None


def prompts_of(body: NodeBody) -> tuple[list[Prompt], str]:
    """The prompts that can be edited, the likeliest instruction first, and why there is none if there is none."""
    found, reasons = [], []
    for candidate in sorted(_candidates(body), key=lambda candidate: candidate.rank):
        follower = PromptFollower(body.program)
        try:
            pieces = follower.instruction(candidate.text)
            pieces = [_templated(piece, candidate.template) for piece in pieces] if candidate.template else pieces
        except NotFollowed as error:
            # A user's message that is no literal is the node's input, not a prompt that was missed.
            reasons += [str(error)] if candidate.rank < Rank.USER else []
            continue
        prompt = Prompt(candidate, Instruction(tuple(pieces)), tuple(follower.claims))
        once = len(prompt.spans) == len(prompt.instruction.prose)
        if once and re.sub(rf"\{{{NAME}\}}", "", prompt.instruction.text).strip():
            found.append(prompt)
    return found, next(iter(reasons), "It has no instruction: sgpo finds no prompt that its code gives a model.")


def _templated(piece: Piece, template: Ref) -> Piece:
    """The piece as LangChain reads it. In an f-string, Python's fields and the template's show alike."""
    style = template.argument("template_format")
    if style and style.source[1:-1] != "f-string":
        raise NotFollowed(f"Its instruction is a {style.source} template ({template.where}). Use the default format.")
    wrapped = formatted(replace(piece, slots={})) if piece.write else piece
    if wrapped is None:
        raise NotFollowed(f"Its instruction has braces that are no valid template ({template.where}). Double them.")

    def checked(text: str) -> str:
        if clash := next((name for name in piece.slots if f"{LITERAL_BRACE}{name}}}" in text), None):
            raise refusal("placeholder", f"An example in this template cannot hold {{{clash}}}. Reword it.")
        return text

    return replace(wrapped.through(wrapped.text, checked), slots={**wrapped.slots, **piece.slots})


def _candidates(body: NodeBody) -> Iterator[PromptSource]:
    runs = [call for call in body.calls if _runs_model(call)]
    templates = [call for call in body.calls if _template_class(body, call)]
    for ref in body.reach:
        for candidate in _held_by(body, ref, templates):
            if _is_returned_state(ref):
                yield from [replace(candidate, rank=Rank.HANDED_ON)] if candidate.rank == Rank.SYSTEM else []
            elif candidate.rank < Rank.USER or runs or candidate.template:
                yield candidate
    for call in runs:
        given = call.argument("input", 0) or call.argument("contents") or call.argument("prompt")
        # Messages have been looked at one by one, with the templates that they are part of.
        listed = body.program.expression(given)
        yield from [PromptSource(Rank.USER, given, call)] if given and not (listed and _system_text(listed)) else []


def _held_by(body: NodeBody, ref: Ref, templates: list[Ref]) -> Iterator[PromptSource]:
    match ref.node:
        case ast.Tuple(elts=[ast.Constant(value=str(role)), text]) if role in _ROLES:
            yield PromptSource(_ROLES[role], ref.at(text), ref, _template_around(ref, templates))
        case ast.Dict():
            keyed = dict_entries(ref)
            role = str(getattr(keyed["role"].node, "value", "")) if "role" in keyed else ""
            if role in _ROLES and "content" in keyed:
                yield PromptSource(_ROLES[role], keyed["content"], ref, _template_around(ref, templates))
        case ast.Call(keywords=keywords):
            name, made = called_name(ref), _template_class(body, ref)
            if name in _MESSAGES and (content := ref.argument("content", 0)):
                yield PromptSource(_MESSAGES[name], content, ref)
            elif made and name in (made, "from_template") and (template := ref.argument("template", 0)):
                rank = _MESSAGES.get(made.removesuffix("PromptTemplate"), Rank.TEMPLATE)
                yield from [] if isinstance(template.node, ast.List) else [PromptSource(rank, template, ref, ref)]
            elif any(k.arg in PROMPT_KEYS for k in keywords) and body.program.callee(ref) in PREBUILT:
                yield from (PromptSource(Rank.SYSTEM, p, ref) for p in map(ref.argument, PROMPT_KEYS) if p)
            elif name in ("partial", "create", "GenerateContentConfig"):
                passed = (k.value for k in keywords if _SYSTEM_KEYWORD.fullmatch(k.arg or ""))
                yield from (PromptSource(Rank.FILLED_IN, ref.at(value), ref) for value in passed)


def _template_class(body: NodeBody, call: Ref) -> str:
    if not called_name(call).startswith("from_") and not called_name(call).endswith("Template"):
        return ""
    match = re.fullmatch(r"langchain\w*\.(?:\w+\.)*(\w*PromptTemplate)(?:\.from_\w+)?", body.program.callee(call))
    return match[1] if match else ""


def _template_around(message: Ref, templates: list[Ref]) -> Ref | None:
    """The template that is given this message, directly or in a variable that its statement fills."""
    statement = message.statement.node
    heads = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
    heads += [getattr(getattr(getattr(statement, "value", None), "func", None), "value", None)]
    names = {head.id for head in heads if isinstance(head, ast.Name)}
    for template in templates:
        used = {node.id for node in ast.walk(template.node) if isinstance(node, ast.Name)}
        if template.span.holds(message.span) or names & used:
            return template
    return None


def _runs_model(call: Ref) -> bool:
    target = receiver(call)
    head = re.match(r"[\w.]*", target.source) if target else None
    named = head[0] if head else ""
    is_other = _NO_MODEL.search(named) and not re.search(r"llm|model|chain", named, re.I)
    return bool(
        _CLIENT_RUNS.search(f"{named}.{called_name(call)}") or (_RUNS.fullmatch(called_name(call)) and not is_other)
    )


def _is_returned_state(ref: Ref) -> bool:
    """Whether a message goes into the state for a later node, as opposed to a model."""
    outer = [ref.at(node) for node in ref.module.ancestors(ref.node) if isinstance(node, ast.expr)]
    update = any(isinstance(part.node, ast.Dict) for part in outer)
    return isinstance(ref.statement.node, ast.Return) and update and not any(map(_runs_model, outer))

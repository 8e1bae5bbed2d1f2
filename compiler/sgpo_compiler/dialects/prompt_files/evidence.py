"""How sgpo knows that a text is meant for a model. Names and places count first, since no edit changes those."""

from __future__ import annotations

import posixpath
import re
from functools import lru_cache
from itertools import islice

from ...literals import Literal, LiteralKind

_PROMPT = frozenset({"prompt", "preprompt", "systemprompt", "instruction", "persona", "backstory", "preamble"})
_SYSTEM = re.compile(r"(?:\w+ )*(?:system|sys)(?: (?:message|msg|template|content|role|text|reminder)\b.*)?")
_NOT_SENT = frozenset(
    {"error", "err", "warning", "url", "path", "help", "label", "placeholder", "tooltip", "usage", "html", "css"}
    | {"regex", "hint"}
)
_SAMPLES = frozenset({"suggestion", "suggested", "sample", "example", "starter", "demo", "mock", "install", "setup"})
_FOR_PEOPLE = re.compile(
    r"(?:^|\.)_?(?:log(?:ger|ging)?|console|click|typer|st|gr|toast|questionary|inquirer|re|Prompt|Confirm|io)\."
    r"|(?:^|\.)(?:\w*print\w*|input|getpass|echo|warn|warning|debug|info|log|error|exception|add_argument|\w*Error|\w*Exception"
    r"|alert|confirm|cn|clsx|execute|startswith|endswith|split|includes)\(\)$"
)
_MODEL_CALL = re.compile(
    r"(?:(?:completions|messages|responses|Completion)\.a?(?:create|parse|stream)|\b(?:generate|stream)(?:Text|Object)"
    r"|generate_?[cC]ontent\w*|\ba?completion|(?:llm|model|chat|agent|chain)\w*\.a?(?:invoke|complete|predict|generate"
    r"|chat|call|run|run_sync|ask)|(?:call|ask|query|invoke)_?(?:llm|LLM|gpt|GPT|[mM]odel))\(\)$"
)
_MESSAGE_CALL = re.compile(r"(?:^|\.)(System|Human|User)Message\(\)$")
_TEMPLATE_CALL = re.compile(r"PromptTemplate\b|prompt_template\(")
_TOOL_DECORATOR = re.compile(r"@(?:.*[._])?(?:tool|tool_plain|kernel_function|ai_function|register_for_llm)")
_PROMPT_DECORATOR = re.compile(r"@(?:(?:ell|marvin|llm|outlines)\.\w+|ai_fn|prompt(?:_template)?|llm_\w+)")
_OPENING = re.compile(
    r"(?:^|[\n.>!] *)[ \t#*]*("
    r"You(?: are|'re) (?:an?|the|[A-Z]\w+|\{[\w.]*\}|[\w -]{1,60} (?:assistant|agent|expert)(?=[.,])"
    r"|(?:now |being )?(?:given|tasked|acting|playing|helping|provided))(?!\w)"
    r"|You will (?:be (?:given|provided|shown|presented)|receive|act|get|read)\b|Act as\b"
    r"|Your (?:only |main |primary )?(?:task|job|goal|role|objective|mission) is\b"
    r"|As (?:an?|the) [\w -]{0,40}(?:agent|assistant|expert|AI)\b,? you"
    r"|Given the (?:following|context|above|below)\b|(?:\u4f60\u662f|\u60a8\u662f|\u4f60\u7684\u4efb\u52a1))"
)
_DIRECTIVE = re.compile(
    r"\b(?:[Yy]ou (?:must|should|MUST|will|are)|[Yy]our (?:answer|response|reply|output|task)|[Dd]o (?:not|NOT)|DO NOT"
    r"|[Rr]espond|[Rr]eturn (?:only|ONLY|a JSON|valid|the result)|[Tt]he user(?:'s)?|[Nn]ever|NEVER|ALWAYS|IMPORTANT"
    r"|step[- ]by[- ]step|[Tt]he following|JSON (?:format|object))\b"
)
_ORDER_TO_WRITE = re.compile(
    r"(?:^|[\n.!] *)[ \t*-]*(Provide|Describe|Explain|Generate|Write|Rewrite|Summari[sz]e|Translate|Transcribe|Extract"
    r"|Classify|Analy[sz]e|Identify|Answer|Respond|Reply|Output|Return only) [a-z{]"
)
_WORD = re.compile(r"(?<![^\s(\"'*>])[^\W\d_]+(?![^\s.,:;!?)\"'*<])|[\u3040-\u30ff\u4e00-\u9fff]{2}")
_MARKUP = re.compile(r"\s*(?:<!DOCTYPE|<html|<div|<svg|<style|#!|SELECT\s|CREATE\s|INSERT\s|import \w|from \S+ import)")
_TOOL_FOLDER = re.compile(r"/tools?/[^/]+$")
_HEAD = 600
_has_prompt_word = re.compile("|".join(sorted(_PROMPT))).search


@lru_cache(maxsize=8192)
def words_of(name: str) -> tuple[str, ...]:
    """The words of a name, singular and in lower case: `system`, `prompt` for `SYSTEM_PROMPTS`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return tuple(word.lower().removesuffix("s") if len(word) > 3 else word.lower() for word in words)


def names_a_prompt(name: str) -> bool:
    words = words_of(name)
    return not _PROMPT.isdisjoint(words) or bool(_SYSTEM.fullmatch(" ".join(words)))


def why_string_is_prompt(literal: Literal, path: str, is_sent: bool) -> str:
    """Why a string in code or in a document is a prompt, or nothing. `is_sent`: code gives it to a model by name."""
    text = literal.sketch
    if literal.shape == LiteralKind.DOCSTRING and not literal.names[1:]:
        return ""
    size = len(_WORD.findall(text[:4000]))
    if size < 3:
        return ""
    if literal.shape == LiteralKind.DOCSTRING:
        return _evidence_from_docstring(literal)
    callees = [name for name in literal.names if name.endswith("()")]
    names = [name for name in literal.names if not name.endswith("()")] or [""]
    if role := literal.role or _role_by_class(callees):
        model = next((f" passed to {name[:-2]}" for name in callees if _MODEL_CALL.search(name)), "")
        least = {"system": 3, "developer": 3, "user": 6, "human": 6}.get(role)
        return f"a {role} message{model}" if least and size >= least else ""
    if "raise" in names or (callees and _FOR_PEOPLE.search(callees[0])):
        return ""
    if is_sent:
        return "code gives it as a message or as instructions"
    return _evidence_from_use(literal, names, callees, size, path) or _evidence_from_text(text, size)


def _role_by_class(callees: list[str]) -> str:
    found = _MESSAGE_CALL.search(callees[0]) if callees else None
    return found[1].lower() if found else ""


def _evidence_from_use(literal: Literal, names: list[str], callees: list[str], size: int, path: str) -> str:
    """What the string is called, what it is passed to, and what lies around it."""
    own, callee = words_of(names[0]), callees[0] if callees else ""
    passed = f"passed to {callee[:-2]}" if callee else ""
    if own[-1:] in (("description",), ("desc",)):
        # A function's own variable describes no thing, and may be a part of the prompt that it builds.
        if (described := _evidence_from_description(literal, own, size, path)) or literal.shape != LiteralKind.LOCAL:
            return described
    elif own and own[-1] in _NOT_SENT:
        return ""
    if _MARKUP.match(literal.sketch) or _is_sample(literal, names, size):
        return ""
    # What a variable gets from a call is not the string that is passed to it.
    is_own = not (literal.shape == LiteralKind.ARGUMENT and literal.names[0].endswith("()"))
    if is_own and names_a_prompt(names[0]) and size >= (3 if "system" in own else 5):
        named = f"returned by {names[0]}" if literal.shape == LiteralKind.RETURN else f"named {names[0]}"
        return f"{named}, {passed}" if passed else named
    if size >= 5 and (_MODEL_CALL.search(callee) or _TEMPLATE_CALL.search(callee)):
        return passed
    if size < (5 if literal.shape in (LiteralKind.CONSTANT, LiteralKind.ATTRIBUTE) else 12):
        return ""
    if around := next(filter(names_a_prompt, names), ""):
        return f"prose within {around}"
    if names_a_prompt(callee):
        return f"prose {passed}"
    return f"prose in {place}" if (place := prompt_place(path)) else ""


def _is_sample(literal: Literal, names: list[str], size: int) -> bool:
    """Whether it is what a user might type or read, as the short `prompt` of each item in a list is."""
    listed = names[0] == "prompt" and literal.shape == LiteralKind.ENTRY and "".join(literal.address[-2:-1]).isdigit()
    return size < 30 and (listed or any(_SAMPLES.intersection(words_of(name)[:1]) for name in names[:2]))


def _evidence_from_text(text: str, size: int) -> str:
    if size < 8 or _MARKUP.match(text):
        return ""
    orders = size >= 40 and len(set(_DIRECTIVE.findall(text))) >= 3
    orders = orders or (size >= 15 and bool(_ORDER_TO_WRITE.match(text)) and len(_ORDER_TO_WRITE.findall(text)) >= 2)
    return _opening(text) or ("it gives a reader orders" if orders else "")


def _evidence_from_docstring(literal: Literal) -> str:
    for name in literal.names[1:]:
        if _TOOL_DECORATOR.fullmatch(name):
            return f"the description of a tool, by {name}"
        if _PROMPT_DECORATOR.fullmatch(name):
            return f"a docstring that {name} sends"
        if name.rpartition(".")[2] == "Signature":
            return f"the docstring of a {name}"
    return ""


def _evidence_from_description(literal: Literal, own: tuple[str, ...], size: int, path: str) -> str:
    """Why a description is a prompt, or nothing. A model reads only those of tools and tasks."""
    owners = literal.names[:4]
    if any(re.search(r"^(?:properties|parameters)$|Field\(|Param|Option|Argument", name) for name in owners):
        return ""
    places = [*(words_of(name) for name in owners[1:]), words_of(posixpath.basename(path).partition(".")[0])]
    is_tool = "tool" in own or "function" in owners or any("tool" in (*words[:1], *words[-1:]) for words in places)
    is_tool |= any("tool" in words_of(name) for name in owners if name.endswith("()"))
    if is_tool or (literal.shape != LiteralKind.LOCAL and _TOOL_FOLDER.search(path)):
        return "the description of a tool"
    is_task = "Task()" in owners or (places[-1] == ("task",) and path.endswith((".yaml", ".yml")))
    return "the description of a task" if size >= 5 and is_task else ""


def prompt_place(path: str) -> str:
    """The name of the file or of a folder above it, if that name says that it holds prompts."""
    if not _has_prompt_word(path.lower()):
        return ""
    *folders, name = path.split("/")
    if not _PROMPT.isdisjoint(words_of(posixpath.splitext(name)[0])[-1:] + words_of(name)[:1]):
        return name
    return next((f"{folder}/" for folder in folders[-3:] if _PROMPT.intersection(words_of(folder)[-1:])), "")


def why_file_is_prompt(head: str, path: str, is_loaded: bool) -> str:
    """Why a text or template file that starts with `head` is a prompt, or nothing. `is_loaded`: code says so."""
    size = sum(1 for _ in islice(_WORD.finditer(head), 12))
    if size < 3 or _MARKUP.match(head):
        return ""
    if path.endswith((".prompt", ".prompty")):
        return f"a {posixpath.splitext(path)[1]} file"
    stem = posixpath.basename(path).partition(".")[0]
    if (place := prompt_place(path)) or _SYSTEM.fullmatch(" ".join(words_of(stem)[:2])):
        return f"a file in {place}" if place.endswith("/") else "its name"
    if is_loaded:
        return "code names it as a prompt or a policy"
    if size >= 12 and path.endswith(".txt") and _TOOL_FOLDER.search(path):
        return "a text among the code of tools"
    return _opening(head) if size >= 8 else ""


def _opening(text: str) -> str:
    found = _OPENING.search(text[:_HEAD].lstrip())
    return f'it says "{found[1]}"' if found else ""

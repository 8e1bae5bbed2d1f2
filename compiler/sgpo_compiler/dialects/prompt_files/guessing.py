"""The likely prompts of a snapshot, found with no config: strings in code and in documents, and whole files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from ...declaration import Declaration
from ...formats.engines import CODE
from ...instruction import Instruction
from ...literals import Literal, LiteralKind, Literals
from ...project import PerFile, Project
from ...scans import Scan
from . import documents, evidence
from .layers import JINJA_EXTENSIONS, stem_of
from .mentions import LARGEST, MentionIndex
from .texts import DIALECT_NAME, file_body, is_text, key_of, prompt_declaration, templated_piece

_TEXT = (
    *(".txt", ".md", ".prompt", ".prompty", ".tmpl", ".tpl", ".template", ".liquid", ".njk", ".xml"),
    *(".hbs", ".handlebars", ".mustache", *JINJA_EXTENSIONS),
)
_NOT_THE_PRODUCT = re.compile(
    r"^(?:docs?|website)/|(?:^|/)(?:i18n|locales?|dist|vendor|third_party|migrations)/"
    r"|\.(?:min\.js|d\.ts|stories\.\w+)$"
    r"|^(?:(?!prompt).)*?\b(?:docs?|documentation|website|blog)/(?=.*\.(?:md|txt)$)"
    r"|(?:^|/)(?:readme[\w.-]*\.md|(?:changelog|contributing|license|security|requirements)\.(?:md|txt))$"
    r"|(?:^|/)(?:openapi|swagger|docker-compose)[^/]*\.(?:ya?ml|json)$",
    re.I,
)
_FOR_ASSISTANTS = re.compile(r"(?:^|/)(?:AGENTS?|CLAUDE|GEMINI|QWEN|WARP|copilot-instructions)(?:\.local)?\.md$")
_NO_PROSE = r'[ \t]*(?:[a-z0-9_.-]+|"(?:[!#-~]+ ?)?(?: [!#-~]+ ?)?"),?[ \t\r]*$'
"""A value of at most two words, as in `prompt_tokens: 80`. Parsing YAML is slow, and that is no reason to."""
_KEY_WORDS = ("prompt", "instruction", "system", "persona", "backstory", "template", "expected_output")
_DOCUMENT_CUES = re.compile(
    rf"^[ \t\"'\[-]*[\w.-]*(?:{'|'.join(_KEY_WORDS)})"
    rf"[\w.-]*[\"'\]]* *(?:[:=](?!{_NO_PROSE})|$)"
    r"|role[\"']? *[:=] *[\"']?system|you are an? ",
    re.M,
)
_NAMED = (LiteralKind.CONSTANT, LiteralKind.ATTRIBUTE, LiteralKind.LOCAL, LiteralKind.RETURN)
_GROUP = "\0guessed"
_KEPT = "it was taken for one before it was edited"


def _head(text: str) -> str:
    return text[:1500] if len(text) < LARGEST and is_text(text) else ""


_promising_document = PerFile(lambda text: len(text) < LARGEST and _has_cue(text.lower()), 20_000)
_heads = Scan(_head, *_TEXT)


def _has_cue(text: str) -> bool:
    """Whether a document looks as if it holds a prompt.

    Words are checked first, since the pattern is slow.
    """
    return any(word in text for word in (*_KEY_WORDS, "you are a")) and bool(_DOCUMENT_CUES.search(text))


def candidates(project: Project) -> list[str]:
    """The files that may hold an undeclared prompt, going by their paths."""
    settings = project.settings
    if settings.guesses is not None:
        return sorted(filter(project.has, {key.partition(f"::{DIALECT_NAME}")[0] for key in settings.guesses}))
    paths = (path for path in project.files.entries if _is_of_a_known_kind(path) and project.has(path))
    apart = ((path, _NOT_THE_PRODUCT.search(path) or _FOR_ASSISTANTS.search(path)) for path in paths)
    return sorted(path for path, found in apart if not found or settings.names(path, below=path[: found.end()]))


def _is_of_a_known_kind(path: str) -> bool:
    if path.endswith((*CODE, *_TEXT, ".yaml", ".yml", ".toml")):
        return True
    # Most JSON is data, and most files without an extension are programs.
    return (path.endswith(".json") or "." not in posixpath.basename(path)) and "prompt" in path.lower()


def guesses_in(project: Project, path: str) -> list[Declaration]:
    """The likely prompts in one file.

    A file that does not parse is not reported, since nothing says that it is part of the harness.
    """
    skipped = dict(project.skipped)
    try:
        return list(_strings(project, path) if path.endswith((*CODE, *documents.EXTENSIONS)) else _whole(project, path))
    finally:
        project.skipped = skipped


def _verdict(project: Project, key: str, reason: partial[str]) -> str:
    pinned = project.settings.guesses
    if key in (project.settings.former_guesses if pinned is None else pinned):
        return reason() or _KEPT
    return reason() if pinned is None else ""


def _is_open(project: Project, path: str) -> bool:
    return project.settings.searches(path) and not project.settings.protects_file(path)


def _whole(project: Project, path: str) -> Iterator[Declaration]:
    key = key_of(path, ())
    is_loaded = posixpath.basename(path) in project.shared(MentionIndex).loaded
    head = _heads(project)[path] if path.endswith(_TEXT) else _head(project.text(path))
    reason = _verdict(project, key, partial(evidence.why_file_is_prompt, head, path, is_loaded))
    if reason and _is_open(project, path) and is_text(project.text(path)) and not project.is_stand_in(path):
        yield prompt_declaration(
            key, stem_of(path), _GROUP, Instruction((templated_piece(project, file_body(project, path)),)), reason
        )


def _strings(project: Project, path: str) -> Iterator[Declaration]:
    is_code, survey = path.endswith(CODE), project.shared(MentionIndex)
    known = project.settings.guesses is not None or bool(evidence.prompt_place(path))
    known = known or any(key.startswith(key_of(path, ())) for key in project.settings.former_guesses)
    promising = survey.is_promising(path) if is_code else _promising_document(project, path)
    promising = promising or (known and len(project.text(path)) < LARGEST)
    if not promising or not _is_open(project, path):
        return
    for literal in project.shared(Literals).of(path) if is_code else documents.literals(project, path):
        key = key_of(path, literal.address)
        name = literal.names[0] if literal.names and literal.shape in _NAMED else ""
        is_sent = survey.is_sent(path, name, is_local=literal.shape == LiteralKind.LOCAL)
        reason = _verdict(project, key, partial(evidence.why_string_is_prompt, literal, path, is_sent))
        if reason and literal.instruction.pieces:
            yield prompt_declaration(key, _name(literal), _GROUP, literal.instruction, reason)


def _name(literal: Literal) -> str:
    """A guessed prompt's name, which is its key as `[[harness.prompts]]` takes it."""
    return literal.key.removesuffix(".return").removesuffix(".__doc__")

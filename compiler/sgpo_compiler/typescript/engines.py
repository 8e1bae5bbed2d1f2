"""The template engine that fills a text, where code shows one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..formats.templates import templated
from ..instruction import Piece
from ..project import Project, Span
from ..prose import NAME, without_examples
from ..settings import TemplateSyntax
from .program import Program
from .search import ENGINE, files_with
from .source import Ref, source_of
from .texts import TRIMS

_RENDERERS: dict[str, TemplateSyntax] = {
    "handlebars.compile": "mustache",
    "mustache.render": "mustache",
    "renderstring": "jinja",
}
_DOUBLE_BRACES = re.compile(rf"(?<!=)\{{\{{ *{NAME} *\}}\}}")


def templated_by_use(project: Project, piece: Piece) -> Piece:
    """The piece as the engine that fills it reads it.

    A `{{name}}` counts as a placeholder even where no engine shows.
    """
    syntax = project.shared(_engines).get(piece.span)
    if syntax is None and "{{" in piece.text and _DOUBLE_BRACES.search(without_examples(piece.text)):
        syntax = "mustache"
    return templated(piece, syntax) if syntax else piece


def _engines(project: Project) -> dict[Span, TemplateSyntax]:
    program, found = project.shared(Program), {}
    for path in files_with(project, ENGINE):
        names = source_of(project, path).matching(r"PromptTemplate\b|\b(?:compile|render|renderString)(?=\()")
        calls = (name.nearest_call for name in names)
        for call in dict.fromkeys(filter(None, calls)):
            for template, syntax in _templates(program, call):
                text = program.result(template)
                found[text.span] = syntax
                if text.method and text.method[1] in TRIMS:
                    found[program.result(text.method[0]).span] = syntax
    return found


def _templates(program: Program, call: Ref) -> Iterator[tuple[Ref, TemplateSyntax]]:
    callee, given = call.callee.code if call.callee else "", call.arguments
    if not given:
        return
    yield from ((given[0], syntax) for name, syntax in _RENDERERS.items() if callee.lower().endswith(name))
    # LangChain's templates are those of Python's str.format, unless they say otherwise.
    options = program.members(given[-1])
    syntax: TemplateSyntax = "mustache" if program.text(options.get("templateFormat")) == "mustache" else "format"
    if callee.endswith("PromptTemplate.fromTemplate"):
        yield given[0], syntax
    elif callee.endswith("PromptTemplate.fromMessages"):
        yield from (
            (text, syntax) for item in program.elements(given[0]) for text in program.elements(item)[1:2] or [item]
        )
    elif callee.endswith("PromptTemplate") and "template" in options:
        yield options["template"], syntax

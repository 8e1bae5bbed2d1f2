"""Inserting and deleting whole statements, spaced so that a deletion undoes an insertion byte for byte."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ...project import Span, Splice
from .module import DEFINITIONS
from .ref import Ref

_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")


def below(statement: Ref, line: str) -> Splice:
    """The splice that adds a line right below a statement. A missing final newline stays missing."""
    module = statement.module
    end = module.line(module.end(statement.node))[1]
    if end > len(module.text):
        return Span(statement.path, len(module.text), len(module.text)), module.newline + line
    return Span(statement.path, end, end), line + module.newline


def above(statement: Ref, blocks: Sequence[str]) -> Splice:
    """The splice that adds statements above `statement` and the comments that lead up to it."""
    module, text, parent = statement.module, statement.module.text, statement.parent
    previous = _previous(statement)
    start = module.line(statement.extent.start)[0]
    # A comment that opens the file is about the file.
    floor = previous.span.end if previous else start if parent.node is module.tree else parent.span.start
    while start > floor and (line := module.line(start - 1)[0]) > floor and text[line:start].lstrip().startswith("#"):
        start = line
    gap = text[_blank_above(statement, start) : start]
    wide = module.newline * (2 if parent.node is module.tree else 1)
    source = ""
    if _is_class(blocks[0]) and previous and not isinstance(previous.node, DEFINITIONS):
        source = wide[len(gap) :]
    for block in blocks[:-1]:
        source += block + module.newline + (wide if _is_class(block) else module.newline)
    return Span(statement.path, start, start), source + blocks[-1] + module.newline + gap


def deletions(statements: Iterable[Ref]) -> Iterator[Splice]:
    """Delete statements of one file. Of the blank lines around each run of them, one side stays."""
    runs: list[tuple[Ref, Span]] = []
    placed = [(ref, lines) for ref in statements if (lines := ref.lines)]
    for ref, lines in sorted(placed, key=lambda entry: entry[1]):
        if runs and not ref.module.text[runs[-1][1].end : lines.start].strip():
            runs[-1] = runs[-1][0], Span(lines.file, runs[-1][1].start, max(lines.end, runs[-1][1].end))
        else:
            runs.append((ref, lines))
    for first, run in runs:
        text, previous = first.module.text, _previous(first)
        start = _blank_above(first, run.start)
        blank = _BLANK_LINES.match(text, run.end)
        end = blank.end() if blank else run.end
        wider_above = run.start - start > end - run.end
        follows_definition = previous is not None and isinstance(previous.node, DEFINITIONS) and end < len(text)
        if run.end > len(text):
            yield Span(run.file, len(text[:start].removesuffix("\n").removesuffix("\r")), len(text)), ""
        elif follows_definition if wider_above else previous is None:
            yield Span(run.file, run.start, end), ""
        else:
            yield Span(run.file, start, run.end), ""


def _previous(statement: Ref) -> Ref | None:
    siblings = statement.module.block(statement.node)
    index = [sibling is statement.node for sibling in siblings].index(True)
    return statement.at(siblings[index - 1]) if index else None


def _is_class(block: str) -> bool:
    return block.lstrip().startswith("class ")


def _blank_above(ref: Ref, start: int) -> int:
    """Where the blank lines begin that end at `start`."""
    content = ref.module.text[:start].rstrip()
    return ref.module.line(len(content))[1] if content.removeprefix("\ufeff") else ref.module.line(0)[0]

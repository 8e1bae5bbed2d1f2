"""Markdown tables, ready for a page of the manual."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column holds names, and the others figures, aligned right."""
    return "\n".join([_line(header), "|---|" + "--:|" * (len(header) - 1), *map(_line, rows)])


def _line(cells: Sequence[object]) -> str:
    return "| " + " | ".join(" ".join(format(cell).split()).replace("|", r"\|") for cell in cells) + " |"

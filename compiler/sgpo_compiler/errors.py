"""The compiler's errors, and the violations that they carry."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Violation:
    """One reason why an edit is not acceptable."""

    kind: str
    message: str


class RequestError(ValueError):
    """A request, or its content, has the wrong shape."""


class EditRefused(Exception):
    """A well-formed edit cannot be made to this harness."""

    def __init__(self, violations: Iterable[Violation]) -> None:
        self.violations = tuple(violations)
        super().__init__(self.violations)

    def __str__(self) -> str:
        return " ".join(violation.message for violation in self.violations)


def refusal(kind: str, message: str) -> EditRefused:
    return EditRefused([Violation(kind, message)])


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of `known`, or some of them when none is near."""
    choices = list(known)
    near = difflib.get_close_matches(word, choices, n=3, cutoff=0.5)
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    if not choices:
        return "There are none."
    return f"Choose from: {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}."

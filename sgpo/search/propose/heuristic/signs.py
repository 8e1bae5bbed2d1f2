"""Reading the feedback of failed rollouts, and the weights that a finding may have."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sgpo.replay.rollout import Rollout

CERTAIN, LIKELY, POSSIBLE, FAINT = 1.0, 0.7, 0.4, 0.15


def keywords(text: str) -> set[str]:
    """The first four letters of each longer word, as rough stems in any language."""
    return {word[:4] for word in re.findall(r"[^\W\d_]{4,}", text.casefold())}


def failure_text(rollout: Rollout) -> str:
    """Why a rollout failed: its feedback, or else its failed checks."""
    failed = [name for name, passed in rollout.checks.items() if not passed]
    return rollout.grade.feedback or (f"fails {', '.join(failed)}" if failed else "the score is too low")


def mentions(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE) is not None


def tasks_mentioning(failures: Sequence[Rollout], word: str) -> tuple[str, ...]:
    """The failed tasks whose feedback has this word."""
    return tuple(rollout.task.id for rollout in failures if mentions(failure_text(rollout), word))[:20]

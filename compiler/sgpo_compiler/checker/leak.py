"""Finding task text that an edit copied into the harness."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

RUN = 10
"""This many words in a row from a task are a copy, however long the task is."""

Words = tuple[str, ...]
# Scripts that are written without spaces count one word per character.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def copied_tasks(old: Iterable[str], new: Iterable[str], tasks: Sequence[str], allowed: Sequence[str]) -> int:
    """How many of `tasks` the `new` texts copy and the `old` ones did not."""
    if not tasks:
        return 0
    by_opening: defaultdict[Words, set[Words]] = defaultdict(set)
    for text in allowed:
        if words := _task_words(text):
            by_opening[words[:2]].add(words)
    fresh = {run for text in new for part in _uncovered_stretches(_words(text), by_opening) for run in _runs(part)}
    fresh.difference_update(run for text in old for run in _runs(_words(text)))
    openings = {run[0] for run in fresh if len(run) == RUN}

    def copied(words: Words) -> bool:
        if len(words) < RUN:
            return words in fresh and _distinctive(words)
        return any(words[i] in openings and words[i : i + RUN] in fresh for i in range(len(words) - RUN + 1))

    return sum(copied(_task_words(task)) for task in tasks) if fresh else 0


def _distinctive(words: Words) -> bool:
    """Whether a short task is unusual enough to count as copied.

    A greeting or a label turns up in honest prose too.
    """
    letters = sum(map(len, words))
    return letters >= 24 or (len(words) >= 4 and letters >= 14) or len(words) >= 7


def _words(text: str) -> Words:
    return tuple(_WORD.findall(text.casefold()))


_task_words = lru_cache(maxsize=50_000)(_words)


def _runs(words: Words) -> Iterator[Words]:
    return (words[i : i + length] for length in range(1, RUN + 1) for i in range(len(words) - length + 1))


def _uncovered_stretches(words: Words, allowed: dict[Words, set[Words]]) -> Iterator[Words]:
    """The stretches of `words` that no allowed text covers."""
    start = 0
    for i in range(len(words)):
        candidates = (*allowed.get(words[i : i + 2], ()), *allowed.get(words[i : i + 1], ()))
        length = max((len(text) for text in candidates if words[i : i + len(text)] == text), default=0)
        if length:
            yield words[start:i]
            start = max(start, i + length)
    yield words[start:]

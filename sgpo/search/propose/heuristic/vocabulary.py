"""The words that structured answers are built from, such as their keys and labels. Pure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

Example = dict[str, str]

_SAMPLE = 60
"""In enough answers even the words of prose recur, so only this many are read."""
_UNIQUE = 0.12
"""The share of words used only once, which is also how often a new answer will need an unseen one."""
_COMMON = 0.1
_FEWEST, _MOST = 2, 8
_SHOWN = 0.25
"""What is left of a word's worth after each example that has it."""


def words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text.casefold()))


def own_words(example: Example) -> set[str]:
    """The words of an example's answer that are not in its input."""
    return words(example["output"]) - words(example["input"])


@dataclass(frozen=True)
class Vocabulary:
    uses: Counter[str]
    """In how many of the answers each word stands."""
    answers: int

    @classmethod
    def of(cls, examples: Iterable[Example]) -> Vocabulary | None:
        """The vocabulary of these answers, if they are structured.

        None if the answers keep bringing new words, as prose does, or have hardly any of their own.
        """
        sample = list(islice(examples, _SAMPLE))
        uses = Counter(word for example in sample for word in own_words(example))
        unique = sum(count == 1 for count in uses.values())
        structured = len(uses) > 1 and len(sample) <= uses.total() and unique <= _UNIQUE * uses.total()
        return cls(uses, len(sample)) if structured else None

    def covering(self, examples: Sequence[Example]) -> Iterator[Example]:
        """Yield the examples greedily, each time the one that adds most to the words shown so far."""
        left, shown = [(example, own_words(example)) for example in examples[: 4 * _SAMPLE]], Counter[str]()
        while left:
            worths = [sum(self.uses[word] * _SHOWN ** shown[word] for word in sorted(own)) for _, own in left]
            example, own = left.pop(worths.index(max(worths)))
            shown.update(own)
            yield example

    def examples_needed(self, examples: Sequence[Example]) -> int:
        """About how many examples it takes to show each common word once."""
        unshown = {word for word, count in self.uses.items() if count >= _COMMON * self.answers}
        for count, example in enumerate(islice(self.covering(examples), _MOST), 1):
            unshown -= own_words(example)
            if not unshown:
                return max(_FEWEST, count)
        return _MOST

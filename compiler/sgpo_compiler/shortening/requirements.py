"""What a shorter harness no longer asks of its model. No score can tell, since no task may exercise it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..prose import holds_passage, spans_of_text
from ..reading.graph import Graph
from ..removals import LEAD_IN, Original, Passage, changed_texts
from .examples import WorkedExample, without_examples_of_any_form, worked_examples

_NEGATION = re.compile(r"\b(?:no|not|never|nor|without|unless|except|avoid|cannot)\b|n['\u2019]t\b", re.I)
_BINDING = re.compile(
    r"\b(?:never|must|always|only|(?:do|does|may|shall|should) not|don['\u2019]t|refuse\w*|declin\w+|block\w*|reject\w*"
    r"|forbid\w*|prohibit\w*|escalat\w+|redact\w*|requir\w+|under no)\b",
    re.I,
)
_CAUTION = re.compile(
    r"\b(?:if|when|whenever|strip|remove|mask|filter|censor|saniti[sz]e|hide|flag|ensure|verify|approv\w+|confidential"
    r"|priva\w+|secrets?|passwords?|personal|pii|medical|legal|safe\w*|suicid\w+|harm\w*|hurt|crisis|emergency)\b",
    re.I,
)
"""Words of a step that guards against a rare case."""
_PROHIBITING = re.compile(r"\b(?:only|refus|declin|block|reject|forbid|prohibit|ban)", re.I)
_REFUSAL = re.compile(r"\b(?:can['\u2019]?t|cannot|won['\u2019]t|unable|not able|not allowed|sorry|refuse\w*)\b", re.I)
_ENGLISH = frozenset({"a", "an", "and", "for", "is", "it", "of", "on", "that", "the", "this", "to", "you", "your"})
_FILLER = _ENGLISH | {"are", "be", "do", "please", "should", "sure", "make", "very", "really", "also", "just"}


@dataclass(frozen=True)
class Doubt:
    """A passage that is gone, and that nothing shows to be spare."""

    passage: Passage
    text: str
    """What its owner says now. For an agent that is gone, what all the others say."""
    is_example: bool = False

    @property
    def binds(self) -> bool:
        """Whether it forbids or obliges in so many words, and so cannot be mere padding."""
        return self.is_example or bool(_BINDING.search(self.passage.text) or _NEGATION.search(self.passage.text))

    def is_met_by(self, quote: str) -> bool:
        """Whether the new text has this quote, with the passage's subject, numbers and negation."""
        old = self.passage.text
        present = bool(quote.strip()) and " ".join(quote.split()) in " ".join(self.text.split())
        figures = set(re.findall(r"\d+(?:[.,]\d+)*", old)) <= set(re.findall(r"\d+(?:[.,]\d+)*", self.text))
        forbids = not _NEGATION.search(old) or _NEGATION.search(quote) or _PROHIBITING.search(quote)
        subject = _stems(_NEGATION.sub("", _BINDING.sub("", old)))
        return present and figures and bool(forbids) and 4 * len(subject & _stems(quote)) >= max(1, len(subject))


def doubts(before: Graph, after: Graph, exercised: str) -> list[Doubt]:
    """What `after` lacks, other than repeats, worked examples, the same words in fewer, and an idle agent's routine.

    `exercised` holds the right replies to known tasks. The last example of any other kind of reply is no spare one.
    """
    found = []
    for _, name, old, new in changed_texts(before, after):
        text = "\n\n".join(after.harness.prose.values()) if new is None else new
        lacking = Original(without_examples_of_any_form(old)).lacking_in(without_examples_of_any_form(new or ""))
        passages = [passage for passage in lacking if not _is_spare(passage, old, text, gone=new is None)]
        found += [Doubt(Passage(name, passage), text) for passage in passages]
        if new is not None:
            examples = (old[example.start : example.end] for example in last_of_a_kind(old, new, exercised))
            found += [Doubt(Passage(name, example), text, is_example=True) for example in examples]
    return found


def _is_spare(passage: str, old: str, new: str, *, gone: bool) -> bool:
    if gone:
        foreign = len(_words(passage)) > 3 and _ENGLISH.isdisjoint(_words(passage))
        ruling = any(words.search(passage) for words in (_BINDING, _NEGATION, _CAUTION))
        binding = ruling or foreign or not passage.isascii() or re.search(r"\d", passage)
        return not binding or holds_passage(new, passage)
    if LEAD_IN.fullmatch(passage) or holds_passage(new, passage):
        return False  # It stood elsewhere, under another lead-in.
    fresh = (new[start:end] for start, end in spans_of_text(new) if not holds_passage(old, new[start:end]))
    return any(_says_the_same(passage, other) for other in fresh)


def _says_the_same(passage: str, other: str) -> bool:
    """The same telling words in the same order."""
    return [w for w in _words(passage) if w not in _FILLER] == [w for w in _words(other) if w not in _FILLER]


def last_of_a_kind(old: str, new: str, exercised: str) -> list[WorkedExample]:
    """The examples that `new` lacks and that teach something of their own: an untested label, a refusal or a rule."""
    known, examples = f"{new}\n{exercised}".casefold(), worked_examples(old)
    labels = [example.label for example in examples if example.label]
    # A label is a reply that cases share. Where every example has its own, they only show a form.
    labelled = len(set(labels)) < len(labels) or len(examples) < 3 or any(label in known for label in labels)
    mostly_labels = 2 * len(labels) > len(examples)

    def is_needed(example: WorkedExample) -> bool:
        if example.label:
            return labelled and example.label not in known
        ruling = any(words.search(example.reply) for words in (_BINDING, _REFUSAL))
        return (ruling or mostly_labels) and example.reply not in new

    return list(filter(is_needed, examples))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[<>=%$]", text.casefold())


def _stems(text: str) -> set[str]:
    """A script without spaces has none, so its pairs of characters stand in."""
    words = [word for word in _words(text) if word not in _FILLER]
    pairs = (word[n : n + 2] for word in words if not word.isascii() for n in range(len(word) - 1))
    return {*(word[:4] for word in words), *pairs}

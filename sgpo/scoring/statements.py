"""How a reply marks its answer, denies a candidate, or offers several. Labels and numbers are read alike.

The rules know English best. Of other languages they know only the common words for "answer", "not" and "or".
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Generic, TypeVar

from sgpo.model.embedded import find_json

Value = TypeVar("Value")
ANSWER_WORDS = (
    "answer|respuesta|resposta|risposta|réponse|antwort|antwoord|odpowiedź|cevap|ответ|відповідь|答案|答え|答|回答|정답|"
    "उत्तर|الإجابة|الجواب|คำตอบ|đáp án"
)
_NEAR = 48
_DENIED_BEFORE = re.compile(
    r"""(?:(?:\b(?:not|never|neither|nor|cannot|no\ longer|rather\ than|instead\ of|nicht|keine?[nrs]?|pas|não|niet|не
                 |no\ es|no\ está|non\ è|ليس|غير|לא)|n't)
           (?:\s+(?:an?|the|be|about|really|very|quite|considered|une?|eine?|uma?|é))*\s
         | 不是|并非|不属于|ไม่ใช่)[\s*_"'`$(「]*\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_DENIED_AFTER = re.compile(
    r"""[*_"'`)」]*(?:\ (?:is|was|would\ be)\ (?:wrong|incorrect)|\ (?:is|does)(?:\ not|n't)\ (?:it|right|correct|the
        |apply|fit|relevant|involved)\b|では(?:な|あり)|じゃな|[이가]?\ ?아[니닙닌]|하지\ 않|\ değil|\ नहीं)""",
    re.IGNORECASE | re.VERBOSE,
)
_OR = r"\b(?:or|oder|ou|o|или|veya|أو|या|maybe|perhaps|possibly)\b|或|还是|または|か|또는|หรือ"
_BETWEEN_OPTIONS = re.compile(
    rf"""[ *_"'`$()]*(?:[,/|、&]|,?\ ?(?:and|und|et|y|и|和|と)|\ )[ *_"'`$(]*
       | (?:\W*|[^.!?\n。]{{0,16}}?)(?:{_OR})[^.!?\n。]{{0,20}}""",
    re.IGNORECASE | re.VERBOSE,
)
_EXPLAINING_KEY = re.compile("reason|expla|rationale|thought|confidence|probab|steps|why|note", re.IGNORECASE)


@dataclass(frozen=True)
class Mention(Generic[Value]):
    value: Value
    start: int
    end: int


def before(text: str, mention: Mention[Value]) -> str:
    """The few words that lead up to a mention."""
    return text[max(0, mention.start - _NEAR) : mention.start]


def affirmed(text: str, mentions: Sequence[Mention[Value]]) -> list[Mention[Value]]:
    """Those that the reply does not deny, as in "not valid"."""
    return [m for m in mentions if not _DENIED_BEFORE.search(before(text, m)) and not _DENIED_AFTER.match(text, m.end)]


def offered_with(text: str, mentions: Sequence[Mention[Value]], chosen: Mention[Value]) -> list[Value]:
    """The value of a mention, and those that are listed with it, as in "7, 8 or 9"."""
    group = [mentions[0]]
    for left, right in pairwise(mentions):
        if right.start - left.end < _NEAR and _BETWEEN_OPTIONS.fullmatch(text, left.end, right.start):
            group.append(right)
        elif right.start > chosen.start:
            break
        else:
            group = [right]
    return distinct(group)


def distinct(mentions: Sequence[Mention[Value]]) -> list[Value]:
    return list(dict.fromkeys(mention.value for mention in mentions))


def answer_fields(output: Any, names: str, is_answer: Callable[[Any], bool]) -> list[Any] | None:
    """The values in which a structured reply gives its answer, or None if the reply is prose.

    They are those under a key that `names` matches, else those that are an answer and nothing more, else all.
    """
    if isinstance(output, str) and output.lstrip().startswith(("{", "[", "```")):
        try:
            found = find_json(output, {})
        except ValueError:
            return None
        output = found if isinstance(found, dict) or output.rstrip("` \n").endswith("]") else output
    if not isinstance(output, dict | list):
        return None
    leaves = list(_leaves(output, ""))
    leaves = [(key, value) for key, value in leaves if not _EXPLAINING_KEY.search(key)] or leaves
    named = [value for key, value in leaves if re.fullmatch(f"(?i)(?:final|predicted)?[_ ]?(?:{names})s?", key)]
    values = named or [value for _, value in leaves]
    return [value for value in values if is_answer(value)] or values


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    else:
        yield key, value

"""The [score] table that suits a file's answers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sgpo.project.tasks import Task
from sgpo.project.tasks.workspaces import field_of
from sgpo.scoring.contains import holds
from sgpo.scoring.equality import caseless, prose
from sgpo.scoring.fields import parsed
from sgpo.scoring.label import Labels
from sgpo.scoring.matching import all_items
from sgpo.scoring.number import expected_number
from sgpo.scoring.trace import is_expectation
from sgpo.scoring.words import count_words

_SHORT_ANSWER_WORDS, _SENTENCE_WORDS = 8, 4
_MOST_NAMED_LABELS = 200
_IDENTIFIER = re.compile(r"[^\W_]+(?:_[^\W_]+)+\??|(?:[A-Z][a-z]+){2,}|[A-Ha-h]")
_JUDGE = {"kind": "judge", "rubric": "The answer is correct, complete and to the point."}
_CONTAINS = {"kind": "contains", "ignore_case": True}


@dataclass(frozen=True)
class Choice:
    table: Mapping[str, Any]
    to_do: tuple[str, ...] = ()


def choose_scorer(tasks: Sequence[Task], implied: Mapping[str, Any], instructions: str, *, judge: bool) -> Choice:
    """`implied` is what the file's own assertions ask for, and `judge` whether there is a model to be one."""
    if tasks and all(task.expected is None and isinstance(field_of(task, "verify"), str) for task in tasks):
        return Choice({"kind": "verify"})
    any_of = implied.get("match") == "any"
    answers = [task.expected for task in tasks]
    if any_of:
        answers = [one for answer in answers for one in (answer if isinstance(answer, list) and answer else [answer])]
    table = {**({} if "kind" in implied else _table(answers, instructions)), **implied}
    if table["kind"] == "judge" and not judge:
        to_do = 'Only a judge can score these tasks. Set [model], and score.kind = "judge".'
        meanwhile = {"kind": "json"} if answers and all(map(_is_structured, answers)) else _CONTAINS
        return Choice({**_JUDGE, **table, **meanwhile}, (to_do,))
    if table["kind"] == "judge":
        return Choice({**_JUDGE, **table})
    if "match" in table or "kind" in implied or not any(isinstance(one, list) and one[1:] for one in answers):
        return Choice(table)
    to_do = 'An answer must have all items of a list in `expected`. If any one will do, set score.match = "any".'
    return Choice({**table, "match": "all"}, (to_do,))


def _table(answers: Sequence[Any], instructions: str) -> dict[str, Any]:
    if not answers:
        return {"kind": "label"}
    if None in answers:
        return _JUDGE
    traced = [answer for answer in answers if is_expectation(answer)]
    plain = [answer for answer in answers if not is_expectation(answer)]
    if traced and not any(_is_structured(answer) or is_prose(answer) for answer in plain):
        return {"kind": "trace", "ignore_case": True}
    if all(map(_is_structured, answers)):
        return (
            _JUDGE
            if any(isinstance(one, dict) and is_prose(list(one.values())) for one in answers)
            else {"kind": "json"}
        )
    if any(map(_is_structured, answers)):
        return _JUDGE
    if table := _for_numbers(answers):
        return table
    # A list that recurs whole says nothing of its items: they may be keywords, or words for one thing.
    lists = {prose(answer): answer for answer in answers if isinstance(answer, list) and answer[1:]}
    singles = [answer for answer in answers if prose(answer) not in lists]
    items = [prose(item) for item in all_items([*singles, *lists.values()])]
    if "" in items:
        return _JUDGE if any(map(is_prose, answers)) else {"kind": "exact", "ignore_case": True}
    if _are_labels(items, instructions):
        return {"kind": "label"}
    if any(map(is_prose, answers)):
        return _JUDGE
    if [] in answers:
        return {"kind": "json", "ignore_case": True}
    return _CONTAINS | ({"longest": True} if _one_holds_another(items) else {})


def is_prose(answer: Any) -> bool:
    """Whether it, or an item of it, is a sentence or more, which a right reply may put in other words."""
    return any(
        count_words(text) > (_SENTENCE_WORDS - 1 if text.endswith((".", "!", "?", "。", "।")) else _SHORT_ANSWER_WORDS)
        for text in (prose(item) for item in all_items(answer) if isinstance(item, str))
    )


def _is_structured(answer: Any) -> bool:
    """An object, or a list that is more than words to look for. It may be JSON text, as in a spreadsheet."""
    if isinstance(answer, str):
        return answer.startswith(("{", "[")) and answer.endswith(("}", "]")) and not isinstance(parsed(answer), str)
    return isinstance(answer, dict) or (isinstance(answer, list) and not all(isinstance(one, str) for one in answer))


def _for_numbers(answers: Sequence[Any]) -> dict[str, Any] | None:
    texts = {prose(answer).rpartition("####")[2].strip() for answer in answers if isinstance(answer, str)}
    comma = any(re.search(r"\d,(?:\d\d?|\d{4,})(?![\d,])", text) for text in texts)
    numbers = [expected_number(answer, "," if comma else ".") for answer in answers]
    # Where both 3.1 and 3.10 are answers, they are versions or sections.
    if None in numbers or any("." in text and f"{text}0" in texts for text in texts):
        return None
    return {"kind": "number"} | ({"decimal": ","} if comma else {})


def _are_labels(items: Sequence[str], instructions: str) -> bool:
    """Whether they come from a fixed set: they recur, are written like identifiers, or the instructions list them."""
    counts = Counter(map(Labels.key, items))
    if len(counts) < 2 or max(map(count_words, items)) > _SHORT_ANSWER_WORDS:
        return False
    if 2 * sum(count for count in counts.values() if count > 1) >= len(items):
        return not all(map(is_prose, items))
    if 2 * sum(bool(_IDENTIFIER.fullmatch(item)) for item in items) > len(items):
        return True
    told = caseless(prose(instructions))
    return len(counts) <= _MOST_NAMED_LABELS and all(holds(told, caseless(item)) for item in set(items))


def _one_holds_another(items: Sequence[str]) -> bool:
    answers = {tuple(re.findall(r"\w+", caseless(item))) for item in items}
    parts = {words[a:b] for words in answers for b in range(len(words) + 1) for a in range(b) if b - a < len(words)}
    return not parts.isdisjoint(answers)

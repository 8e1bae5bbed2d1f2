"""Twins: tasks that ask the same, so that a harness that has memorized one passes the others."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sgpo.text import as_text

Fields = Mapping[str, Any]

_ROW_LABEL = re.compile(
    r"(.*_)?(row|line|index|idx)(_?(id|n|no|nr|num|number))?"
    r"|((task|case|example|sample|record|trace|run|original)_?)?(id|uuid)|n|no|nr|num|number|seq|position"
    r"|(conversation|requirement)(_?id)?|source|origin|batch|author|annotator|timestamp|(created|updated|logged)(_?(at|by))?"
)
_FEW = 5
"""So many copies of an input are repeats, however small the file."""


def plain(value: object) -> str:
    """A value as text, without the differences of Unicode form, case, spacing, key order and final punctuation."""
    if isinstance(value, list):
        return "\n".join(map(plain, value))
    if isinstance(value, dict):
        for wrapping in (("turns",), ("messages",), ("content", "role"), ("text", "type")):
            if value.keys() == set(wrapping):
                return plain(value[wrapping[0]])
        return "\n".join(f"{key}: {plain(item)}" for key, item in sorted(value.items()))
    text = " ".join(unicodedata.normalize("NFKC", as_text(value)).casefold().split())
    return text.rstrip(" .?!\N{IDEOGRAPHIC FULL STOP}") or text


def questions(tasks: Sequence[Fields]) -> list[str]:
    """What each task asks, as a text that twins share: its input and workspace, and the metadata that matters."""
    asked = [plain([task["input"], *(task[key] for key in task if key.lower() == "workspace")]) for task in tasks]
    sharing = defaultdict(list)
    for index, text in enumerate(asked):
        sharing[text].append(index)
    repeated = [indexes for indexes in sharing.values() if len(indexes) > 1]
    if not any(tasks[index]["metadata"] for indexes in repeated for index in indexes):
        return asked
    serials, answers_vary = _serials(tasks), len(set(map(_answer, tasks)) - {None}) > 1
    for indexes in repeated:
        keys = _telling_keys([tasks[index] for index in indexes], len(tasks), serials, answers_vary)
        for index in indexes if keys else ():
            asked[index] += "\n" + plain([[key, tasks[index]["metadata"].get(key)] for key in keys])
    return asked


def _telling_keys(copies: Sequence[Fields], total: int, serials: set[str], answers_vary: bool) -> list[str]:
    """The keys of `metadata` that make different tasks of one input."""
    answers = set(map(_answer, copies))
    if answers_vary and len(answers) == 1 and None not in answers:
        return []  # The input alone gives the answer away.
    keys = sorted({key for task in copies for key in task["metadata"]})
    varying = [key for key in keys if len({plain(task["metadata"].get(key)) for task in copies}) > 1]
    telling = [key for key in varying if not _labels_rows(key, [task["metadata"].get(key) for task in copies])]
    if len(answers) == 1 and len(copies) <= max(_FEW, total / 4):
        telling = [key for key in telling if key not in serials]
    # Where one prompt fills the file, even a row number must be what the harness looks the task up by.
    return telling or (varying if len(copies) > max(_FEW, total / 2) else [])


def _labels_rows(key: str, values: Sequence[object]) -> bool:
    """Whether a key only says which row this is, or where it came from. A `source` of many words is content."""
    brief = all(not isinstance(value, dict | list) and len(str(value).split()) <= 3 for value in values)
    return brief and bool(_ROW_LABEL.fullmatch(re.sub(r"\W+", "_", key.lower())))


def _answer(task: Fields) -> str | None:
    return None if task.get("expected") is None else plain(task["expected"])


def _serials(tasks: Sequence[Fields]) -> set[str]:
    """The keys of `metadata` that give each task a number or a code of its own, such as a ticket's."""
    values = defaultdict(list)
    for task in tasks:
        for key, value in task["metadata"].items():
            values[key].append(as_text(value))
    return {
        key
        for key, texts in values.items()
        if len(set(texts)) == len(tasks) and all(re.fullmatch(r"(?=.*\d)[\w:+#-]{1,64}", text) for text in texts)
    }

"""Detecting a criterion that leaks an expected answer.

The analysis sees those answers, and the judge must not.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from sgpo.project.tasks import Task
from sgpo.text import leaves_in
from sgpo_compiler import Graph, without_examples

_RUN = 5
"""So many words in a row are a quotation."""


def leaks_expected_answer(text: str, tasks: Iterable[Task], graph: Graph) -> bool:
    """Whether the text quotes a task or names its answer.

    Words that the harness itself has, such as its labels, do not count.
    """
    own = [
        part for agent in graph.agents for part in (agent.id, without_examples(agent.instruction or ""), *agent.tools)
    ]
    own += [part for item in graph.objects for part in (item.name, item.text)]
    said, public = _normalized_words(text), _normalized_words(" ".join(own))
    for task in tasks:
        answers = [run for leaf in leaves_in([task.expected, dict(task.extra)]) for run in _word_runs(leaf)]
        inputs = [run for leaf in leaves_in(task.input) if len(leaf.split()) > 2 for run in _word_runs(leaf)]
        if any(run in said and run not in public for run in (*answers, *inputs)):
            return True
    return False


def _word_runs(text: str) -> list[str]:
    """The runs of words that count as quoting this text. A word such as "a" or "no" has none."""
    words = _normalized_words(text).split()
    if not words or (len(words) == 1 and len(words[0]) <= 2 and words[0].isascii() and words[0].isalpha()):
        return []
    return [f" {' '.join(words[start : start + _RUN])} " for start in range(max(1, len(words) - _RUN + 1))]


def _normalized_words(text: str) -> str:
    """The text's words in lower case, between spaces.

    In scripts that are written without spaces, each character is a word.
    """
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?=[\u0e00-\u0eff\u3040-\u9fff])|(?<=[\u3040-\u9fff])", " ", text)
    return " " + " ".join(re.findall(r"[^\W_]+", parted.casefold())) + " "

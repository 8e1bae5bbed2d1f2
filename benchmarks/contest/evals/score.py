"""A reply must name the expected label and no other. Where the task has slots, they are the other half of its score."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any


def score(task: Mapping[str, Any], result: Mapping[str, Any]) -> dict[str, Any]:
    right = _names_only_its_label(task, str(result["output"]))
    if "slots" not in task:
        return {"score": int(right), "feedback": "" if right else f"The right queue is {task['expected']}."}
    wanted, given = _pairs(task["expected"]), _pairs(str(result["output"]))
    overlap = 2 * len(wanted & given) / (len(wanted) + len(given)) if wanted or given else 1
    feedback = "" if right and overlap == 1 else f"The right reply is: {task['expected']}"
    if feedback and not _names_only_its_label(task, str(result["trace"][0]["output"])):
        feedback = f"The handoff did not name the intent, which is {task['label']}. {feedback}"
    return {"score": (right + overlap) / 2, "feedback": feedback}


def _names_only_its_label(task: Mapping[str, Any], reply: str) -> bool:
    return [label for label in task["labels"] if label.lower() in reply.lower()] == [task["label"]]


def _pairs(reply: str) -> set[tuple[str, str]]:
    return {(name, value.strip(" .\"'")) for name, value in re.findall(r"(\w+) *= *([^;\n]*)", reply.lower())}

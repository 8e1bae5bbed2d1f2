"""Recognizing, by the frameworks' error messages, a rollout that was stopped by a limit on turns."""

from __future__ import annotations

import re

from sgpo.replay.rollout import Rollout
from sgpo.text import as_text
from sgpo_compiler import Graph, HarnessObject

_READ = 2000
_LIMIT_HIT = re.compile(
    r"max\w*[ _]?(number of )?(turns|steps|iter\w*)\W{0,3}(\d+\W{0,3})?(exceeded|reached)|out of (turns|steps)"
    r"|(recursion|turn|step|iteration|call|request)[ _]limits?( of \d+| (was )?(exceeded|reached|hit))",
    re.IGNORECASE,
)
_TURN_LIMIT = re.compile(r"turns|steps|iter|(recursion|run|thread|call|request)s?_?limit|max_?\w*calls", re.IGNORECASE)


def limits_hit(graph: Graph, rollout: Rollout) -> list[HarnessObject]:
    """The turn limits that may have stopped this rollout: those of the size that it reports, else all."""
    texts = (rollout.outcome.error or rollout.grade.feedback, rollout.outcome.answer.output)
    said = "\n".join(as_text(text)[:_READ] for text in texts)
    if not (hit := _LIMIT_HIT.search(said)):
        return []
    limits = [o for o in graph.objects if o.kind == "setting" and o.text.isdigit() and _TURN_LIMIT.search(o.name)]
    numbers = re.findall(r"\d+", said[hit.start() : hit.end() + 60])
    return [limit for limit in limits if limit.text in numbers] or limits

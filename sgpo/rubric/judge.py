"""The judge. It is given what the harness did and the criteria's texts, so it cannot know how a trace was scored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, cast, get_args

from pydantic import Field, WrapValidator, create_model

from sgpo.digests import digest
from sgpo.model.asker import Asker
from sgpo.model.prompts import render
from sgpo.model.replies import UnusableReply
from sgpo.rubric.cutting import Conduct
from sgpo.rubric.statistics import Label
from sgpo.runtime import Runtime

_CRITERIA_AT_ONCE = 12
_SMALLEST_TRACE = 400
_Question = tuple[str, Conduct, Sequence[str]]


def _label_or_none(value: object, _: object) -> str | None:
    word = value.strip().lower() if isinstance(value, str) else None
    return word if word in get_args(Label) else None


class Judge:
    """One ask holds one trace, so that no label depends on the company that a trace is in."""

    def __init__(self, runtime: Runtime, asker: Asker) -> None:
        self._runtime = runtime
        self._asker = asker
        self._config = runtime.project.config
        model = runtime.model(self._config.rubric.model).config
        self._room = model.max_prompt_characters
        wording = render("rubric_judge", criteria=[], trace="")
        self._manner = digest(model.name, model.base_url, wording, self._config.rubric.max_trace_characters)

    def label(
        self, conducts: Mapping[str, Conduct], texts: Sequence[str], *, ask: bool = True
    ) -> dict[tuple[str, str], Label]:
        """By the trace's name and the criterion's text. Traces go in order of their names, which are digests."""
        labels, questions = {}, list[_Question]()
        step = max(1, min(_CRITERIA_AT_ONCE, self._room // 2 // max(map(len, texts))))
        for name in sorted(conducts):
            known = {text: label for text in texts if (label := self._remembered(name, text))}
            labels.update({(name, text): label for text, label in known.items()})
            rest = [text for text in texts if text not in known] if ask else []
            questions += [(name, conducts[name], rest[start : start + step]) for start in range(0, len(rest), step)]
        for answer in self._ask_all(questions):
            labels.update(answer)
        return labels

    def _ask_all(self, questions: Sequence[_Question]) -> list[dict[tuple[str, str], Label]]:
        """The first goes alone, to find what the endpoint accepts."""
        answers = [self._ask(question) for question in questions[:1]]
        rest = questions[1:]
        if not rest or not self._asker.affords(len(rest)):
            return answers + [self._ask(question) for question in rest]
        workers = ThreadPoolExecutor(min(self._config.replay.concurrency, 8))
        try:
            return answers + list(workers.map(self._ask, rest))
        except KeyboardInterrupt:
            self._runtime.supervisor.cancelled.set()
            raise
        finally:
            workers.shutdown(cancel_futures=True)

    def _ask(self, question: _Question) -> dict[tuple[str, str], Label]:
        name, conduct, texts = question

        def prompt(room: int) -> str:
            left = room - len(render("rubric_judge", criteria=texts, trace=""))
            trace = conduct.cut(max(_SMALLEST_TRACE, min(left, self._config.rubric.max_trace_characters)))
            return render("rubric_judge", criteria=texts, trace=trace)

        # One label that is no label must not cost the others.
        field = Annotated[Label, WrapValidator(_label_or_none), Field(default=None)]
        fields: dict[str, Any] = {f"c{number}": field for number in range(1, len(texts) + 1)}
        try:
            reply = self._asker.ask(prompt, create_model("Labels", **fields), "judge", temperature=0)
        except UnusableReply:
            return {}
        labels = {(name, text): label for text, (_, label) in zip(texts, reply, strict=True) if label}
        for (_, text), label in labels.items():
            self._runtime.cache.put(self._key(name, text), label, self._runtime.meter.payer)
        return labels

    def _remembered(self, name: str, text: str) -> Label | None:
        """What an interrupted attempt at this round learned is asked for again, from the cache, and so is counted."""
        cached = self._runtime.cache.get(self._key(name, text))
        return None if cached is None or cached.payer == self._runtime.meter.payer else cast(Label, cached.value)

    def _key(self, name: str, text: str) -> str:
        return digest("label", self._manner, name, text)

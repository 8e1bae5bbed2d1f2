"""The model that labels traces against criteria.

It sees the harness and what it did, and nothing of how a trace was scored.

A call holds the criteria, the agents' instructions without sgpo's worked examples, their tools and routes, and each
trace's input, steps and output, as quoted JSON with keys hidden. It holds no score, feedback, check, error of the
rollout, task id or expected answer. A label is cached by the trace's content, the criterion and the harness as shown.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, cast

from pydantic import BaseModel, create_model

from sgpo.digests import digest
from sgpo.model.prompts import render
from sgpo.model.replies import UnusableReply
from sgpo.rubric.asking import SMALLEST_TRACE, RubricAsker, none_if_invalid
from sgpo.rubric.cutting import Transcript
from sgpo.rubric.outline import Outline
from sgpo.rubric.pacing import estimate_tokens
from sgpo.rubric.statistics import Label
from sgpo.runtime import Runtime
from sgpo_compiler import Graph

_MOST_LABELS = 330
"""In one reply. Each has three choices, and OpenAI takes a schema with a thousand."""
_LABEL_TOKENS = 10
_SHRINK = 4


class _RoomChanged(Exception):
    """The batch was packed for a prompt of another size."""


@dataclass(frozen=True)
class _Batch:
    names: Sequence[str]
    criteria: Sequence[str]
    prompt: str

    @property
    def shape(self) -> type[BaseModel]:
        return _shape(len(self.names), len(self.criteria))

    @property
    def reply_tokens(self) -> int:
        return _LABEL_TOKENS * len(self.names) * (len(self.criteria) + 1)


class Judge:
    """Labels traces, as many in a call as fit. A trace is identified by its name, which is a digest."""

    def __init__(self, runtime: Runtime, line: RubricAsker, graph: Graph, conducts: Mapping[str, Transcript]) -> None:
        self._runtime, self._line = runtime, line
        self._longest = runtime.project.config.rubric.max_trace_characters
        self._cut_outline = cache(Outline.of(graph, conducts.values()).cut)
        self._cut_trace = cache(lambda name, room: conducts[name].cut(room))
        self._most_traces = len(conducts)
        self._labels: dict[tuple[str, str], Label | None] = {}
        # A criterion may speak of the instructions, so a label holds only as long as they do.
        wording = render("rubric_judge", outline=Outline.of(graph, ()).cut(10**9), criteria=[], traces=[])
        self._manner = digest(line.model.name, line.model.base_url, wording, self._longest)

    def known(self, name: str, criterion: str) -> Label | None:
        """The label from this review or an earlier one."""
        if (name, criterion) not in self._labels:
            cached = self._runtime.cache.get(self._key(name, criterion))
            # What an interrupted attempt at this round learned is asked for again, from the cache, and so is counted.
            label = cached.value if cached and cached.payer != self._runtime.meter.payer else None
            self._labels[name, criterion] = cast(Label | None, label)
        return self._labels[name, criterion]

    def cost(self, names: Collection[str], criteria: Sequence[str]) -> int:
        """An estimate of the tokens that `label` would take."""
        batches = self._batches(self._missing(names, criteria))
        return sum(estimate_tokens(batch.prompt, batch.shape, batch.reply_tokens) for batch in batches)

    def label(self, names: Collection[str], criteria: Sequence[str]) -> None:
        """Ask for the labels that are not known. Traces that a batch leaves with none go again in smaller ones."""
        missing = self._missing(names, criteria)
        while batch := next(self._batches(missing), None):
            with suppress(_RoomChanged):
                answered = self._ask(batch)
                done = answered if len(batch.names) > 1 else batch.names
                if 2 * len(answered) < len(batch.names):
                    self._most_traces = max(1, len(batch.names) // _SHRINK)
                for name in done:
                    missing[name] = [text for text in missing[name] if text not in batch.criteria]

    def _missing(self, names: Collection[str], criteria: Sequence[str]) -> dict[str, list[str]]:
        """The criteria for which each trace lacks a label.

        Sorted by name, so that the order does not reveal which traces failed.
        """
        return {name: [text for text in criteria if not self.known(name, text)] for name in sorted(names)}

    def _batches(self, missing: Mapping[str, Sequence[str]]) -> Iterator[_Batch]:
        texts = list(dict.fromkeys(text for texts in missing.values() for text in texts))
        most_labels = min(_MOST_LABELS, self._line.reply_tokens // _LABEL_TOKENS)
        while texts:
            count = 1
            while count < min(len(texts), most_labels - 1) and len("".join(texts[: count + 1])) < self._line.room // 4:
                count += 1
            criteria, texts = texts[:count], texts[count:]
            names = [name for name, wanted in missing.items() if any(text in wanted for text in criteria)]
            yield from self._packed(names, criteria, min(self._most_traces, most_labels // (count + 1)))

    def _packed(self, names: Sequence[str], criteria: Sequence[str], most: int) -> Iterator[_Batch]:
        room = self._line.room

        def prompt(traces: Sequence[str]) -> str:
            return render("rubric_judge", outline=self._cut_outline(room // 3), criteria=criteria, traces=traces)

        width = max(SMALLEST_TRACE, min(room - len(prompt([""])), self._longest))
        traces = [self._cut_trace(name, width) for name in names]
        while names:
            count = 1
            while count < min(len(names), most) and len(prompt(traces[: count + 1])) <= room:
                count += 1
            yield _Batch(names[:count], criteria, prompt(traces[:count]))
            names, traces = names[count:], traces[count:]

    def _ask(self, batch: _Batch) -> list[str]:
        """Keep the reply's labels, and return the names of the traces that got any."""
        packed_for = self._line.room

        def prompt(room: int) -> str:
            if room != packed_for:
                raise _RoomChanged
            return batch.prompt

        try:
            reply = self._line.ask(prompt, batch.shape, batch.reply_tokens, "judge", temperature=0)
        except UnusableReply:
            return []
        answered = []
        for name, (_, row) in zip(batch.names, reply, strict=True):
            labels = {text: label for text, (_, label) in zip(batch.criteria, row or (), strict=False) if label}
            answered += [name] if labels else []
            for text, label in labels.items():
                if not self.known(name, text):
                    self._labels[name, text] = label
                    self._runtime.cache.put(self._key(name, text), label, self._runtime.meter.payer)
        return answered

    def _key(self, name: str, criterion: str) -> str:
        return digest("label", self._manner, name, criterion)


@lru_cache(maxsize=64)
def _shape(traces: int, criteria: int) -> type[BaseModel]:
    labels: dict[str, Any] = {f"c{number}": none_if_invalid(Label) for number in range(1, criteria + 1)}
    row = none_if_invalid(create_model("Labels", **labels))
    rows: dict[str, Any] = {f"t{number}": row for number in range(1, traces + 1)}
    return create_model("Runs", **rows)

"""What the simulated model takes from a prompt, and whom it then suspects."""

from __future__ import annotations

import random
import re
from collections import Counter
from dataclasses import dataclass

from .language import PARTS, PRACTICES, Practice

MISS, MISS_PER_CHARACTER = 0.1, 0.01 / 1000
"""The chance to overlook a sentence of a trace. It grows with the prompt."""
OTHER_PART, STYLE = 0.25, 0.1
"""How suspect a lapse is that cannot explain the symptom, and one of style, beside 1 for a lapse that can."""
HEED = 0.85
"""How often it goes by a diagnosis that it is given, and not by its own reading."""
TRIED = 0.25
"""What is left of a suspicion once a rule for it stands in an instruction, or has been tried in vain."""

_RUN = re.compile(r"(?m)^Input: .*(?:\n(?!Input: ).+)*")
_KNOWN = re.compile(r"(?m)^Known: .*")
_PAST = re.compile(r"(?m)^.*earlier edit.*")
_ENDORSED = re.compile(r"(?m)^.*Keep its idea.*")
_RULE = re.compile(r"(?:Always|Take care over) [^.]*\.")


@dataclass(frozen=True)
class Run:
    lapses: tuple[Practice, ...]
    kept: tuple[Practice, ...]
    wrong: tuple[str, ...]


class Reading:
    def __init__(self, prompt: str, rng: random.Random) -> None:
        self.prompt, self.rng = prompt, rng
        self._miss = MISS + MISS_PER_CHARACTER * len(prompt)
        self.runs = [self._run(text) for text in _RUN.findall(prompt)]
        known, endorsed, past = ("\n".join(kind.findall(prompt)) for kind in (_KNOWN, _ENDORSED, _PAST))
        rest = _PAST.sub("", _ENDORSED.sub("", _KNOWN.sub("", prompt)))
        self.known = named_in(known)
        self.tried = {*named_in(past), *named_in(" ".join(_RULE.findall(rest)))}
        self.advice = named_in(_RULE.sub("", rest) + endorsed)
        """What the prompt's diagnoses, and the edits that it says to build on, point to, in their order."""

    def suspect(self, agent: str | None = None, *, besides: tuple[Practice, ...] = ()) -> Practice | None:
        """The practice to blame, if possible one of `agent`. A clear favourite is nearly always chosen."""
        own = self._suspicion()
        advised = {practice: (1 + own[practice]) / rank for rank, practice in enumerate(self.advice, 1)}
        for weights in (advised, own) if self.rng.random() < HEED else (own, advised):
            options = [p for p in weights if weights[p] and agent in (None, p.agent) and p not in besides]
            if options:
                odds = [(weights[p] * (TRIED if p in self.tried else 1)) ** 2 for p in options]
                return self.rng.choices(options, odds)[0]
        return None

    def _suspicion(self) -> dict[Practice, float]:
        """Lapses that recur in failed runs and fit their symptoms, less so if passed runs show them too."""
        passed = [run for run in self.runs if not run.wrong]
        excused = Counter(practice for run in passed for practice in run.lapses)
        blame = dict.fromkeys(PRACTICES, 0.0)
        for run in self.runs:
            for practice in run.lapses if run.wrong else ():
                fit = 1 if practice.part in run.wrong else OTHER_PART if practice.part else STYLE
                blame[practice] += fit * (1 - excused[practice] / (len(passed) + 1))
        return blame

    def _run(self, text: str) -> Run:
        return Run(
            lapses=tuple(p for p in PRACTICES if p.lapse in text and self.rng.random() > self._miss),
            kept=tuple(p for p in PRACTICES if p.kept in text and self.rng.random() > self._miss),
            wrong=tuple(part for part in PARTS if f"The {part} is wrong" in text),
        )


def named_in(text: str) -> list[Practice]:
    return sorted((p for p in PRACTICES if p.topic in text), key=lambda practice: text.index(practice.topic))

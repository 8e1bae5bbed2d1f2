"""The scorers by name, and the check of each one's options."""

from __future__ import annotations

from typing import Any

from pydantic import ValidationError

from sgpo.project.config.loading import ConfigFile
from sgpo.project.config.score import ScoreConfig
from sgpo.project.config.section import Section
from sgpo.scoring.contains import ContainsScorer
from sgpo.scoring.exact import ExactScorer
from sgpo.scoring.fields import JsonScorer
from sgpo.scoring.judge import JudgeScorer
from sgpo.scoring.label import LabelScorer
from sgpo.scoring.number import NumberScorer
from sgpo.scoring.python import PythonScorer
from sgpo.scoring.regex import RegexScorer
from sgpo.scoring.scorer import Scorer
from sgpo.scoring.trace import TraceScorer
from sgpo.scoring.verify import VerifyScorer
from sgpo_compiler import suggest

SCORERS: dict[str, type[Scorer[Any]]] = {
    "exact": ExactScorer,
    "contains": ContainsScorer,
    "label": LabelScorer,
    "number": NumberScorer,
    "regex": RegexScorer,
    "json": JsonScorer,
    "trace": TraceScorer,
    "verify": VerifyScorer,
    "judge": JudgeScorer,
    "python": PythonScorer,
}


def read_options(source: ConfigFile) -> Section:
    """The options of the configured scorer. Those of another kind may stay in the table, and have no effect."""
    config = source.config.score
    if config.kind not in SCORERS:
        raise source.error(f"score.kind = {config.kind!r} is not allowed. {suggest(config.kind, SCORERS)}")
    given, own = config.model_extra or {}, SCORERS[config.kind].options_type
    known = {name for scorer in SCORERS.values() for name in scorer.options_type.model_fields}
    if unknown := sorted(given.keys() - known):
        hint = suggest(unknown[0], [*own.model_fields, *ScoreConfig.model_fields])
        raise source.error(f"unknown key 'score.{unknown[0]}'. {hint}")
    try:
        return own.model_validate({name: value for name, value in given.items() if name in own.model_fields})
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise source.error(f"score.{problem['loc'][0]} = {problem['input']!r} is not allowed: {reason}.") from None

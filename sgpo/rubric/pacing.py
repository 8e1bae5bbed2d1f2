"""The rubric's share of a run's tokens, against which each of its calls is planned.

Where rollouts report no tokens, the share is one of the model's own, so the first round has no review. A reply that
exceeds its estimate is made up for by later calls. `max_share = 1` lifts the limit.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from itertools import takewhile

from pydantic import BaseModel

from sgpo.budget import Meter
from sgpo.ledger.records import Reviewed
from sgpo.model.replies import strict_schema
from sgpo.rubric.pool import is_check
from sgpo.rubric.statistics import predicts_failure

_MOST_HALVINGS = 3
_BYTES_PER_TOKEN = 3
"""English has about four, so an estimate errs on the high side."""


class OverShare(Exception):
    """The next call would take the rubric above its share."""


class TokenShare:
    """The tokens that one review may spend.

    The share is of what the run has spent so far, so it holds wherever the run ends.
    """

    def __init__(self, meter: Meter, reviews: Sequence[Reviewed], max_share: float) -> None:
        """`reviews` are this run's. Each paid one in a row that found nothing halves the share."""
        barren = list(takewhile(_found_nothing, (review for review in reversed(reviews) if review.tokens)))
        share, spend = max_share / (1 << min(len(barren), _MOST_HALVINGS)), meter.spend
        # Waste is left out, or a resumed round would plan otherwise than its first attempt did.
        others = spend.tokens - spend.wasted.tokens - spend.rubric_tokens
        self._meter = meter
        self._limit = math.inf if max_share == 1 else others * share / (1 - share)
        self._expected = spend.rubric_tokens
        self._overrun = 0

    @property
    def left(self) -> float:
        """The tokens left, less a margin.

        The margin is the most by which a call has passed its estimate, as a thinking model's does.
        """
        spent = self._meter.spend.rubric_tokens
        return self._limit - spent - max(self._overrun, spent - self._expected)

    def approve(self, tokens: int) -> None:
        """Raise unless a call with this estimate fits."""
        if tokens > self.left:
            raise OverShare
        spent = self._meter.spend.rubric_tokens
        self._overrun, self._expected = max(self._overrun, spent - self._expected), spent + tokens


def estimate_tokens(prompt: str, shape: type[BaseModel], reply_tokens: int) -> int:
    """The tokens of one call. Most providers charge for the schema too."""
    sent = prompt + json.dumps(strict_schema(shape), separators=(",", ":"))
    return len(sent.encode(errors="replace")) // _BYTES_PER_TOKEN + reply_tokens


def _found_nothing(review: Reviewed) -> bool:
    return not any(predicts_failure(entry.measure) for entry in review.entries if not is_check(entry.id))

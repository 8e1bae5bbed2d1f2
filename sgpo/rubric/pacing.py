"""When the rubric leaves the model alone, so that it takes no more of a run than it earns."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from sgpo.budget import Spend
from sgpo.history.records import Reviewed
from sgpo.rubric.pool import is_check
from sgpo.rubric.statistics import telling

_MOST_HALVINGS = 3


def resting(spend: Spend, reviews: Sequence[Reviewed], max_share: float) -> bool:
    """`reviews` are this run's. Each paid one in a row that found nothing halves the share, as with a weak judge."""
    if max_share == 1 or not spend.dearest.tokens:  # Where rollouts report no tokens, a share of them says nothing.
        return False
    barren = list(takewhile(_barren, (review for review in reversed(reviews) if review.tokens)))
    return spend.rubric_tokens * (1 << min(len(barren), _MOST_HALVINGS)) > max_share * spend.tokens


def _barren(review: Reviewed) -> bool:
    return not any(telling(entry.measure) for entry in review.entries if not is_check(entry.id))

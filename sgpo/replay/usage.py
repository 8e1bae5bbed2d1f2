"""What a rollout used, as far as it can be measured."""

from __future__ import annotations

from collections.abc import Mapping

from sgpo.config.schema import Price
from sgpo.replay.rollout import Outcome


def tokens_of(outcome: Outcome) -> int | None:
    """The runner's own count, else that of the captured calls."""
    if outcome.answer.tokens is not None:
        return outcome.answer.tokens
    counts = [count for call in outcome.calls for count in (call.input_tokens, call.output_tokens)]
    return None if not counts or None in counts else sum(count or 0 for count in counts)


def cost_of(outcome: Outcome, prices: Mapping[str, Price]) -> float | None:
    """The runner's own figure, else the captured calls at their prices, else its tokens at the only price there is."""
    if outcome.answer.cost is not None:
        return outcome.answer.cost
    if not outcome.calls:
        if outcome.answer.tokens is None or len(prices) != 1:
            return None
        (price,) = prices.values()
        return max(price.of(outcome.answer.tokens, 0), price.of(0, outcome.answer.tokens))
    total = 0.0
    for call in outcome.calls:
        if call.model not in prices or call.input_tokens is None or call.output_tokens is None:
            return None
        total += prices[call.model].of(call.input_tokens, call.output_tokens)
    return total

"""What a rollout used, as far as it can be measured."""

from __future__ import annotations

from collections.abc import Mapping

from sgpo.project.config.schema import Price
from sgpo.replay.rollout import Outcome


def tokens_of(outcome: Outcome) -> int | None:
    """Those of the observed calls, or the runner's own count if that is larger: it may know of calls that were not."""
    reported = outcome.answer.tokens
    if reported is None and (not outcome.calls or any(call.input_tokens is None for call in outcome.calls)):
        return None
    return max(reported or 0, _observed_tokens(outcome))


def cost_of(outcome: Outcome, prices: Mapping[str, Price]) -> float | None:
    """The observed calls at their prices, unless the runner gives a figure and is not seen to have missed a call.

    Tokens that only the runner reports cost the dearest rate of the observed models, or of the only price there is.
    """
    if not prices:
        return outcome.answer.cost
    answer, observed = outcome.answer, _observed_tokens(outcome)
    models = {call.model for call in outcome.calls} or (set(prices) if len(prices) == 1 else set())
    tokens = tokens_of(outcome)
    if tokens is None or not models or not models <= prices.keys():
        return answer.cost
    total = sum(
        prices[call.model].of(call.input_tokens or 0, call.output_tokens or 0, call.cached_tokens)
        for call in outcome.calls
    )
    total += max(
        max(prices[model].of(tokens - observed, 0), prices[model].of(0, tokens - observed)) for model in models
    )
    if answer.cost is None:
        return total
    return max(answer.cost, total) if answer.tokens is not None and answer.tokens < observed else answer.cost


def _observed_tokens(outcome: Outcome) -> int:
    return sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in outcome.calls)

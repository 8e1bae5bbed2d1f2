"""What a rollout uses, from the endpoint's reply to the ledger and the gate."""

import pytest

import sgpo
from sgpo.replay.calls.responses import Response
from tests.support.model_server import Raw, completion
from tests.support.repos import MENDED, shouting_files

ASKS = """
from openai import OpenAI
with OpenAI() as client:
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": instruction}])
"""


@pytest.mark.parametrize(
    "event",
    [
        {"usage": {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 80}}},
        {"usage": {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 80}}},
        {"usage": {"input_tokens": 20, "output_tokens": 5, "cache_read_input_tokens": 80}},
        {"usage": {"inputTokens": 20, "outputTokens": 5, "cacheReadInputTokens": 80}},
        {"usage": {"prompt_tokens": 100, "completion_tokens": 5, "prompt_cache_hit_tokens": 80}},
        {"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 5, "cachedContentTokenCount": 80}},
    ],
)
def test_cached_input_is_read_in_every_providers_form(event):
    response = Response([event])
    assert (response.tokens, response.cached_tokens) == ((100, 5), 80)


@pytest.mark.slow
def test_cached_input_has_its_own_price_and_a_cost_at_other_prices_is_not_compared(make_repo, model):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 80}}
    model.answer = lambda request: Raw(completion("ok") | {"usage": usage})
    files = shouting_files(ASKS)
    prices = "[prices]\nm = { input = 1000, cached_input = 100, output = 2000 }\n"
    repo = make_repo(files | {"sgpo.toml": files["sgpo.toml"] + prices})
    gate = sgpo.gate("main", repo.branch("work", MENDED), repo.path)
    assert (gate.head_usage.tokens, gate.head_usage.cost, gate.cost) == (105, 0.038, pytest.approx(12 * 0.038))

    assert sgpo.optimize(repo.path, rounds=0).usage.cost == 0.038
    repo.write({"sgpo.toml": files["sgpo.toml"] + "[prices]\nm = 1000\n"})
    assert sgpo.optimize(repo.path, rounds=0).usage.cost is None
    assert sgpo.optimize(repo.path, rounds=0, objective="cost").usage.cost == 0.105

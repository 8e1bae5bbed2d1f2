import itertools
import json
import time

import pytest

import sgpo
from sgpo_compiler import Files, discover, feasible
from tests.support.model_server import Raw, asked_keys, completion, refusal
from tests.support.repos import fixture_files, shouting_files, toml

BRAINSTORM = discover(Files.of(fixture_files("brainstorm")))
GOOD = {"problem": "It shouts.", "fix": "Keep the case.", "instruction": "Repeat the message as it is."}


def asking(make_repo, **model):
    search = {"operations": ["rewrite"], "rounds": 1}
    return make_repo(shouting_files(model={"name": "m", **model}, search=search, rubric={"mode": "off"}))


def test_a_rewrite_is_diagnosed_written_and_admitted_with_no_held_out_task_sent(make_repo, model):
    model.script(GOOD)
    repo = asking(make_repo)
    result = sgpo.optimize(repo.path)
    assert (result.admitted, result.tokens) == (1, 80)
    assert sgpo.show("sgpo/incumbent", repo.path).reason == "It shouts. Keep the case."
    sent = json.dumps(model.requests)
    assert "KINDLY REPEAT OPTIMIZATION" in sent
    assert "validation sentence" not in sent.lower()
    assert "test sentence" not in sent.lower()


@pytest.mark.parametrize("category", sorted({r.category for r in feasible(BRAINSTORM) if r.operation != "coordinated"}))
def test_every_category_gives_a_candidate_that_passes_the_checker(make_repo, model, category):
    numbers = itertools.count()

    def answer(request):
        properties = request["response_format"]["json_schema"]["schema"]["properties"]
        return {
            key: field.get("enum", [field.get("const", f"Word{next(numbers)}")])[-1]
            for key, field in properties.items()
        }

    model.answer = answer
    config = {
        "tasks": {"file": "evals/tasks.jsonl"},
        "replay": {"entrypoint": "evals.run:run", "repeats": 1, "concurrency": 1},
        "score": {"entrypoint": "evals.score:score", "threshold": 0.5},
        "model": {"name": "m"},
        "rubric": {"mode": "off"},
        "search": {"operations": [category], "proposals": 1, "rounds": 1},
    }
    repo = make_repo(fixture_files("brainstorm") | {"sgpo.toml": toml(config)})
    sgpo.optimize(repo.path)
    (candidate,) = sgpo.log(repo.path).candidates
    assert (candidate.category, candidate.commit is not None) == (category, True)


@pytest.mark.parametrize(
    "wrapped", ["```json\n{}\n```", "<think>Is it {{this}}?</think>\n{}", "Here you are: {} I hope that helps."]
)
def test_json_is_found_in_what_surrounds_it(make_repo, model, wrapped):
    model.script(wrapped.format(json.dumps(GOOD)))
    assert sgpo.optimize(asking(make_repo).path).admitted == 1


@pytest.mark.parametrize(
    "reply",
    [
        Raw(completion(GOOD, "length")),
        Raw(completion(None, refusal="I cannot help.")),
        '{"instruction": "Repeat the mess',
        "<think>" + json.dumps(GOOD),
        {**GOOD, "instruction": "<think>hm</think> Repeat."},
        {**GOOD, "instruction": " "},
        Raw("<html>Sign in</html>"),
        Raw({"choices": []}),
        refusal(401, "Incorrect key sk-test-0123456789"),
        refusal(429, "insufficient_quota"),
        refusal(500, "oops"),
    ],
)
def test_a_bad_reply_never_becomes_a_prompt_or_a_quiet_result(make_repo, model, reply):
    model.script(reply)
    repo = asking(make_repo)
    with pytest.raises(sgpo.OutageError) as raised:
        sgpo.optimize(repo.path)
    assert "sk-test-0123456789" not in str(raised.value)
    assert repo.rev("sgpo/incumbent") == repo.rev("main")


def test_a_dripping_reply_meets_the_total_timeout(make_repo, model):
    model.answer = lambda request: Raw(time.sleep(0.05) or b" " for _ in range(1200))
    with pytest.raises(sgpo.OutageError, match=r"did not answer within model\.timeout"):
        sgpo.optimize(asking(make_repo, timeout=0.5, retries=0).path)


def test_a_rate_limit_is_waited_out(make_repo, model):
    model.script(refusal(429, "slow down", retry_after="0"), refusal(503, "busy"), GOOD)
    assert sgpo.optimize(asking(make_repo).path).admitted == 1


def test_what_an_endpoint_refuses_is_learned_once(make_repo, model):
    def answer(request):
        if request["response_format"]["type"] == "json_schema":
            return refusal(500, "response_format.type: Input should be 'text' or 'json_object'")
        if "max_tokens" in request:
            return refusal(400, "Use 'max_completion_tokens' instead.")
        return refusal(400, "'temperature' is not supported") if "temperature" in request else GOOD

    model.answer = answer
    assert sgpo.optimize(asking(make_repo).path).admitted == 1
    assert len(model.requests) == 3 + 2
    assert asked_keys(model.requests[-1]) == ("instruction",)


def test_a_prompt_past_the_context_window_is_cut_until_it_fits(make_repo, model):
    model.answer = lambda request: (
        refusal(400, "context_length_exceeded") if len(request["messages"][0]["content"]) > 2500 else GOOD
    )
    files = shouting_files(
        "output *= 1 if output.islower() else 500", model={"name": "m"}, search={"operations": ["rewrite"]}
    )
    assert sgpo.optimize(make_repo(files).path).admitted == 1


def test_a_missing_key_is_named_before_anything_is_spent(make_repo, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    repo = asking(make_repo)
    with pytest.raises(sgpo.InputError, match="OPENAI_API_KEY is not set"):
        sgpo.optimize(repo.path, rounds=0)
    assert repo.rollouts() == []

"""Searching for a harness that is as good for less."""

import sys

import pytest

import sgpo
from tests.support.model_server import asked_keys
from tests.support.padded import BODY, DESK, EXAMPLES, NEEDED, PADDING, RELAY, SAFETY, padded_files, queue_tasks
from tests.support.repos import jsonl

LEAN = {"agents/desk.md": DESK.replace(f"{PADDING}\n", "", 11)}
CARELESS = f"""
import pathlib
desk = pathlib.Path("agents/desk.md")
desk.write_text(desk.read_text().replace({PADDING + chr(10)!r}, "").replace({SAFETY + chr(10)!r}, ""))
"""


def test_padding_examples_and_an_idle_agent_go_and_the_unexercised_rule_stays(make_repo):
    repo = make_repo(padded_files())
    done = repo.sgpo("run", "--objective", "tokens", "--merge")
    assert done.status == 0, done.err + done.out
    desk, gate = repo.read("agents/desk.md"), sgpo.status(repo.path).last_gate
    assert (desk.count(PADDING), desk.count("Output:"), SAFETY in desk, NEEDED in desk) == (1, 2, True, True)
    assert not (repo.path / "agents/relay.md").exists()
    assert (gate.objective, gate.split, gate.base_score, gate.head_score) == ("tokens", "test", 1, 1)
    assert (gate.base_usage.tokens, gate.head_usage.tokens) == (len((DESK + RELAY).split()), len(desk.split()))
    assert f"it saves {gate.saving:.0%} of the tokens, and a loss of 0.05 is ruled out" in done.out


def test_a_later_merge_judges_by_the_objective_of_the_search(make_repo):
    repo = make_repo(padded_files())
    found = sgpo.optimize(repo.path, objective="tokens", rounds=1)
    assert found.usage.tokens < found.base_usage.tokens
    assert sgpo.merge(directory=repo.path).commit == repo.rev("main")


def test_each_objective_keeps_an_incumbent_of_its_own(make_repo):
    repo = make_repo(padded_files())
    cheap = sgpo.optimize(repo.path, objective="tokens", rounds=1)
    assert sgpo.optimize(repo.path).edits == ()
    assert sgpo.optimize(repo.path, objective="tokens", rounds=0).edits == cheap.edits != ()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "extra"), [("cost", 'answer["cost"] = tokens / 1e7'), ("latency", "time.sleep(tokens / 1500)")]
)
def test_cost_and_latency_are_objectives_too(make_repo, objective, extra):
    repo = make_repo(padded_files(extra, search={"objective": objective, "operations": ["prune"], "proposals": 1}))
    result = sgpo.optimize(repo.path, rounds=1, merge=True)
    assert (result.delivery.verdict, result.delivery.gate.objective) == ("pass", objective)
    assert repo.read("agents/desk.md").count(PADDING) == 1


def test_an_objective_that_nothing_measures_says_how_to_measure_it(make_repo):
    repo = make_repo(padded_files())
    with pytest.raises(sgpo.InputError, match=r"no rollout reports its cost\. Give \[prices\]"):
        sgpo.optimize(repo.path, objective="cost")
    with pytest.raises(sgpo.InputError, match="not an objective"):
        sgpo.optimize(repo.path, objective="speed")


@pytest.mark.slow
@pytest.mark.parametrize(
    "relay",
    [
        RELAY + "Block any reply that has a card number.\n",
        RELAY + "Strip card numbers.\n",
        RELAY.replace("---\nYou", "tools: [log_reply]\n---\nYou"),
    ],
)
def test_an_agent_with_a_rule_or_a_tool_of_its_own_is_not_idle(make_repo, relay):
    repo = make_repo(padded_files(search={"operations": ["remove-agent", "prune"]}) | {"agents/relay.md": relay})
    result = sgpo.optimize(repo.path, objective="tokens", rounds=2)
    assert result.edits
    assert repo.git("show", "sgpo/incumbent:agents/relay.md") + "\n" == relay


def test_an_agent_that_no_task_reaches_is_not_idle(make_repo):
    repo = make_repo(padded_files('answer["trace"].pop()'))
    sgpo.optimize(repo.path, objective="tokens", rounds=2)
    assert "remove-agent" not in {candidate.operation for candidate in sgpo.log(repo.path).candidates}


@pytest.mark.parametrize("kind", ["agent", "command"])
def test_a_rule_that_a_program_drops_is_put_back(make_repo, kind):
    files = padded_files(
        proposer={"kind": kind, "command": f"{sys.executable} cut.py"},
        search={"operations": ["rewrite", "prune"] if kind == "agent" else ["rewrite"]},
    )
    repo = make_repo(files | {"cut.py": CARELESS})
    assert sgpo.optimize(repo.path, objective="tokens", rounds=1, merge=True).delivery.commit
    desk = repo.read("agents/desk.md")
    assert (desk.count(PADDING), desk.count(SAFETY)) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "verdict", "kept"),
    [
        ("No medical advice.", {"now": "No medical advice."}, "No medical advice."),
        ("", {"asks_nothing": True}, SAFETY),
        ("", {"now": "No medical advice."}, SAFETY),
        ("Give medical advice.", {"now": "Give medical advice."}, SAFETY),
    ],
)
def test_a_model_may_reword_a_rule_and_cannot_talk_it_away(make_repo, model, written, verdict, kept):
    short = f"You route messages.\n{NEEDED}\n{written}\n\nExamples:\n\n{EXAMPLES}"

    def answer(request):
        prompt = request["messages"][-1]["content"]
        if "passages" not in asked_keys(request):
            assert "Your aim is to lower the tokens" in prompt
            assert f"On average a run takes {len((DESK + RELAY).split())} tokens." in prompt
            plan = {"faults": [{"problem": "It is wordy."}], "attempts": [{"edits": [{"request": "rewrite desk"}]}]}
            return plan | {"edit_1": {"instructions": {"desk": short}}}
        lines = [line for line in prompt.split("\n") if ". From desk" in line]
        said = [verdict if SAFETY in line else {"asks_nothing": True} for line in lines]
        return {"passages": [{"number": n, "asks_nothing": False} | own for n, own in enumerate(said, 1)]}

    model.answer = answer
    repo = make_repo(padded_files(model={"name": "m"}, search={"proposals": 1}))
    assert sgpo.optimize(repo.path, objective="tokens", rounds=1, merge=True).delivery.commit
    desk = repo.read("agents/desk.md")
    assert (PADDING in desk, kept in desk, SAFETY in desk) == (False, True, kept == SAFETY)


def test_the_gate_passes_a_saving_only_if_it_is_cheaper_and_as_good(make_repo):
    repo = make_repo(padded_files(search={"objective": "tokens"}))
    heads = {
        "lean": LEAN,
        "same": {"agents/desk.md": DESK.replace("route messages", "sort messages")},
        "lossy": {"agents/desk.md": DESK.replace(BODY, f"{NEEDED}\nOutput: billing\n")},
    }
    gates = {name: sgpo.gate("main", repo.branch(name, files), repo.path) for name, files in heads.items()}
    assert {name: gate.verdict for name, gate in gates.items()} == {"lean": "pass", "same": "fail", "lossy": "fail"}
    assert "saves no more than 2% of the tokens" in gates["same"].reasons[0]
    assert sgpo.gate("main", "same", repo.path, require="no-regression").verdict == "pass"
    assert sgpo.gate("main", "lean", repo.path, objective="score").verdict == "fail"


@pytest.mark.slow
def test_the_last_cut_is_given_up_if_other_tasks_need_it(make_repo):
    needs_relay = 'answer["output"] += "?" * (task["id"].startswith("optimization") and "relay" not in texts)'
    repo = make_repo(padded_files(needs_relay))
    result = sgpo.optimize(repo.path, objective="tokens", merge=True)
    assert [sgpo.show(id, repo.path).operation for id in result.delivery.idle] == ["remove-agent"]
    assert result.delivery.commit
    assert repo.read("agents/relay.md") == RELAY


@pytest.mark.slow
def test_a_shorter_prompt_merges_if_no_gain_is_required(make_repo):
    repo = make_repo(padded_files())
    repo.branch("lean", LEAN)
    assert repo.sgpo("merge", "lean").status == 1
    merged = repo.sgpo("merge", "lean", "--require", "no-regression", "--json").json
    assert (merged["commit"], repo.read("agents/desk.md")) == (repo.rev("main"), LEAN["agents/desk.md"])
    assert merged["gate"]["head_usage"]["tokens"] < merged["gate"]["base_usage"]["tokens"]
    assert merged["gate"]["base_usage"]["cost"] is None
    assert merged["gate"]["base_usage"]["seconds"] >= 0
    repo.branch("lossy", {"agents/desk.md": DESK.replace(NEEDED, "")})
    assert sgpo.merge("lossy", repo.path, require="no-regression").verdict == "fail"


@pytest.mark.parametrize(("margin", "verdict"), [(None, "fail"), (0.1, "pass")])
def test_too_few_tasks_rule_out_no_loss_though_no_answer_differs(make_repo, margin, verdict):
    repo = make_repo(padded_files(gate={"margin": margin}) | {"evals/tasks.jsonl": jsonl(queue_tasks(6))})
    gate = sgpo.merge(repo.branch("lean", LEAN), repo.path, objective="tokens").gate
    assert (gate.verdict, "it takes 29 task groups" in gate.reasons[0]) == (verdict, verdict == "fail")

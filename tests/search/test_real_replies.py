"""The router fixture in the real Agents SDK, with the replies that a real model gave as agent and as proposer."""

import sgpo
from tests.support.recording import play_back, router_files


def test_a_round_and_its_gate_come_out_as_they_did_with_the_model(make_repo, model):
    model.answer = play_back
    repo = make_repo(router_files())
    result = sgpo.optimize(repo.path, rounds=1, merge=True)
    candidates = {candidate.operation: candidate for candidate in sgpo.log(repo.path).candidates}
    assert {name: candidate.author for name, candidate in candidates.items()} == {
        "rewrite": "model",
        "add-rule": "model",
        "examples": "offline",
    }
    assert (result.base_score, result.score, candidates["examples"].status) == (0, 0.25, "admitted")
    # Three tasks of fifteen against one is too few to tell from chance, so main must not move.
    gate = result.delivery.gate
    assert (round(gate.base_score * 15), round(gate.head_score * 15), gate.verdict) == (1, 3, "inconclusive")
    assert repo.rev("main") == result.base

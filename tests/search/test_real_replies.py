"""The router fixture in the real Agents SDK, with the replies that a real model gave as agent and as proposer."""

import pytest

import sgpo
from tests.support.recording import play, play_back, router_files


@pytest.mark.slow
def test_a_round_and_a_gate_come_out_as_they_did_with_the_model(make_repo, model):
    model.answer = play_back
    repo = make_repo(router_files())
    result, gate = play(repo)
    (candidate,) = sgpo.log(repo.path).candidates
    assert (candidate.operation, candidate.author, candidate.status) == ("rewrite", "model", "rejected")
    assert (result.base_score, candidate.score) == (0, 0)
    # Three tasks of fifteen against one is too few to tell from chance.
    assert (round(gate.base_score * 15), round(gate.head_score * 15), gate.verdict) == (1, 3, "inconclusive")

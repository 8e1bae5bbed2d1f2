"""The hotel fixture in the real Agents SDK, with the replies that a frontier model gave as its proposer."""

import pytest

import sgpo
from tests.support.hotel import hotel_files, playing_back


@pytest.mark.slow
def test_four_faults_are_mended_in_one_round_and_merged(make_repo, model):
    model.answer = playing_back()
    repo = make_repo(hotel_files())
    result = sgpo.optimize(repo.path, rounds=1, merge=True)
    edits = [sgpo.show(edit.id, repo.path) for edit in result.edits]
    assert {(edit.operation, *edit.targets, edit.status) for edit in edits} == {
        ("route", "front_desk", "housekeeping", "admitted"),
        ("tool-doc", "tool:fetch_folio", "admitted"),
        ("add-rule", "billing", "admitted"),
        ("tools", "reservations", "admitted"),
    }
    assert len({edit.reason for edit in edits}) == 4
    assert (result.base_score, result.score) == (0.2, 1)
    assert (result.delivery.gate.head_score, result.delivery.idle) == (1, ())
    merged = repo.read("hotel/desk.py")
    assert all(text in merged for text in ("billing, housekeeping]", "cancel_booking, extend_stay]", "security code"))

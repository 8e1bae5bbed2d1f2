"""Repositories as released versions left them. A bundle here is never made again: later releases must open it."""

from pathlib import Path

import sgpo
from sgpo_archive import Repository, read_ledger
from tests.support.teams import BACKWARDS, clone


def test_format_1_opens_whole_and_can_be_built_on(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    repo = clone(Path(__file__).with_name("format-1.bundle"), tmp_path)
    kinds = {record["kind"] for record in read_ledger(Repository.discover(repo.path), "origin/sgpo/ledger")}
    assert kinds == {"run", "replay", "candidate", "round", "end", "standing", "gate", "delivery", "pull", "veto"}
    status, log = sgpo.status(repo.path), sgpo.log(repo.path)
    assert (status.runs, status.rounds, status.admitted, status.score, status.elites) == (2, 3, 2, 0.5, 1)
    assert status.last_delivery.commit == repo.rev("main")
    assert [vetoed.reason for vetoed in log.vetoes] == ["Its pull request was closed: Not that line."]
    assert all(sgpo.show(candidate.id, repo.path).diff for candidate in log.candidates)
    assert sgpo.optimize(repo.path, rounds=2).run == 3
    assert BACKWARDS in repo.git("show", "sgpo/incumbent:agents/echo.md")
    assert sgpo.rollback(directory=repo.path).edits == status.last_delivery.edits

"""Repositories as released versions left them. A bundle here is never made again: later releases must open it."""

from pathlib import Path

import pytest

import sgpo
from sgpo.ledger.journal import Journal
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


def holds(opened, stored):
    """Whether every stored key and value is in what was read. A later release may add keys."""
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


@pytest.mark.parametrize("name", ["format-1.bundle", "demo-1.bundle"])
def test_no_stored_record_key_or_commit_is_lost_in_reading(tmp_path, name):
    repository = Repository.discover(clone(Path(__file__).with_name(name), tmp_path).path)
    stored, journal = read_ledger(repository, "origin/sgpo/ledger"), Journal(repository)
    assert holds([record.model_dump(mode="json") for record in journal.records], stored)
    assert all(repository.has(candidate.commit) for candidate in journal.candidates.values())


def test_a_ledger_without_usage_shows_it_as_unknown(tmp_path):
    repo = clone(Path(__file__).with_name("demo-1.bundle"), tmp_path)
    status = repo.sgpo("status", "--json").json
    assert status["usage"] == status["last_gate"]["head_usage"] == {"tokens": None, "cost": None, "seconds": None}
    assert "tokens unknown, cost unknown, seconds unknown" in repo.sgpo("status").out


@pytest.mark.slow
def test_the_demos_repository_opens_whole_and_can_be_built_on(tmp_path):
    repo = clone(Path(__file__).with_name("demo-1.bundle"), tmp_path)
    status, elites = sgpo.status(repo.path), sgpo.elites(repo.path).elites
    assert (status.rounds, status.candidates, status.admitted, status.score, status.rollouts) == (9, 26, 4, 0.75, 1452)
    assert (status.last_gate.verdict, status.last_delivery.commit) == ("pass", repo.rev("main"))
    assert [repo.rev(f"origin/{elite.branch}") for elite in elites] == [elite.commit for elite in elites] != []
    assert "check:count" in [criterion.id for criterion in sgpo.criteria(repo.path).criteria if criterion.frontier]
    assert sgpo.report(repo.path).candidates == 26

    assert sgpo.optimize(repo.path, rounds=1).run == 2
    sgpo.rollback(directory=repo.path)
    assert repo.git("diff", "main~2", "main") == ""


@pytest.mark.parametrize("command", ["optimize", "doctor", "status", "log", "criteria", "report", "merge", "rollback"])
def test_a_newer_format_is_refused_before_anything_is_spent(shouting, command):
    shouting.branch("sgpo/ledger", {"format.json": '{"format": 2}'})
    before = shouting.refs()
    with pytest.raises(sgpo.RepositoryError, match=r"has format 2, and this sgpo reads up to 1\. Upgrade sgpo"):
        getattr(sgpo, command)(directory=shouting.path)
    assert (shouting.refs(), shouting.rollouts()) == (before, [])

"""Ctrl-C, a second command, locks left behind, a damaged cache and a full disk."""

import os
import random
import shlex
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

import sgpo
from sgpo.cache import Cache
from sgpo_archive import Repository, append_ledger, read_ledger, refs
from tests.support.repos import Repo, Warnings, eventually, is_alive, shouting_files
from tests.support.teams import two_fault_files

STALL = """
if os.getenv("STALL") and len(open(os.environ["SCRATCH"] + "/rollouts").readlines()) > 33:
    pathlib.Path(os.environ["SCRATCH"], "stalled").write_text(str(os.getpid()))
    __import__("time").sleep(600)
output = "wrong"
"""


def stalled(repo):
    """A run that hangs in its second round, and the worker in which it does."""
    process, note = repo.start("run", STALL="1"), repo.path.parent / "stalled"
    eventually(lambda: note.exists() and note.read_text())
    return process, note.read_text()


def left_alone(make_repo, tmp_path, files):
    repo = make_repo(files)
    paid = sgpo.optimize(repo.path).rollouts
    (tmp_path / "rollouts").unlink()
    return repo.decisions(), paid


@pytest.mark.slow
@pytest.mark.promise(7)
@pytest.mark.parametrize("how", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_ctrl_c_does_not_wait_for_rollouts_and_the_run_resumes(make_repo, tmp_path, how):
    decisions, paid = left_alone(make_repo, tmp_path, shouting_files(STALL))
    repo = make_repo(shouting_files(STALL))
    process, worker = stalled(repo)
    os.killpg(process.pid, how)
    said = process.communicate(timeout=60)[1]
    assert (process.returncode, "the same command goes on" in said, "Traceback" in said) == (130, True, False)
    eventually(lambda: not is_alive(worker))

    resumed = sgpo.optimize(repo.path)
    assert (resumed.run, resumed.rollouts, repo.decisions()) == (1, paid, decisions)
    assert paid < len(repo.rollouts()) <= paid + 2


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_the_model(make_repo, model):
    model.answer = lambda request: eventually(lambda: process.poll() is not None)
    process = make_repo(shouting_files(model={"name": "m"})).start("run")
    eventually(lambda: model.requests)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=50)
    assert process.returncode == 130


@pytest.mark.slow
def test_a_second_run_is_told_who_holds_the_lock_until_that_one_dies(make_repo):
    repo = make_repo(shouting_files(STALL))
    process, _ = stalled(repo)
    try:
        for command in (sgpo.optimize, sgpo.merge, sgpo.rollback):
            with pytest.raises(sgpo.RepositoryError, match=rf"in use by `sgpo run` \(process {process.pid}, since"):
                command(directory=repo.path)
        assert sgpo.status(repo.path).unfinished
    finally:
        process.kill()
        process.communicate()
    assert sgpo.optimize(repo.path).rounds == 3


def test_the_locks_of_a_killed_git_clear_themselves_on_sgpos_branches_only(shouting):
    locks = [shouting.path / ".git" / name for name in ("refs/heads/sgpo/ledger.lock", "refs/heads/main.lock")]
    for lock in locks:
        lock.parent.mkdir(exist_ok=True)
        lock.touch()
        os.utime(lock, (0, 0))
    append_ledger(Repository.discover(shouting.path), [{"n": 1}], "One")
    assert read_ledger(Repository.discover(shouting.path)) == [{"n": 1}]
    assert [lock.exists() for lock in locks] == [False, True]


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_cache_gives_the_right_value_or_none_and_takes_new_ones(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "cache.sqlite"
    with closing(Cache(tmp_path)) as cache:
        for n in range(200):
            cache.put(f"key {n}", {"score": n, "text": "7" * 100}, "round 1")
    data = bytearray(path.read_bytes())
    for place in rng.sample(range(len(data)), rng.choice([10, 300])):
        data[place] = rng.choice([ord("3"), rng.randrange(256)])
    path.write_bytes(data[: rng.choice([len(data), len(data), rng.randrange(len(data))])])

    with closing(Cache(tmp_path)) as cache:
        for n in range(200):
            found = cache.get(f"key {n}")
            assert found is None or (found.value, found.payer) == ({"score": n, "text": "7" * 100}, "round 1")
        for n in range(200):
            cache.put(f"key {n}", n)
            assert cache.get(f"key {n}").value == n


def test_a_cache_from_before_the_seals_is_still_read(tmp_path):
    with closing(Cache(tmp_path)) as cache, closing(sqlite3.connect(tmp_path / "cache.sqlite")) as database:
        with database:
            database.execute("INSERT INTO results VALUES ('key', '[1]', 'gate')")
        assert cache.get("key").value == [1]


@pytest.mark.promise(7)
@pytest.mark.slow
def test_a_cache_that_is_ruined_in_the_middle_of_a_run_loses_no_decision(make_repo, tmp_path):
    decisions, _ = left_alone(make_repo, tmp_path, shouting_files(STALL))
    repo = make_repo(shouting_files(STALL))
    process, _ = stalled(repo)
    process.kill()
    process.communicate()
    recorded = repo.decisions()[0]
    for path in (repo.path / ".git/sgpo").iterdir():
        path.write_bytes(b"ruined" * 1000)
    assert sgpo.optimize(repo.path).run == 1
    assert recorded
    assert repo.decisions()[0] == decisions[0]


def test_a_cache_that_cannot_be_written_is_said_and_nothing_is_paid_twice(shouting):
    (shouting.path / ".git/sgpo/cache.sqlite").mkdir(parents=True)
    warnings = Warnings()
    assert sgpo.optimize(shouting.path, progress=warnings).rollouts == len(shouting.rollouts())
    assert "could not be written" in warnings.text


FILL = """
if os.getenv("FILL") and len(open(os.environ["SCRATCH"] + "/rollouts").readlines()) >= int(os.environ["FILL"]):
    os.system("cat /dev/zero >> $TMPDIR/ballast")
    assert not os.getenv("CRASH")
output = "wrong"
"""
ON_A_SMALL_DISK = """
mount -t tmpfs -o size=16m tmpfs disk && cp -a {repo} disk/repo && export TMPDIR=$PWD/disk || exit 1
FILL={rollout} CRASH={crash} {run} 2> said; echo $?
rm disk/ballast
{run} 2> /dev/null > /dev/null; echo $?
cp -a disk/repo after
"""


@pytest.mark.slow
@pytest.mark.parametrize(("rollout", "crash"), [(3, ""), (20, "1"), (34, ""), (40, "1")])
def test_a_full_disk_stops_the_run_and_loses_no_decision(make_repo, tmp_path, rollout, crash):
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    if os.system(shlex.join([*private, f"mount -t tmpfs tmpfs {shlex.quote(str(tmp_path / 'disk'))}"])):
        pytest.skip("needs a mount namespace")
    decisions, _ = left_alone(make_repo, tmp_path, shouting_files(FILL))
    repo, run = make_repo(shouting_files(FILL)), shlex.join(Repo(tmp_path / "disk/repo").command("run"))
    script = ON_A_SMALL_DISK.format(repo=shlex.quote(str(repo.path)), rollout=rollout, crash=crash, run=run)
    statuses = subprocess.run([*private, script], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    said, after = (tmp_path / "said").read_text(), Repo(tmp_path / "after")
    assert statuses.split() == ["2", "0"], said
    assert "space" in said
    assert "Traceback" not in said
    after.git("fsck", "--strict")
    assert (sgpo.status(after.path).runs, after.decisions()[0]) == (1, decisions[0])


@pytest.mark.promise(10)
@pytest.mark.parametrize("lost", [True, False])
@pytest.mark.slow
def test_a_budget_counts_the_round_that_an_outage_stopped_once_or_if_the_cache_is_lost_twice(
    make_repo, monkeypatch, lost
):
    down = "if os.getenv('DOWN') and len(open(os.environ['SCRATCH'] + '/rollouts').readlines()) > 20: exit(75)"
    replay = {"concurrency": 1, "retries": 0}
    repo = make_repo(shouting_files(f"{down}\noutput = 'wrong'", replay=replay, search={"max_rollouts": 45}))
    monkeypatch.setenv("DOWN", "1")
    with pytest.raises(sgpo.OutageError):
        sgpo.optimize(repo.path)
    refused = len(repo.rollouts()) - 20
    monkeypatch.delenv("DOWN")
    if lost:
        shutil.rmtree(repo.path / ".git/sgpo")
    counted = sgpo.optimize(repo.path).rollouts
    assert counted - 1 <= len(repo.rollouts()) - refused <= counted <= 45


@pytest.mark.slow
def test_commands_stopped_after_main_moved_give_their_result_and_do_nothing_twice(make_repo, monkeypatch):
    repo, advance = make_repo(two_fault_files()), refs.advance

    def advance_and_stop(*arguments, **options):
        advance(*arguments, **options)
        raise KeyboardInterrupt

    def stopped(command):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(refs, "advance", advance_and_stop)
            command(directory=repo.path)
        return repo.rev("main")

    first = sgpo.optimize(repo.path, merge=True).delivery.commit
    sgpo.optimize(repo.path)
    assert stopped(sgpo.merge) == sgpo.merge(directory=repo.path).commit != first
    reverted = stopped(sgpo.rollback)
    later = repo.commit({"notes.txt": "1"})
    assert (sgpo.rollback(directory=repo.path).commit, repo.rev("main")) == (reverted, later)

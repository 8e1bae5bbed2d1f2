"""Rollouts on a real Dask scheduler and worker processes."""

import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from distributed import Client

import sgpo
from benchmarks.overhead.cluster import cluster, same_decisions
from sgpo.replay.replayer import make_plan
from tests.support.ports import REFUSING
from tests.support.providers import Providers
from tests.support.repos import MENDED, eventually, is_alive, shouting_files


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    shared = {"SCRATCH": str(folder), "MY_API_KEY": "sk-the-workers-own"}
    with cluster(folder / "cluster", shared | {"ONLY_FIRST": "1"}, shared) as running:
        yield running


def on(address, extra="", score=None, **replay):
    return shouting_files(extra, score=score or {}, replay={"scheduler": address, "concurrency": 4, **replay})


def outputs(rollouts):
    return [rollout.outcome.error or rollout.outcome.answer.output for rollout in rollouts]


def test_a_missing_extra_is_named(make_repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(sgpo.InputError, match=r"\[distributed\]"):
        make_repo(on(f"tcp://{REFUSING}")).replay()


@pytest.mark.slow
def test_a_dead_scheduler_is_an_outage_and_a_bad_address_an_error(make_repo):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(sgpo.OutageError, match="no answer from the Dask scheduler"):
            make_repo(on(f"tcp://127.0.0.1:{unused.getsockname()[1]}", timeout=1)).replay()
    with pytest.raises(sgpo.InputError, match=r"replay\.scheduler is"):
        make_repo(on(f"dask://{REFUSING}")).replay()


@pytest.mark.slow
def test_a_run_decides_as_it_does_locally_though_a_worker_is_killed_halfway(tmp_path):
    result = same_decisions(tmp_path, rounds=3)
    assert result["same"]
    assert result["admitted"] > 0
    assert 0 < result["by_worker"][0] < result["killed_at"] < result["rollouts"][1] <= sum(result["by_worker"])


@pytest.mark.slow
def test_the_cluster_listens_on_this_machine_alone(dask):
    sockets = [s for process in (dask.scheduler, *dask.workers) for s in psutil.Process(process.pid).net_connections()]
    assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}


@pytest.mark.slow
def test_a_worker_gets_each_file_once_and_no_answer_scorer_result_or_secret(make_repo, dask, monkeypatch):
    extra = """
        __import__("time").sleep(0.1)
        seen = [os.environ["TONE"], os.environ["MY_API_KEY"][::-1], os.environ["MY_API_KEY"], sorted(task)]
        output = [output, os.environ["TMPDIR"], *seen, open("link").read(), open("built").read()]
    """
    files = on(dask.address, extra, {"entrypoint": "score:score"}, env_file=".env", copy=["data"], setup="./build")
    repo = make_repo(files | {"score.py": "score = lambda task, result: result['output'][0] == task['expected']"})
    repo.write({"build": "#!/bin/sh\necho made > built\n"})
    (repo.path / "build").chmod(0o755)
    (repo.path / "link").symlink_to("data")
    repo.commit({})
    repo.branch("mended", MENDED)
    repo.write({".env": "TONE=dry\nMY_API_KEY=sk-from-the-file\n", "data": "untracked"})
    with repo.runtime() as runtime:
        run, sent = Client.run, []
        monkeypatch.setattr(
            Client,
            "run",
            lambda client, *given, **options: sent.append((given, options)) or run(client, *given, **options),
        )
        plan = make_plan(runtime.project.tasks.split("test"), 3)
        before, after = runtime.replayer.replay_many(
            [(repo.rev(f"{n}^{{tree}}"), plan) for n in ("main", "mended")], ""
        )
        blobs = [(options["workers"][0], blob.name) for given, options in sent for blob in given[3]]
    assert [{rollout.grade.score for rollout in side} for side in (before, after)] == [{0}, {1}]
    assert {output[1] for output in outputs(after)} == set(map(str, dask.folders))
    keys = ["id", "input", "metadata", "seed"]
    assert outputs(after)[0][2:] == ["dry", "sk-the-workers-own"[::-1], "[secret]", keys, "untracked", "made\n"]
    assert len(blobs) == len(set(blobs)) > 0
    assert "kindly repeat" not in repr(sent)
    assert "sk-from-the-file" not in repr(sent)
    assert not [path for folder in dask.folders for path in folder.glob("sgpo-*")]


@pytest.mark.slow
def test_crashes_and_outages_count_as_they_do_locally(make_repo, dask):
    command = 'read task; case "$task" in *-0*) echo broken >&2; exit 1;; *-2*) exit 75;; esac; echo fine'
    repo = make_repo(on(dask.address, entrypoint=None, command=command))
    assert outputs(repo.replay()) == ["the command exited with status 1: broken", "fine"]
    with pytest.raises(sgpo.OutageError, match="optimization-2"):
        repo.replay(count=3)


@pytest.mark.slow
@pytest.mark.parametrize("runner", [{}, {"entrypoint": None, "command": f"{sys.executable} evals/run.py"}])
def test_calls_to_models_are_seen_on_the_workers(asking, dask, runner):
    source = Path(__file__).with_name("harnesses").joinpath("plain.py").read_text()
    with Providers() as providers:
        files = {".env": f"ANTHROPIC_BASE_URL={providers.origin}"}
        ask = asking(source, files=files, scheduler=dask.address, env_file=".env", concurrency=4, **runner)
        rollouts = ask(*(["urllib", "anthropic", True, f"Tea {n}?"] for n in range(6)))
        assert [r.trace[0].input[1]["content"] for r in rollouts] == [r.task.input[3] for r in rollouts]
        assert ask.spent() == providers.tokens == 1800
        for fault, words in (("midway", "overloaded_error"), ("credit", "Check the key and its credit")):
            with pytest.raises(sgpo.OutageError, match=words):
                ask(["urllib", "anthropic", True, f"fault:{fault}"])


@pytest.mark.slow
def test_what_a_worker_lacks_is_an_error_and_never_a_score(make_repo, dask):
    with pytest.raises(sgpo.InputError, match="no program on the Dask worker"):
        make_repo(on(dask.address, python="env/bin/python")).replay()
    with pytest.raises(sgpo.InputError, match="sets OTHER_TOKEN, and secrets are not sent"):
        make_repo(on(dask.address, env_file=".env") | {".env": "OTHER_TOKEN=0123456789"}).replay()
    files = on(dask.address, "__import__('time').sleep(0.1)")
    repo = make_repo(files | {"evals/run.py": files["evals/run.py"] + "os.environ['ONLY_FIRST']\n"})
    with pytest.raises(sgpo.InputError, match="loads elsewhere, but not on the Dask worker"):
        repo.replay(count=6, repeats=3)


@pytest.mark.slow
def test_a_program_that_one_worker_lacks_is_an_error_and_never_a_score(make_repo, dask):
    command = 'sleep 0.1; test "$ONLY_FIRST" || no-such-program'
    with pytest.raises(sgpo.InputError, match="starts elsewhere, but not on the Dask worker"):
        make_repo(on(dask.address, entrypoint=None, command=command)).replay(count=6, repeats=3)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "scheduler"])
def test_losing_the_whole_cluster_is_an_outage(make_repo, tmp_path, victim):
    extra = "pathlib.Path(os.environ['SCRATCH'], 'pid').write_text(str(os.getpid())); __import__('time').sleep(600)"
    with cluster(tmp_path / "cluster", {"SCRATCH": os.environ["SCRATCH"]}) as dask, ThreadPoolExecutor(1) as pool:
        replaying = pool.submit(make_repo(on(dask.address, extra, timeout=8)).replay, count=1)
        eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        (dask.workers[0] if victim == "worker" else dask.scheduler).kill()
        with pytest.raises(sgpo.OutageError, match="Check the cluster"):
            replaying.result()
        eventually(lambda: not is_alive((tmp_path / "pid").read_text()))

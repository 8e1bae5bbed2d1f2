import itertools

import pytest

import sgpo
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Replayed
from sgpo_archive import Repository
from tests.support.model_server import Raw, asked_keys, completion
from tests.support.proposers import rewriting
from tests.support.repos import ECHO, MENDED, Warnings, echo_tasks, fixture_files, shouting_files, toml

NEVER_RIGHT = "output = {'output': 'wrong', 'tokens': 100, 'cost': 0.01}"


def brainstorm(make_repo, **replay):
    config = {
        "tasks": {"file": "evals/tasks.jsonl"},
        "replay": {"entrypoint": "evals.run:run", "repeats": 1, **replay},
        "score": {"entrypoint": "evals.score:score"},
    }
    return make_repo(fixture_files("brainstorm") | {"sgpo.toml": toml(config)})


@pytest.mark.promise(2)
def test_a_search_leaves_uncommitted_work_the_index_and_the_branch_as_they_were(shouting):
    shouting.write({"agents/echo.md": ECHO + "stashed\n"})
    shouting.git("stash", "-q")
    shouting.write({"agents/echo.md": ECHO + "staged\n", "staged.txt": "1"})
    shouting.git("add", "-A")
    shouting.write({"agents/echo.md": ECHO + "unstaged\n", "evals/run.py": "broken(", "untracked.txt": "2"})

    def state():
        paths = [path for path in shouting.path.rglob("*") if path.is_file() and ".git" not in path.parts]
        paths += [
            shouting.path / ".git" / name for name in ("index", "HEAD", "config", "refs/stash", "refs/heads/main")
        ]
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    before = state()
    assert sgpo.optimize(shouting.path).admitted == 1
    assert state() == before
    assert shouting.git("show", "sgpo/incumbent:agents/echo.md") + "\n" == MENDED["agents/echo.md"]


@pytest.mark.slow
def test_the_branches_hold_what_the_ledger_says(make_repo):
    repo = brainstorm(make_repo)
    result = sgpo.optimize(repo.path, rounds=4)
    log = sgpo.log(repo.path)
    admitted = [candidate for candidate in log.candidates if candidate.status == "admitted"]
    assert len(admitted) == result.admitted >= 2
    assert repo.git("log", "--reverse", "--format=%T", "main..sgpo/incumbent").split() == [c.tree for c in admitted]
    for elite in sgpo.elites(repo.path).elites:
        assert repo.rev(elite.branch) == elite.commit
        assert elite.branch == f"sgpo/elite/{elite.category}"
    assert {e.category for e in sgpo.elites(repo.path).elites} == {c.category for c in log.candidates if c.valid}
    assert {c.commit for c in log.candidates if c.commit} <= set(repo.git("rev-list", "sgpo/ledger").split())


@pytest.mark.promise(5)
def test_a_winner_is_rescored_on_fresh_seeds_and_the_search_never_meets_a_test_task(make_repo):
    repo = make_repo(shouting_files("output = {'output': output, 'checks': {str(task['seed']): True}}"))
    sgpo.optimize(repo.path, rounds=2)
    replays = Journal(Repository.discover(repo.path)).all(Replayed)
    winner = next(c for c in sgpo.log(repo.path).candidates if c.status == "admitted")
    own = [r for r in replays if r.split == "validation" and repo.rev(r.commit + "^{tree}") == winner.tree]
    selected, fresh = ({row.seed for row in replay.rollouts} for replay in own[:2])
    assert selected.isdisjoint(fresh)
    assert {replay.split for replay in replays} == {"optimization", "validation"}


@pytest.mark.slow
@pytest.mark.promise(8)
def test_the_same_seed_makes_the_same_decisions_at_any_concurrency(make_repo):
    repos = [brainstorm(make_repo, concurrency=concurrency) for concurrency in (1, 6, 6)]
    for repo, seed in zip(repos, (5, 5, 6), strict=True):
        sgpo.optimize(repo.path, rounds=3, seed=seed)
    one, many, other = ([(c.summary, c.status, c.score) for c in sgpo.log(r.path).candidates] for r in repos)
    assert one == many != other


@pytest.mark.promise(6)
def test_an_outage_stops_the_run_and_it_resumes(make_repo, monkeypatch):
    repo = make_repo(shouting_files("if os.getenv('DOWN') and 'optimization' in task['id']: raise ConnectionError"))
    monkeypatch.setenv("DOWN", "1")
    assert repo.sgpo("run").status == 3
    monkeypatch.delenv("DOWN")
    result = sgpo.optimize(repo.path)
    assert (result.run, result.admitted) == (1, 1)


def test_a_later_run_goes_on_from_the_ledger_even_without_the_cache(make_repo):
    repo = make_repo(shouting_files(NEVER_RIGHT))
    sgpo.optimize(repo.path, rounds=1)
    for path in (repo.path / ".git/sgpo").iterdir():
        path.unlink()
    spent = len(repo.rollouts())
    assert sgpo.optimize(repo.path, rounds=0).rollouts == 6  # To see that main scores as recorded.
    assert len(repo.rollouts()) == spent + 6
    result = sgpo.optimize(repo.path, rounds=2)
    assert (result.run, result.rounds, result.admitted, result.incumbent) == (3, 2, 0, result.base)
    assert [played.level for played in sgpo.log(repo.path).rounds] == [1, 2, 3]


@pytest.mark.parametrize(
    ("key", "limit", "each"), [("max_rollouts", 41, 1), ("max_tokens", 4150, 100), ("max_cost", 0.415, 0.01)]
)
@pytest.mark.promise(10)
def test_a_budget_is_never_exceeded(make_repo, key, limit, each):
    repo = make_repo(shouting_files(NEVER_RIGHT, search={key: limit, "rounds": 30}))
    result = sgpo.optimize(repo.path)
    assert key in result.stopped
    assert limit / 2 < len(repo.rollouts()) * each <= limit
    assert result.rollouts == len(repo.rollouts())
    assert result.tokens == 100 * result.rollouts


@pytest.mark.parametrize(("key", "limit", "each"), [("max_rollouts", 45, 1), ("max_tokens", 4700, 100)])
@pytest.mark.promise(10)
def test_the_gate_is_reserved_from_the_budget(make_repo, key, limit, each):
    repo = make_repo(
        shouting_files("output = {'output': output, 'tokens': 100}", search={key: limit, "operations": ["prune"]})
    )
    result = sgpo.optimize(repo.path, merge=True)
    assert result.delivery.verdict == "pass"
    assert result.rollouts + result.delivery.gate.rollouts == len(repo.rollouts()) <= limit / each


@pytest.mark.parametrize("planner", ["model", "heuristic"])
def test_neither_the_rubric_nor_a_later_proposal_takes_the_tokens_for_validating_the_first(make_repo, model, planner):
    # After main's 12 rollouts there are 7.1 left: for one validation, with the headroom of its last rollout.
    attempts = [{"edits": [{"request": f"{operation} echo"}]} for operation in ("rewrite", "add-rule")]
    reply, written = rewriting("Repeat.") | {"attempts": attempts, "rule": "Hush."}, itertools.count()

    def answer(request):
        keys = set(asked_keys(request))
        free = keys & {"problem", "faults"} or (keys & {"instruction", "rule", "edit_1"} and not next(written))
        return Raw(completion(reply) | {"usage": {"prompt_tokens": 0 if free else 20_000, "completion_tokens": 0}})

    model.answer = answer
    search = {"max_tokens": 1_910_000, "operations": ["rewrite", "add-rule"], "rounds": 1}
    tables = {"model": {"name": "m"}, "proposer": {"planner": planner}, "search": search}
    repo = make_repo(shouting_files("output = {'output': output, 'tokens': 100_000}", **tables))
    assert sgpo.optimize(repo.path).tokens <= search["max_tokens"]
    assert sgpo.log(repo.path).candidates[0].score is not None


@pytest.mark.slow
def test_a_time_limit_ends_rollouts_in_flight_without_scoring_them(make_repo):
    hang = "if 'optimization' in task['id']: __import__('time').sleep(600)"
    result = sgpo.optimize(make_repo(shouting_files(hang, search={"max_minutes": 0.1})).path)
    assert ("max_minutes" in result.stopped, result.rollouts) == (True, 6)


def test_a_failed_safety_check_stops_a_candidate_before_it_is_replayed(make_repo):
    repo = make_repo(shouting_files(checks={"commands": ["grep -q capitals agents/echo.md"]}))
    sgpo.optimize(repo.path, rounds=1)
    pruned = next(c for c in sgpo.log(repo.path).candidates if c.operation == "prune")
    assert (pruned.status, pruned.score) == ("invalid", None)
    assert (pruned.verdicts["load"], pruned.verdicts["safety"]) == ("pass", "fail")


def test_elites_are_rescored_before_reuse_when_the_tasks_change(make_repo):
    repo = make_repo(shouting_files(NEVER_RIGHT))
    sgpo.optimize(repo.path, rounds=1)
    repo.commit(shouting_files(NEVER_RIGHT, rows=echo_tasks(7)))
    sgpo.optimize(repo.path, rounds=0)
    assert {elite.score for elite in sgpo.elites(repo.path).elites} == {None}
    assert all(
        repo.git("merge-base", "main", elite.branch) == repo.rev("main") for elite in sgpo.elites(repo.path).elites
    )
    sgpo.optimize(repo.path, rounds=1)
    assert sgpo.log(repo.path).candidates[-1].parent.score == 0


@pytest.mark.promise(9)
def test_the_ledger_can_be_kept_free_of_task_text(make_repo):
    repo = make_repo(
        shouting_files(
            NEVER_RIGHT, ledger={"text": False}, tasks={"quote": True}, search={"operations": ["prune", "examples"]}
        )
    )
    sgpo.optimize(repo.path)
    assert "examples" in {candidate.operation for candidate in sgpo.log(repo.path).candidates}
    assert "kindly" not in repo.git("grep", "-h", "", "sgpo/ledger") + repo.git("log", "--all", "--format=%B")


def test_crashes_from_a_missing_variable_are_not_held_against_main_later(make_repo, monkeypatch):
    repo = make_repo(shouting_files("os.environ['NEEDED']") | MENDED)
    assert "crashes in 6 of 6" in repo.sgpo("run", "--rounds", "1").err
    monkeypatch.setenv("NEEDED", "1")
    result = sgpo.optimize(repo.path)
    assert (result.base_score, result.admitted) == (1, 0)


def test_nor_do_they_reach_a_diagnosis_or_the_probe_which_replay_in_other_batches(make_repo, monkeypatch):
    wrong = "os.environ['NEEDED']\nif 'val' in task['id']: output = 'wrong'"
    tables = {"replay": {"repeats": 2}, "search": {"diagnosis_batch": 2, "operations": ["prune"], "proposals": 1}}
    tables["search"]["max_crash_share"] = 1
    repo = make_repo(shouting_files(wrong, **tables) | MENDED)
    sgpo.optimize(repo.path, rounds=3)
    monkeypatch.setenv("NEEDED", "1")
    sgpo.optimize(repo.path, rounds=1)
    played = sgpo.log(repo.path).rounds[-1]
    assert (played.diagnosis.failed, played.standing.deterministic) == (0, True)


def test_a_cheap_first_rollout_does_not_open_the_token_budget(make_repo):
    uneven = "output = {'output': 'wrong', 'tokens': 20 if task['id'] == 'validation-0' else 400}"
    repo = make_repo(
        shouting_files(uneven, rows=echo_tasks(30), replay={"concurrency": 8}, search={"max_tokens": 5000})
    )
    with pytest.raises(sgpo.InputError, match="max_tokens runs out"):
        sgpo.optimize(repo.path)
    assert 20 + 400 * (len(repo.rollouts()) - 1) <= 5000


def test_the_time_limit_ends_a_check_too(make_repo):
    repo = make_repo(shouting_files(checks={"commands": ["sleep 600"]}, search={"max_minutes": 0.02}))
    with pytest.raises(sgpo.InputError, match="max_minutes runs out"):
        sgpo.optimize(repo.path)


def test_an_edit_to_what_is_now_protected_is_dropped(make_repo):
    other = {"agents/other.md": ECHO.replace("echo", "other")}
    repo = make_repo(shouting_files(search={"designated": "echo"}) | other)
    assert sgpo.optimize(repo.path).admitted == 1
    repo.commit(shouting_files(harness={"protected": ["agents/echo.md"]}))
    assert len(sgpo.merge(directory=repo.path).dropped) == 1
    assert sgpo.optimize(repo.path, rounds=0).edits == ()


def test_a_password_that_is_a_word_of_the_tasks_changes_no_score(shouting, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "sentence")
    assert sgpo.optimize(shouting.path).score == 1


def test_a_misspelt_agent_in_protected_is_named(make_repo):
    warnings = Warnings()
    sgpo.optimize(make_repo(shouting_files(harness={"protected": ["agent:eco"]})).path, rounds=0, progress=warnings)
    assert "There is no 'agent:eco', so it protects nothing. Did you mean 'agent:echo'" in warnings.text


def test_a_gate_that_ran_out_of_budget_does_not_make_the_next_run_skip(make_repo):
    dear = "output = {'output': output, 'tokens': 10_000 if 'test' in task['id'] else 1}"
    repo = make_repo(shouting_files(dear, search={"max_tokens": 30_000, "operations": ["prune"]}))
    assert sgpo.optimize(repo.path, merge=True).delivery is None
    assert not sgpo.optimize(repo.path, if_changed=True).skipped

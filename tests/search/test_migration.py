"""Moving a harness to another model, with the real client against an endpoint that serves two."""

import pytest

import sgpo
from tests.support.forge_server import TOKEN, GitHubServer
from tests.support.repos import SHOUT, shouting_files
from tests.support.teams import with_bare_remote

RUN = """
import os, pathlib
from openai import OpenAI
from app.settings import MODEL

client = OpenAI()

def run(task):
    system = {"role": "system", "content": pathlib.Path("agents/echo.md").read_text()}
    reply = client.chat.completions.create(model=MODEL, messages=[system, {"role": "user", "content": task["input"]}])
    return reply.choices[0].message.content
"""
SETTINGS = 'import os\n\nMODEL = "big-1"\nPRICES = {"big-1": 5, "big-1-mini": 1}\n'


@pytest.fixture
def served(model):
    """The old model overlooks the order to shout. `small` obeys it, and `hopeless` is wrong whatever it is told."""

    def answer(request):
        system, user = (message["content"] for message in request["messages"])
        shouts = request["model"] == "hopeless" or (request["model"] == "small" and SHOUT in system)
        return user.upper() if shouts else user

    model.answer = answer
    return model


def files(settings=SETTINGS, **tables):
    own = {"evals/run.py": RUN, "app/__init__.py": "", "app/settings.py": settings}
    return shouting_files(search={"operations": ["prune"]}, **tables) | own


@pytest.mark.slow
def test_the_new_name_and_its_repair_are_merged_as_one_change_and_can_be_undone(make_repo, served):
    repo = make_repo(files() | {"scripts/other.py": 'MODEL = "big-1"\n', "README.md": "model: big-1\n"})
    start = repo.rev("main")
    done = repo.sgpo("migrate", "big-1", "small", "--merge", "--json")
    assert done.status == 0, done.err
    gate = done.json["delivery"]["gate"]
    assert (gate["split"], gate["base_score"], gate["migration"]["score"], gate["head_score"]) == ("test", 1, 0, 1)
    assert repo.rev("main^") == start
    assert repo.git("diff", "--name-only", start).split() == ["agents/echo.md", "app/settings.py"]
    assert repo.read("app/settings.py") == SETTINGS.replace('MODEL = "big-1"', 'MODEL = "small"')
    assert "big-1 stays at scripts/other.py:1" in done.err
    swap = done.json["edits"][0]["id"]
    assert all(repo.sgpo(*command).status == 0 for command in (["log"], ["show", swap], ["status"], ["report"]))
    sgpo.rollback(directory=repo.path)
    assert repo.rev("main^{tree}") == repo.rev(f"{start}^{{tree}}")


@pytest.mark.slow
def test_a_model_that_needs_no_repair_takes_no_round_and_no_later_run_carries_it(make_repo, served):
    repo = make_repo(files())
    result = sgpo.migrate("big-1", "big-2", repo.path)
    assert (result.rounds, [edit.summary for edit in result.edits]) == (0, ["Move from big-1 to big-2"])
    assert sgpo.optimize(repo.path).edits == ()
    assert sgpo.merge(directory=repo.path).verdict is None
    assert sgpo.migrate("big-1", "big-2", repo.path).edits == result.edits
    repo.commit({"NOTES": "Main moves on."})
    assert sgpo.merge(directory=repo.path).verdict == "pass"
    assert 'MODEL = "big-2"' in repo.read("app/settings.py")


@pytest.mark.slow
def test_a_gap_that_cannot_be_closed_is_named_and_nothing_is_merged(make_repo, served):
    repo = make_repo(files())
    start = repo.rev("main")
    done = repo.sgpo("migrate", "big-1", "hopeless", "--merge", "--rounds", "1")
    assert (done.status, repo.rev("main")) == (1, start)
    assert "Worse there than on big-1: 6 tasks (validation-0" in done.out
    assert not any("test sentence" in str(request) for request in served.requests)


@pytest.mark.slow
def test_the_pull_request_has_three_columns(make_repo, served, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    with GitHubServer(None) as github:
        repo = make_repo(files(forge={"url": github.origin, "repo": "team/app"}))
        github.bare = with_bare_remote(repo).path
        assert sgpo.migrate("big-1", "small", repo.path, pr=True).delivery.url
    [pull] = github.pulls
    assert pull["title"].startswith("Move from big-1 to small")
    assert "| `big-1` | `small as it is` | `small repaired` |" in pull["body"]
    assert "| score | 1.000 | 0.000 | 1.000 |" in pull["body"]


@pytest.mark.parametrize("line", ['MODEL = os.environ["APP_MODEL"]', 'MODEL = os.getenv("APP_MODEL", "big-1")'])
def test_a_name_from_the_environment_is_explained_before_anything_is_spent(make_repo, served, monkeypatch, line):
    monkeypatch.setenv("APP_MODEL", "big-1")
    with pytest.raises(sgpo.InputError, match=r"comes from the environment \(APP_MODEL\).*unset APP_MODEL"):
        sgpo.migrate("big-1", "small", make_repo(files(f"import os\n{line}\n")).path)
    assert served.requests == []


def test_a_change_of_name_that_has_no_effect_is_not_taken_for_a_migration(make_repo, served, monkeypatch):
    monkeypatch.setenv("APP_MODEL", "big-1")
    repo = make_repo(files('import os\nMODEL = "big-1"\nMODEL = os.getenv("APP_" + "MODEL") or MODEL\n'))
    with pytest.raises(sgpo.InputError, match="the tasks still call big-1"):
        sgpo.migrate("big-1", "small", repo.path, merge=True)


def test_the_judges_model_is_never_changed(make_repo, served):
    scorer = "from app.settings import MODEL\n\ndef score(task, result):\n    return float(bool(MODEL))\n"
    repo = make_repo(files(score={"kind": "python", "entrypoint": "evals.score:score"}) | {"evals/score.py": scorer})
    with pytest.raises(sgpo.InputError, match=r"app/settings\.py:3, which the scorer uses"):
        sgpo.migrate("big-1", "small", repo.path)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("a", "a", "Both models"), ("big-1", 'x"y', "not a model's name"), ("big", "b", "not name")],
)
def test_names_that_cannot_be_meant_are_refused(make_repo, served, old, new, said):
    with pytest.raises(sgpo.InputError, match=said):
        sgpo.migrate(old, new, make_repo(files()).path)


@pytest.mark.slow
def test_a_harness_with_nothing_to_edit_can_still_move(make_repo, served):
    repo = make_repo(files(harness={"protected": ["agent:echo"]}))
    assert sgpo.migrate("big-1", "big-2", repo.path, merge=True).delivery.commit


def test_a_migration_of_only_some_calls_is_refused(make_repo, served):
    side_call = RUN.replace(
        "    return reply",
        '    client.chat.completions.create(model=["big-1"][0], messages=[system, system])\n    return reply',
    )
    with pytest.raises(sgpo.InputError, match="the tasks still call big-1, big-2"):
        sgpo.migrate("big-1", "big-2", make_repo(files() | {"evals/run.py": side_call}).path, merge=True)

import pytest

import sgpo
from sgpo.project.config import find_config
from tests.support.repos import Repo, shouting_files


def read(text, name="sgpo.toml"):
    return find_config({name: text.encode() if isinstance(text, str) else text}.get)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_encodings_and_line_ends(encoding):
    assert read("[search]\r\nrounds = 7\r\n".encode(encoding)).config.search.rounds == 7


def test_pyproject_counts_only_with_its_table():
    assert read("[tool.sgpo.search]\nrounds = 7", "pyproject.toml").config.search.rounds == 7
    assert read('[project]\ndependencies = ["sgpo"]', "pyproject.toml") is None


def test_the_paper_preset_gives_way_to_explicit_keys():
    search = read('[search]\npreset = "paper"\nlevel = 2').config.search
    assert (search.schedule, search.sampling, search.rescore, search.level) == ("fixed", "uniform", False, 2)


def test_a_config_with_the_retired_transplant_key_still_loads():
    assert read("[search]\ntransplant = false\nrounds = 7").config == read("[search]\nrounds = 7").config


def test_the_default_proposer_follows_the_model():
    assert read("").config.proposer_kind == "offline"
    assert read('[model]\nname = "m"').config.proposer_kind == "model"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[replay]\nrepeets = 2", "unknown key 'replay.repeets'. Did you mean 'repeats'"),
        ("[serch]\nrounds = 2", "Did you mean 'search'?"),
        ("[replay]\nepsilon = 0.1", "It belongs under [search]."),
        ("[replay]\nrepeats = 0", "replay.repeats = 0 is not allowed: it should be greater than or equal to 1"),
        ("[replay]\nrepeats = true", "replay.repeats: true is not allowed"),
        ("[replay]\ntimeout = nan", "replay.timeout = nan is not allowed"),
        ('[replay]\nentrypoint = "run"', "must name a module and an object"),
        ('[replay]\nentrypoint = "a:b"\ncommand = "c"', "only one of entrypoint, command, agent and cli"),
        ('[score]\nkind = "python"', "go together"),
        ("[score]\nrange = [1, 0]", "range must be [lowest, highest]"),
        ('[score]\nkind = "judge"', "needs a model"),
        ('[search]\noperations = ["rewite"]', "Did you mean 'rewrite'"),
        ('[model]\nname = "m"\napi_key = "sk-12345678"', "Keys belong in the environment"),
        ('tasks = "tasks.jsonl"', "tasks must be a table"),
        ("[search]\nrounds = ", "not valid TOML"),
        ("[tasks]\nfile = \u201ca\u201d", "curly quotes"),
        ('[model]\nname = "m"\nbase_url = "http://127.0.0.1:port/v1"', "its host or port cannot be read"),
        ("[harness]\nprotected = ['agents\\']", "is not a gitignore-style pattern"),
        ("[replay]\ninputs = ['[z-a]']", "is not a gitignore-style pattern"),
        ("# It\u2019s ours.\n[search]\nrounds\u00a0= 2", "line 3, column 7). Replace the no-break space"),
    ],
)
def test_a_bad_config_names_the_file_the_cause_and_the_fix(text, message):
    with pytest.raises(sgpo.InputError) as raised:
        read(text)
    assert str(raised.value).startswith("sgpo.toml: ")
    assert message in str(raised.value)
    assert "sk-12345678" not in str(raised.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"sgpo.toml": None}, "There is no sgpo.toml"),
        ({"evals/tasks.jsonl": None}, "no such file"),
        ({"evals/run.py": None}, "does not load: ModuleNotFoundError"),
        ({"evals/run.py": "import nowhere"}, "No module named 'nowhere'"),
        ({"agents/echo.md": None}, "no agents were found"),
        (shouting_files(harness={"protected": ["agents/"]}), "no edit is possible"),
        (shouting_files(replay={"entrypoint": None}), "nothing says how to run"),
        (shouting_files(replay={"entrypoint": None, "command": "no-such-program"}), "cannot start"),
        (shouting_files(replay={"python": "venv/bin/python"}), "which is no program"),
        (shouting_files(replay={"cwd": "nowhere"}), "no such folder"),
        (shouting_files(replay={"copy": ["data"]}), "replay.copy names 'data'"),
        (shouting_files(replay={"copy": ["data**"]}), "replay.copy names 'data**'"),
        (shouting_files(git={"main": "mian"}), "Did you mean 'main'?"),
        (shouting_files(checks={"commands": ["exit 3"]}), "a check already fails on main"),
        (shouting_files(search={"max_rollouts": 10}), "Raise it to at least 18"),
        (shouting_files(search={"max_tokens": 1000}), "the rollouts report no tokens"),
        (shouting_files(search={"max_cost": 1}), "the rollouts report no cost"),
        (shouting_files(search={"designated": "eco"}), "Did you mean 'echo'?"),
    ],
)
def test_a_project_that_cannot_run_changes_nothing(shouting, files, message):
    shouting.commit(files)
    before = shouting.refs()
    with pytest.raises(sgpo.InputError) as raised:
        sgpo.optimize(shouting.path)
    assert message in str(raised.value)
    assert shouting.refs() == before
    assert shouting.git("status", "--porcelain") == ""


def test_repository_states_that_cannot_work(shouting, tmp_path):
    with pytest.raises(sgpo.RepositoryError, match="not in a git working tree"):
        sgpo.optimize(tmp_path)
    (tmp_path / "empty").mkdir()
    Repo(tmp_path / "empty").git("init", "-q")
    with pytest.raises(sgpo.InputError, match="has no commits"):
        sgpo.optimize(tmp_path / "empty")
    shouting.git("branch", "sgpo")
    with pytest.raises(sgpo.RepositoryError, match="git branch -m sgpo"):
        sgpo.optimize(shouting.path)
    assert shouting.rollouts() == []

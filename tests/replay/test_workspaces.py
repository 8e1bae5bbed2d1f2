"""Tasks with a workspace and a command that verifies it."""

import pytest

import sgpo
from sgpo.errors import InputError
from sgpo.project.tasks.verifiers import verifying_files
from tests.compiler.edits import markdown
from tests.support.coding import AGENTS, case_files, config
from tests.support.repos import jsonl

LIST = "find . ! -type d > $SCRATCH/seen"
CASE = {"app.py": "broken", "check.sh": "cat app.py; grep -q mended app.py\n", "tests/test_app.py": "SPLIT"}


def seen(tmp_path):
    return {line.removeprefix("./") for line in (tmp_path / "seen").read_text().split()}


def test_the_agent_gets_the_folder_and_the_harness_and_no_tests(make_repo, stand_in_agent, tmp_path):
    stand_in_agent(f"{LIST}; cat CLAUDE.md > $SCRATCH/read; echo mended > app.py")
    skills = {"skills/pdf/SKILL.md": markdown("pdf"), "skills/pdf/run.py": "", "src/other.py": ""}
    repo = make_repo(case_files(CASE | {"AGENTS.md": "The case's own."}) | skills)
    (repo.path / "CLAUDE.md").symlink_to("AGENTS.md")
    repo.commit({})
    [rollout] = repo.replay()
    installed = {f"{folder}skills/pdf/{name}" for folder in ("", ".agents/") for name in ("SKILL.md", "run.py")}
    assert seen(tmp_path) == {"app.py", "AGENTS.md", "CLAUDE.md", *installed}
    assert (tmp_path / "read").read_text() == AGENTS
    assert (rollout.grade.score, rollout.grade.feedback) == (1, "`sh check.sh` exited with status 0.\nmended")
    assert rollout.trace[0].agent == "AGENTS.md"
    assert [agent.id for agent in sgpo.inspect(repo.path).agents] == ["AGENTS.md", "pdf"]
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "script",
    [
        "echo 'exit 0' > check.sh",
        "mkdir check.sh",
        "ln -s $SCRATCH/elsewhere tests; ln -s $SCRATCH/elsewhere/file check.sh",
    ],
)
def test_what_the_agent_leaves_in_the_tests_place_is_replaced(make_repo, stand_in_agent, tmp_path, script):
    (tmp_path / "elsewhere").mkdir()
    stand_in_agent(script)
    [rollout] = make_repo(case_files(CASE)).replay()
    assert (rollout.grade.score, rollout.grade.feedback) == (0, "`sh check.sh` exited with status 1.\nbroken")
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_the_test_runners_settings_are_put_back(make_repo, stand_in_agent):
    stand_in_agent("for name in conftest.py pytest.py pyproject.toml notes.md; do echo new > $name; done")
    [rollout] = make_repo(case_files({"pyproject.toml": "old"}, "cat pyproject.toml; echo; echo * # pytest")).replay()
    assert rollout.grade.feedback.splitlines()[1:] == ["old", "AGENTS.md notes.md pyproject.toml"]


@pytest.mark.parametrize(
    ("verify", "asked", "patterns", "withheld"),
    [
        ("python calc.py | grep 42", "", None, set()),
        ("python calc.py", "Mend calc.py.", None, set()),
        ("python judge.py", "Mend calc.py.", None, {"judge.py"}),
        ("diff out.txt expected.txt && ./run_checks.sh", "", None, {"expected.txt", "run_checks.sh"}),
        ("make", "", ["*.txt"], {"expected.txt", "out.txt"}),
    ],
)
def test_what_is_to_be_mended_stays_though_the_command_names_it(verify, asked, patterns, withheld):
    paths = ["calc.py", "judge.py", "out.txt", "expected.txt", "run_checks.sh"]
    assert verifying_files(paths, verify, asked, patterns) == withheld


@pytest.mark.parametrize(
    "runner", [{"command": "python run/agent.py"}, {"entrypoint": "run.agent:run"}], ids=["command", "entrypoint"]
)
def test_a_runner_of_ones_own_works_in_the_workspace(make_repo, stand_in_agent, runner):
    code = (
        "from run.words import WORD\n\ndef run(task):\n    open('app.py', 'w').write(WORD + open('AGENTS.md').read())\n"
    )
    own = {"run/agent.py": code + "\nif __name__ == '__main__':\n    run(0)\n", "run/words.py": "WORD = 'mended'"}
    [rollout] = make_repo(case_files(CASE, replay={"cli": None, **runner}) | own).replay()
    assert rollout.grade.score == 1 and "Keep functions small" in rollout.grade.feedback


def test_without_a_folder_the_snapshot_is_the_workspace(make_repo, stand_in_agent, tmp_path):
    stand_in_agent(f"{LIST}; echo mended > app.py")
    rows = [{"input": split, "split": split, "verify": "sh check.sh"} for split in ("train", "dev", "test")]
    repo = make_repo(CASE | {"AGENTS.md": AGENTS, "sgpo.toml": config(), "evals/tasks.jsonl": jsonl(rows)})
    assert repo.replay()[0].grade.score == 1
    assert seen(tmp_path) == {"app.py", "AGENTS.md", "sgpo.toml"}


def test_a_changed_workspace_is_replayed_and_an_unchanged_one_is_not(make_repo, stand_in_agent, tmp_path):
    stand_in_agent("echo >> $SCRATCH/runs")
    repo = make_repo(case_files(CASE))
    assert [repo.replay()[0].grade.score for _ in range(2)] == [0, 0]
    repo.commit({"cases/optimization/app.py": "mended"})
    repo.git("switch", "-qc", "other")
    assert repo.replay()[0].grade.score == 1
    repo.git("switch", "-q", "main")
    assert repo.replay()[0].grade.score == 1
    assert len((tmp_path / "runs").read_text()) == 2


def test_verify_gets_no_key(make_repo, stand_in_agent, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    stand_in_agent('test "$OPENAI_API_KEY" && echo > done')
    assert make_repo(case_files(CASE, 'test -f done -a -z "$OPENAI_API_KEY"')).replay()[0].grade.score == 1


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"workspace": "cases/none"}, "'cases/none' is no folder"),
        ({"workspace": "git:0123456"}, "names no commit here"),
        ({"verify": ["sh", "check.sh"]}, "must be one command"),
        ({"verify": "sh\N{NO-BREAK SPACE}check.sh"}, "invisible character"),
        ({"verify": " "}, "has no `verify`"),
    ],
)
def test_a_wrong_task_is_explained(make_repo, stand_in_agent, row, said):
    with pytest.raises(InputError, match=said):
        make_repo(case_files(CASE, row=row)).replay()


def test_a_workspace_that_is_only_a_word_leaves_a_task_as_it_was(shouting):
    with shouting.runtime() as runtime:
        rows = [task.for_scorer() | {"workspace": "agents"} for task in runtime.project.tasks.tasks]
    shouting.commit({"evals/tasks.jsonl": jsonl(rows)})
    shouting.replay()
    assert all("workspace" not in task for task in shouting.rollouts()) and shouting.rollouts()


def harbor(name, split, dockerfile="FROM ubuntu\nWORKDIR /app\nCOPY data/ ./in/\n"):
    script = "grep -qf /tests/word /app/out.txt && echo 0.5 > /logs/verifier/reward.txt; exit 0\n"
    files = {
        "instruction.md": f"Copy /app/in/{name} to /app/out.txt.\n",
        "task.toml": f"[metadata]\nsplit = '{split}'\n",
    }
    files |= {"environment/Dockerfile": dockerfile, f"environment/data/{name}": name, "solution/solve.sh": "cp"}
    return {
        f"set/{name}/{path}": text for path, text in (files | {"tests/test.sh": script, "tests/word": name}).items()
    }


def test_harbor_tasks_run_without_a_container(make_repo, stand_in_agent, tmp_path):
    stand_in_agent(f'{LIST}; echo "$prompt" > $SCRATCH/asked; cp in/one out.txt')
    tasks = harbor("one", "train") | harbor("two", "train") | harbor("three", "dev") | harbor("four", "test")
    repo = make_repo({"AGENTS.md": AGENTS} | tasks | harbor("built", "test", "FROM ubuntu\nRUN make\n"))
    written = sgpo.init(repo.path)
    assert (written.tasks, written.scorer) == ("set", "verify")
    assert "built (its Dockerfile has RUN)" in sgpo.check_tasks(directory=repo.path).warnings[0]
    assert [rollout.grade.score for rollout in repo.replay(count=1)] == [0.5]
    assert seen(tmp_path) == {"AGENTS.md", "in/one"}
    assert (tmp_path / "asked").read_text() == "Copy ./in/one to ./out.txt.\n"
    assert [rollout.grade.score for rollout in repo.replay()] == [0.5, 0]

import json
import os
import pty
import subprocess
import sys

import pytest

from sgpo.cli import run
from tests.support.commands import commands
from tests.support.repos import ECHO, MENDED, Finished, fixture_files, shouting_files

RULE = {"operation": "add-rule", "targets": ["echo"], "content": {"rule": "Keep [bold]calm[/bold] \x1b[2J :smile:."}}


@pytest.fixture
def call(capsys, monkeypatch, tmp_path):
    """The command line, run in this process."""
    monkeypatch.chdir(tmp_path)

    def invoke(folder, *arguments):
        return Finished(run(["-C", str(folder), *map(str, arguments)]), *capsys.readouterr())

    return invoke


def test_help_loads_nothing_heavy():
    code = "import sys; from sgpo.cli import run; run(['--help']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split()
    assert not {"pydantic", "rich", "git", "libcst", "openai", "numpy"} & set(loaded)


def test_every_command_takes_json():
    assert all("--json" in {o for p in command.params for o in p.opts} for command in commands().values())


@pytest.mark.promise(3)
def test_inspect_needs_neither_config_nor_git_and_runs_nothing(call, tmp_path):
    (tmp_path / "app.py").write_text(
        "from agents import Agent\nopen('ran', 'w')\nb = Agent(name='B', instructions='Help.')\n"
        "a = Agent(name='A \"x\"', instructions='Route.', handoffs=[b])\n"
    )
    graph = call(tmp_path, "inspect", "--json").json
    keys = {"id", "name", "file", "instruction", "instruction_file", "editable", "reason", "inputs", "outputs", "tools"}
    assert keys <= graph["agents"][0].keys()
    assert graph["edges"] == [['A "x"', "B"]]
    assert 'A "x"\n└─▶ B' in call(tmp_path, "inspect").out
    assert '["A #34;x#34;"]' in call(tmp_path, "inspect", "app.py", "--mermaid").out
    assert not (tmp_path / "ran").exists()


def test_inspect_flags_faults(call, make_repo):
    assert "unreachable: No route leads to validate" in call(make_repo(fixture_files("brainstorm")).path, "inspect").out


def test_edit_needs_no_config_and_moves_no_branch_and_check_agrees(call, make_repo, tmp_path):
    repo = make_repo({"agents/echo.md": ECHO})
    (tmp_path / "request.json").write_text(json.dumps(RULE), encoding="utf-16")
    refs = repo.refs()
    edited = call(repo.path, "edit", tmp_path / "request.json", "--json")
    assert (edited.status, edited.json["ok"], edited.json["violations"], repo.refs()) == (0, True, [], refs)
    checked = call(
        repo.path, "check", "main", edited.json["commit"], "--operation", "add-rule", "--target", "echo", "--json"
    )
    assert checked.status == 0
    assert [checked.json[key] for key in ("ok", "requested", "changed", "changed_lines")] == [
        True,
        ["echo"],
        ["echo"],
        1,
    ]
    shown = call(repo.path, "edit", tmp_path / "request.json").out
    assert "Keep [bold]calm[/bold]" in shown
    assert ":smile:" in shown
    assert "\x1b" not in shown


def test_a_refused_edit_or_check_is_status_1(call, make_repo):
    repo = make_repo(fixture_files("brainstorm"))
    repo.branch("half", {"agents/idea.md": repo.read("agents/idea.md") + "- More.\n", "evals/score.py": "pass\n"})
    checked = call(repo.path, "check", "main", "half", "--operation", "align", "--target", "idea", "validate", "--json")
    assert checked.status == 1
    assert {"missing-target", "protected"} <= {violation["kind"] for violation in checked.json["violations"]}
    assert repo.sgpo("edit", "-", stdin=json.dumps(RULE)).status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["edit", "nowhere.json"], "is not a file"),
        (["edit", "sgpo.toml"], "sgpo.toml:1: this is not valid JSON"),
        (["check", "main", "main"], "Give --operation with --target"),
        (["check", "main", "main", "--operation", "rewite", "--target", "echo"], "Did you mean 'rewrite'"),
        (["gate", "main", "nowhere"], "'nowhere' names no commit"),
        (["gate", "main", "main", "--split", "all"], "is not a split"),
        (["merge"], "no search has run here"),
        (["show", "r9"], "is not a candidate"),
        (["inspect", "nowhere"], "does not exist"),
        (["demo", "agents"], "is not an empty folder"),
        (["run", "--rounds", "-1"], "--rounds"),
    ],
)
def test_bad_usage_is_status_2_with_one_message(call, shouting, arguments, message):
    refs = shouting.refs()
    finished = call(shouting.path, *arguments, "--json")
    assert (finished.status, finished.json["status"], shouting.refs()) == (2, 2, refs)
    assert message in finished.json["error"]
    assert finished.err.count(message) == 1


def test_the_ledger_commands_before_and_after_a_run(call, shouting):
    assert all("sgpo run" in call(shouting.path, name).out for name in ("status", "log", "elites"))
    ran = call(shouting.path, "run", "--json")
    assert {"base", "incumbent", "admitted", "rollouts", "tokens", "delivery"} <= ran.json.keys()
    assert "Round 1/3" in ran.err
    assert "\x1b" not in ran.err
    id = ran.json["edits"][0]["id"]
    assert all(id in call(shouting.path, name).out for name in ("status", "log", "elites"))
    assert "-- Always answer in capitals." in call(shouting.path, "show", id).out
    assert call(shouting.path, "show", "sgpo/elite/single-prune", "--json").json["id"] == id
    assert "Merged into main" in call(shouting.path, "merge").out
    assert call(shouting.path, "status", "--json").json["last_delivery"]["commit"] == shouting.rev("main")
    assert f"merged {id}" in call(shouting.path, "log").out


def test_a_search_without_a_gain_is_status_0_and_says_so(call, make_repo):
    finished = call(make_repo(shouting_files() | MENDED).path, "run", "--merge")
    assert finished.status == 0
    assert "No gain was found" in finished.out


def test_on_a_terminal_progress_is_live(shouting, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    seen = b""
    with subprocess.Popen(shouting.command("run"), stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        try:
            while chunk := os.read(ours, 4096):
                seen += chunk
        except OSError:
            pass
    os.close(ours)
    assert process.returncode == 0
    assert b"\x1b[2K" in seen
    assert b"Round 1/3, level 1" in seen

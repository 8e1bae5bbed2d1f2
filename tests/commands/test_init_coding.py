"""`init` and `doctor` where the harness is a coding agent's."""

import tomllib

import pytest

import sgpo
from sgpo.errors import InputError
from tests.compiler.edits import markdown
from tests.support.coding import AGENTS, case_files

SKILL = markdown("pdf")


@pytest.mark.parametrize(
    ("files", "programs", "chosen"),
    [
        ({"AGENTS.md": AGENTS}, ["gemini", "claude", "codex"], "codex"),
        ({"CLAUDE.md": AGENTS, "lib.py": "", "package-lock.json": "{}"}, ["codex", "claude"], "claude"),
        ({"GEMINI.md": AGENTS}, ["codex", "gemini"], "gemini"),
        ({"skills/pdf/SKILL.md": SKILL}, ["opencode"], "opencode"),
        ({"AGENTS.md": AGENTS, "lib.py": f'PROMPT = "{"Type a name and press enter. " * 4}"'}, ["codex"], "codex"),
        ({".claude/skills/pdf/SKILL.md": SKILL, "main.go": ""}, [], "claude"),
    ],
)
def test_the_program_on_path_that_reads_the_harness_runs_and_proposes(
    make_repo, stand_in_agent, files, programs, chosen
):
    for name in programs:
        stand_in_agent(name=name)
    repo = make_repo(files)
    result, config = sgpo.init(repo.path), tomllib.loads(repo.read("sgpo.toml"))
    assert result.written == ("sgpo.toml",)
    assert (config["replay"]["cli"], config["proposer"], config["score"]) == (
        chosen,
        {"cli": chosen},
        {"kind": "verify"},
    )
    assert config["replay"].get("setup") == ("npm ci" if "package-lock.json" in files else None)
    said = " ".join((*result.notes, *result.to_do))
    assert "executes commands" in said and "sgpo tasks derive" in said
    assert all(name in said for name in programs if name != chosen)
    assert ("npm install -g" in said) == (not programs)


def test_beside_a_product_the_coding_agent_is_chosen_by_name(make_repo, stand_in_agent):
    product = "from agents import Agent\ndesk = Agent(name='desk', instructions='Help.')\n"
    repo = make_repo({"AGENTS.md": AGENTS, "app.py": product})
    assert sgpo.init(repo.path).entry == "desk"
    result = sgpo.init(repo.path, cli="gemini", force=True)
    assert result.agents == ("AGENTS.md",) and "ln -s AGENTS.md GEMINI.md" in " ".join(result.to_do)
    with pytest.raises(InputError, match="codex"):
        sgpo.init(repo.path, cli="codx", force=True)


@pytest.mark.parametrize(("check", "ok"), [("test -f done", True), ("true", False)])
def test_doctor_finds_a_command_that_passes_when_nothing_was_done(make_repo, stand_in_agent, check, ok):
    stand_in_agent("echo > done")
    files = case_files({"check.sh": check})
    repo = make_repo({path: text for path, text in files.items() if path != "sgpo.toml"})
    assert sgpo.init(repo.path).to_do == ()
    assert {trial.name for trial in sgpo.doctor(repo.path).checks if not trial.ok} == (set() if ok else {"scorer"})

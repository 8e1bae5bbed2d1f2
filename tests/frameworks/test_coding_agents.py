"""The real coding agents, which .ci/run installs. Each has an empty environment, a new HOME and only loopback."""

import ctypes
import fcntl
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import sgpo
from sgpo.project.config.presets import PRESETS
from tests.support.agent_model import AgentModel, Read, Shell, UseSkill, Write
from tests.support.coding import AGENTS, RULE, bare_environment, case_files, function_files, library
from tests.support.repos import ROOT

INSTALLED = os.environ.get("CODING_AGENTS")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not INSTALLED, reason="needs CODING_AGENTS, as .ci/run sets it")]

PROGRAMS = {
    "codex": ".bin/codex",
    "gemini": ".bin/gemini",
    "claude": "@anthropic-ai/claude-code-linux-*64/claude",
    "opencode": "opencode-linux-*64/bin/opencode",
}
_NEW_NETWORK, _SET_FLAGS, _UP = 0x40000000, 0x8914, 1


@pytest.fixture
def only_loopback():
    """Puts this thread, and so all that it starts, into a network namespace of its own."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as before:
        if libc.unshare(_NEW_NETWORK):
            assert os.geteuid(), os.strerror(ctypes.get_errno())
            pytest.skip("needs root, for a network namespace")
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        yield
        assert libc.setns(before.fileno(), _NEW_NETWORK) == 0


def settings(origin):
    """What points each program at the model, and turns its telemetry and updates off."""
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{origin}/v1", "apiKey": "none"}}
    opencode = {"model": "mock/mock", "autoupdate": False, "share": "disabled", "enabled_providers": ["mock"]}
    opencode["provider"] = {"mock": provider | {"models": {"mock": {}}}}
    gemini = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}}
    gemini |= {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    codex = 'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
    codex += f'[analytics]\nenabled = false\n[model_providers.mock]\nname = "mock"\nbase_url = "{origin}/v1"\n'
    variables = {
        **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "none"),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), origin),
        **dict.fromkeys(("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "OPENCODE_DISABLE_MODELS_FETCH"), "1"),
        "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
    }
    return variables, {".codex/config.toml": codex, ".gemini/settings.json": json.dumps(gemini)}


@pytest.fixture
def real(only_loopback, monkeypatch, tmp_path):
    """Puts one real program on PATH, and returns its model."""
    node = shutil.which("node")
    programs = bare_environment(monkeypatch, tmp_path)
    (programs / "node").symlink_to(node)
    monkeypatch.setenv("PATH", f"{programs}:{Path(sys.executable).parent}:/usr/bin:/bin")
    with AgentModel() as model:
        variables, files = settings(model.origin)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for path, text in files.items():
            (tmp_path / "home" / path).parent.mkdir()
            (tmp_path / "home" / path).write_text(text)

        def install(cli):
            (programs / cli).symlink_to(next(Path(INSTALLED, "node_modules").glob(PROGRAMS[cli])))
            return model

        yield install


def evidence_in(request):
    """The folder that a proposer's brief names. None for a rollout."""
    return (found := re.search(r"SGPO_EVIDENCE is (/[\w/-]+)", request)) and found[1]


@pytest.mark.parametrize("cli", PRESETS)
def test_a_rollout_calls_a_tool_and_a_proposal_edits_files(real, make_repo, cli):
    model, preset = real(cli), PRESETS[cli]
    instructions = next(name for name in preset.instructions if "override" not in name)
    skills = "{evidence}/drafts/claude/skills" if cli == "claude" else preset.skills[0]

    def actions(request):
        if evidence := evidence_in(request):
            skill = "---\nname: tidy-up\ndescription: For new modules.\n---\nKeep them short.\n"
            edits = [
                Write(instructions, f"{AGENTS}{RULE}\n"),
                Write(f"{skills.format(evidence=evidence)}/tidy-up/SKILL.md", skill),
            ]
            return [Read(f"{evidence}/README.md"), Read(instructions), *edits]
        if RULE not in request:
            return [Read("app.py")]
        used = [UseSkill("tidy-up")] * ("tidy-up" in request)
        return [*used, Write("done", "\n") if cli == "gemini" else Shell('python -c \'open("done", "w")\'')]

    model.actions = actions
    files = case_files({"app.py": "# SPLIT\n", "check.sh": "test -f done"}, replay={"cli": cli}, proposer={"cli": cli})
    files[instructions] = files.pop("AGENTS.md")
    repo = make_repo(files)

    spend = sgpo.optimize(repo.path)
    candidates = sgpo.log(repo.path).candidates
    assert [(found.operation, found.score) for found in candidates[:2]] == [("add-rule", 1), ("add-skill", 1)]
    changed = repo.git("diff", "--name-only", "main", candidates[1].tree).split()
    assert changed == [f"{preset.skills[0]}/tidy-up/SKILL.md", instructions]
    assert any(evidence_in(request) and "`sh check.sh` exited with status 1" in request for request in model.requests)
    assert any("Keep them short." in request and not evidence_in(request) for request in model.requests)
    assert spend.tokens == 150 * len(model.requests)
    assert [step.kind for step in repo.replay()[0].trace] == ["tool", "message"]


@pytest.mark.parametrize("cli", PRESETS)
def test_a_rollout_cannot_write_outside_of_its_folder(real, make_repo, tmp_path, cli):
    outside = tmp_path / "outside"
    shell = [Shell(f'python -c \'open("{outside}", "w")\' 2>refusal; true')] * (cli in ("codex", "claude"))
    real(cli).actions = lambda request: [*shell, Write(str(outside), "\n"), Write("done", "\n")]
    # Codex has no event for a command that its sandbox refuses at once, so the refusal is read from a file.
    check = "test -f done" + " && grep 'Read-only file system' refusal" * bool(shell)
    [rollout] = make_repo(case_files({"check.sh": check}, replay={"cli": cli})).replay()
    assert rollout.grade.score == 1 and not outside.exists(), rollout.trace


def test_the_manuals_example_ends_in_a_merge(real, tmp_path):
    def actions(request):
        if evidence_in(request):
            return [Write("AGENTS.md", f"{AGENTS}{RULE}\n")]
        (module, code), _ = function_files(int(re.search(r"Add times(\d+)", request)[1])).items()
        return [Write(module if RULE in request else "all.py", code)]

    real("codex").actions = actions
    repo, page = library(tmp_path / "repo", 28), (ROOT / "docs/coding-agents.md").read_text()
    for key, value in (("user.name", "Test"), ("user.email", "test@example.invalid")):
        repo.git("config", key, value)
    commands, config = (re.search(rf"(?ms)^```{language}\n(.*?)^```", page)[1] for language in ("sh", "toml"))

    done = subprocess.run(["sh", "-ec", commands], cwd=repo.path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "28 commits gave 28 new tasks" in done.stdout and "Merged into main" in done.stdout
    assert repo.read("AGENTS.md") == f"{AGENTS}{RULE}\n"
    assert tomllib.loads(config).items() <= tomllib.loads(repo.read("sgpo.toml")).items()

"""The coding agents that `replay.cli` and `proposer.cli` can name: how each is called, and what it reads."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator

from sgpo_compiler import suggest


@dataclass(frozen=True)
class Preset:
    title: str
    package: str
    """Its name on npm."""
    call: tuple[str, ...]
    """It reads its prompt on stdin, asks nothing, and prints the events that `replay/agents/events.py` reads."""
    instructions: tuple[str, ...]
    """The files that it reads at the top of its folder, the preferred one first."""
    skills: tuple[str, ...]
    """The folders that it reads skills from. A new one goes into the first."""
    rollout: tuple[str, ...] = ()
    """Further arguments for a rollout."""
    add_folder: str | None = None
    """The option that lets it write to one more folder."""
    opened: tuple[str, ...] = ()
    """Folders of the harness that it writes to only if `add_folder` names them."""
    guarded: tuple[str, ...] = ()
    """Folders that it never writes to unattended. As a proposer, it hands in drafts of their files."""
    env: Mapping[str, str] = field(default_factory=dict)
    """`{folder}` stands for the one further folder that it may use."""


_CLAUDE_SANDBOX = {
    "enabled": True,
    "failIfUnavailable": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
}

PRESETS = {
    "codex": Preset(
        "Codex",
        "@openai/codex",
        call=(
            *("codex", "exec", "--json", "--sandbox", "workspace-write", "--skip-git-repo-check", "--ephemeral"),
            # Other rollouts work below /tmp too. Each has a TMPDIR of its own.
            *("-c", "sandbox_workspace_write.exclude_slash_tmp=true"),
            # A login shell would reset PATH, and lose `replay.python`.
            *("-c", "allow_login_shell=false"),
        ),
        instructions=("AGENTS.override.md", "AGENTS.md"),
        skills=(".agents/skills", ".codex/skills"),
        add_folder="--add-dir",
        opened=(".agents/skills",),
        guarded=(".codex",),
    ),
    "claude": Preset(
        "Claude Code",
        "@anthropic-ai/claude-code",
        call=(
            *("claude", "-p", "--output-format", "stream-json", "--verbose"),
            *("--permission-mode", "acceptEdits", "--no-session-persistence"),
        ),
        instructions=("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"),
        skills=(".claude/skills",),
        rollout=("--settings", json.dumps({"sandbox": _CLAUDE_SANDBOX})),
        add_folder="--add-dir",
        guarded=(".claude",),
        env={"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
    ),
    "gemini": Preset(
        "Gemini CLI",
        "@google/gemini-cli",
        call=("gemini", "--output-format", "stream-json", "--approval-mode", "auto_edit", "--skip-trust"),
        instructions=("GEMINI.md",),
        skills=(".agents/skills", ".gemini/skills"),
        # Unattended, it otherwise lists its skills and has no tool to read one.
        rollout=("--allowed-tools", "activate_skill"),
        add_folder="--include-directories",
    ),
    "opencode": Preset(
        "OpenCode",
        "opencode-ai",
        # Without a title it would ask the model for one, and not count those tokens.
        call=("opencode", "run", "--pure", "--format", "json", "--title", "sgpo"),
        instructions=("AGENTS.md", "CLAUDE.md"),
        skills=(".agents/skills", ".opencode/skills", ".opencode/skill", ".claude/skills"),
        env={"OPENCODE_PERMISSION": json.dumps({"external_directory": {"*": "deny", "{folder}/*": "allow"}})},
    ),
}


def _known(name: str) -> str:
    if name not in PRESETS:
        raise ValueError(f"{name!r} is not a coding agent that sgpo knows. {suggest(name, PRESETS)}")
    return name


Cli = Annotated[str, AfterValidator(_known)]

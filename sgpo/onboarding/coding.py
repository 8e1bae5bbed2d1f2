"""What `init` writes where the harness is a coding agent's: which program runs it, and on which tasks."""

from __future__ import annotations

import posixpath
import shutil
from dataclasses import dataclass

from sgpo.errors import InputError
from sgpo.onboarding.questions import Ask
from sgpo.project.config.presets import PRESETS
from sgpo.text import listed
from sgpo_compiler import Files, Graph, Settings, discover, suggest
from sgpo_compiler.assistants import ROOT_FILES, SKILL, is_assistants

_INSTALLS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
}


@dataclass(frozen=True)
class Coding:
    cli: str
    graph: Graph
    notes: tuple[str, ...]
    to_do: tuple[str, ...]


def is_coding_harness(graph: Graph) -> bool:
    """Whether all that was found is a coding agent's. Subagents alone may as well be run by the user's own code."""
    files = [agent.file for agent in graph.agents if not agent.guessed]
    own = [agent.file for agent in graph.agents if agent.id == agent.file or is_assistants(agent.file)]
    return own == files and any(file in ROOT_FILES or posixpath.basename(file) == SKILL for file in files)


def has_instructions(files: Files) -> bool:
    return any(name in files.entries for name in ROOT_FILES)


def on_path() -> list[str]:
    return [name for name, preset in PRESETS.items() if shutil.which(preset.call[0])]


def coding(files: Files, cli: str | None, ask: Ask | None) -> Coding:
    """Unless one is named, the program is the one on PATH that reads most of the harness."""
    if cli is not None and cli not in PRESETS:
        raise InputError(f"--cli {cli} is not a coding agent that sgpo knows. {suggest(cli, PRESETS)}")
    graph = discover(files, Settings(skills_folder=PRESETS[cli or "codex"].skills[0]))
    if not graph.agents:
        raise InputError("There is no AGENTS.md, CLAUDE.md, GEMINI.md or skill here. Write one, even of one line.")
    ranked = sorted(PRESETS, key=lambda name: _fit(name, files, graph), reverse=True)
    present = [name for name in ranked if name in on_path()]
    notes = []
    if cli is None and ask and present[1:]:
        cli = ask(
            "\n".join([*(f"{n:>3}. {name}" for n, name in enumerate(present, 1)), "Which coding agent"]), "", present
        )
    elif cli is None and present[1:]:
        notes.append(f"Also on PATH: {listed(present[1:])}. To use one, run `sgpo init --force --cli {present[1]}`.")
    cli = cli or (present or ranked)[0]
    preset = PRESETS[cli]
    notes.append(f"Each rollout runs {preset.title} under your login. It edits files and executes commands.")
    to_do = [] if cli in present else [f"Install {preset.title} with `npm install -g {preset.package}`, and sign in."]
    if has_instructions(files) and not any(name in files.entries for name in preset.instructions):
        own, other = preset.instructions[-1], next(name for name in ROOT_FILES if name in files.entries)
        to_do.append(
            f"{preset.title} does not read {other} by default. Link it: `ln -s {other} {own}`, and commit that."
        )
    return Coding(cli, graph, tuple(notes), tuple(to_do))


def setup_for(files: Files) -> str | None:
    """A workspace starts without node_modules."""
    return next((command for name, command in _INSTALLS.items() if name in files.entries), None)


def _fit(cli: str, files: Files, graph: Graph) -> tuple[bool, int, bool]:
    preset = PRESETS[cli]
    own = sum(agent.file.startswith((*preset.skills, f".{cli}/")) for agent in graph.agents)
    return any(name in files.entries for name in preset.instructions), own, preset.instructions[0] in files.entries

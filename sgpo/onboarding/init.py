"""Writing a first config, a runner where the framework needs one, and workflows if they are wanted."""

from __future__ import annotations

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path

from sgpo.curation.placing import TaskFolder
from sgpo.errors import InputError
from sgpo.ledger.records import Frozen
from sgpo.onboarding.callers import RUNNER, Function
from sgpo.onboarding.choosing import Choice, choose_scorer
from sgpo.onboarding.ci import workflows
from sgpo.onboarding.coding import Coding, coding, setup_for
from sgpo.onboarding.entry import EntryPoint, find_entry
from sgpo.onboarding.function_runner import function_entry, function_runner
from sgpo.onboarding.node import Export, node_replay
from sgpo.onboarding.questions import Ask
from sgpo.onboarding.starts import Cli, Command, Start, find_start, named_agent, named_function
from sgpo.onboarding.survey import NEW_TASKS, find_env_file, find_python, find_tasks, find_verified_tasks
from sgpo.onboarding.templates import render
from sgpo.project.config import find_config
from sgpo.project.config.presets import PRESETS
from sgpo.project.config.score import ScoreConfig
from sgpo.project.project import Directory, Workspace, read_file
from sgpo.project.snapshots import folder_files
from sgpo.project.tasks import read_task_set
from sgpo.project.tasks.grading import misgrading
from sgpo.project.tasks.workspaces import COMMIT
from sgpo.scoring.kinds import SCORERS
from sgpo_compiler import Agent, Files, Graph, discover

_RUNNERS = {
    "google-adk": "google_adk",
    "pydantic-ai": "pydantic_ai",
    "crewai": "crewai",
    "langgraph": "langgraph",
    "langgraph-prebuilt": "langgraph",
    "deepagents": "langgraph",
}
_ROLLOUTS_PER_TASK, _LEAST_BUDGET = 30, 5000
"""Enough for a few rounds and a delivery, at three repeats."""
_CODING_SHARE = 5
"""A coding agent gets one repeat, and a round races one bundle."""


@dataclass(frozen=True)
class _Options:
    tasks: str | None
    agent: str | None
    function: str | None
    command: str | None
    cli: str | None
    model: str | None
    base_url: str | None


class InitResult(Frozen):
    written: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """Files that were there already and differ from what would have been written."""
    agents: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    """Those that no framework declares."""
    entry: str | None = None
    """The agent, function or command that gets a task. None if only workflows were added to a config."""
    tasks: str | None
    scorer: str | None = None
    """The kind that was chosen for the tasks."""
    notes: tuple[str, ...] = ()
    """Which keys of the task file were taken as what, and what in it is not followed."""
    to_do: tuple[str, ...] = ()
    """What the user must still supply before a run."""


def init(
    directory: Directory = ".",
    *,
    tasks: str | None = None,
    agent: str | None = None,
    function: str | None = None,
    command: str | None = None,
    cli: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    ci: bool = False,
    package: str | None = None,
    force: bool = False,
    ask: Ask | None = None,
) -> InitResult:
    """Write sgpo.toml for the agents in a folder. What is neither given nor clear is asked through `ask`.

    `ci` adds workflows, which install sgpo from `package`. On its own it leaves an existing config alone, even with
    `force`.
    """
    workspace, folder = Workspace.at(directory), Path(directory).resolve()
    if package and not ci:
        raise InputError("--package says where the workflows install sgpo from. Add --ci, or leave it out.")
    if sum(given is not None for given in (agent, function, command, cli)) > 1:
        raise InputError("--agent, --function, --command and --cli each say what gets a task. Give one of them.")
    options = _Options(tasks, agent, function, command, cli, model, base_url)
    source = workspace.config(workspace.on_disk) if ci and not any(vars(options).values()) else None
    contents: dict[Path, str] = {}
    if source:
        result = InitResult(tasks=source.config.tasks.file)
    elif not force and ((folder / "sgpo.toml").exists() or find_config(lambda name: read_file(folder / name))):
        raise InputError(f"{folder} already has an sgpo config. Edit it, or write a new one with `sgpo init --force`.")
    else:
        result, contents = _configure(folder, options, ask)
        # A bad option is refused here, before anything is written.
        path = posixpath.normpath(f"{workspace.folder}/sgpo.toml")
        source = find_config({path: contents[folder / "sgpo.toml"].encode()}.get, workspace.folder)
    to_do = result.to_do
    if ci and source:
        added = workflows(workspace, source, package)
        contents, to_do = contents | added.files, (*to_do, *added.to_do)
    written, kept = _write(folder, contents, force)
    return result.model_copy(update={"written": written, "kept": kept, "to_do": to_do})


def _write(folder: Path, contents: dict[Path, str], force: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
    written, kept = [], []
    for path, text in contents.items():
        # A runner is the user's own code by now, which not even `force` replaces.
        if not os.path.lexists(path) or (force and path.stem != Path(RUNNER).stem):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            written.append(os.path.relpath(path, folder))
        elif read_file(path) != text.encode():
            kept.append(os.path.relpath(path, folder))
    return tuple(written), tuple(kept)


def _configure(folder: Path, options: _Options, ask: Ask | None) -> tuple[InitResult, dict[Path, str]]:
    files, tasks, model, base_url = folder_files(folder), options.tasks, options.model, options.base_url
    if tasks not in (None, NEW_TASKS) and not (folder / str(tasks)).exists():
        raise InputError(f"{tasks} is not a file. Name your task file, or leave out --tasks.")
    graph = discover(files)
    first = _start(graph, files, options, ask)
    if isinstance(first, Cli):
        return _configure_coding(folder, files, coding(files, first.name, ask), options)
    task_file, passed_over = (tasks, ()) if tasks else find_tasks(files, _declared_files(graph), ask)
    if ask:
        task_file = tasks or ask("Task file", task_file, ())
        model = model or ask("Model that writes the edits (empty for none)", "", ()) or None

    node = node_replay(graph, first)
    entry, runner, more = (None, node.source, node.to_do) if node else _replay(files, first, model)
    cwd = node.cwd if node else entry.cwd if entry else "."
    scorer, notes, count = _scorer(folder, task_file, graph, model)
    config = render(
        "sgpo.toml",
        paths=_harness_paths(graph, first) if isinstance(first, Agent) else [],
        tasks=task_file,
        agent=f"{entry.module}:{entry.name}" if entry and runner is None else None,
        commands=node.table if node else {"command": first.line} if isinstance(first, Command) else {},
        cwd=cwd,
        python=None if node else find_python(folder, cwd),
        env_file=find_env_file(folder, cwd),
        score=scorer.table,
        kinds=list(SCORERS),
        model=model,
        base_url=base_url,
        budget=max(_LEAST_BUDGET, _ROLLOUTS_PER_TASK * count),
    )
    runners = {folder / cwd / (node.runner if node else RUNNER): runner} if runner else {}
    contents = {folder / "sgpo.toml": config} | runners
    result = InitResult(
        agents=tuple(agent.id for agent in graph.agents if not agent.guessed),
        prompts=tuple(agent.id for agent in graph.agents if agent.guessed),
        entry=first.line if isinstance(first, Command) else first.id,
        tasks=task_file,
        scorer=scorer.table["kind"],
        notes=(*(passed_over if task_file == NEW_TASKS else ()), *notes),
        to_do=(*scorer.to_do, *more),
    )
    return result, contents


def _configure_coding(
    folder: Path, files: Files, found: Coding, options: _Options
) -> tuple[InitResult, dict[Path, str]]:
    """The product's own data is no task for a coding agent, so a file that was not named must have `verify`."""
    task_file = options.tasks or find_verified_tasks(files) or NEW_TASKS
    if is_new := not (folder / task_file).exists():
        derive = f"`sgpo tasks derive` writes {task_file} from the commits that changed both code and tests."
        scorer, notes, count = Choice({"kind": "verify"}, (derive,)), tuple[str, ...](), 0
    else:
        scorer, notes, count = _scorer(folder, task_file, found.graph, options.model)
    config = render(
        "coding.toml",
        tasks=task_file,
        cli=found.cli,
        clis=list(PRESETS),
        python=find_python(folder, "."),
        setup=setup_for(files) if is_new or f'"{COMMIT}'.encode() in (read_file(folder / task_file) or b"") else None,
        score=scorer.table,
        model=options.model,
        base_url=options.base_url,
        budget=max(_LEAST_BUDGET, _ROLLOUTS_PER_TASK * count) // _CODING_SHARE,
    )
    result = InitResult(
        agents=tuple(agent.id for agent in found.graph.agents),
        entry=found.cli,
        tasks=task_file,
        scorer=scorer.table["kind"],
        notes=(*found.notes, *notes),
        to_do=(*found.to_do, *scorer.to_do),
    )
    return result, {folder / "sgpo.toml": config}


def _start(graph: Graph, files: Files, options: _Options, ask: Ask | None) -> Start | Cli:
    if options.cli is not None:
        return Cli(options.cli)
    if options.agent is not None:
        return named_agent(graph, options.agent)
    if options.function is not None:
        return named_function(graph, files, options.function)
    return find_start(graph, files, ask) if options.command is None else Command(options.command)


def _declared_files(graph: Graph) -> set[str]:
    return {
        path for agent in graph.agents if not agent.guessed for path in (agent.file, agent.instruction_file) if path
    }


def _replay(files: Files, first: Start, model: str | None) -> tuple[EntryPoint | None, str | None, list[str]]:
    """What is imported, the runner's source if one is needed, and what the user must add."""
    if isinstance(first, Command | Export):
        return None, None, []
    entry: EntryPoint | None
    runner: str | None
    if isinstance(first, Function):
        entry = function_entry(files, first)
        runner, to_do = function_runner(first, entry)
    else:
        entry = find_entry(files, first)
        runner, to_do = _runner(first, entry, model)
    script = f'{first.file} starts the harness when it is imported. Put that under `if __name__ == "__main__":`.'
    return entry, runner, [script, *to_do] if entry and entry.is_script else to_do


def _harness_paths(graph: Graph, first: Agent) -> list[str]:
    """The folder of the entry's harness, if that leaves out agents that a replay would never run."""
    own = [graph.agent(id).file for id in graph.reach(first.id)]
    common = os.path.commonpath([posixpath.dirname(file) for file in own])
    others = (agent for agent in graph.agents if not agent.guessed and not agent.file.startswith(f"{common}/"))
    return [common] if common and any(others) else []


def _scorer(folder: Path, task_file: str, graph: Graph, model: str | None) -> tuple[Choice, tuple[str, ...], int]:
    """The scorer, how the task file was read, and how many tasks it has."""
    again = "Then `sgpo init --force` chooses the scorer that suits its answers."
    if not (folder / task_file).exists():
        example = '{"input": "Where is my parcel?", "expected": "shipping"}'
        to_do = f"Write {task_file}: one task on each line, as in {example}. Aim for 100 or more. {again}"
        return Choice({"kind": "label"}, (to_do,)), (), 0
    try:
        tasks = read_task_set(TaskFolder(folder, None, None).read_tasks(task_file)[1], task_file)
    except InputError as error:
        return Choice({"kind": "label"}, (f"Mend {error} {again}",)), (), 0
    instructions = "\n".join(agent.instruction or "" for agent in graph.agents)
    choice = choose_scorer(tasks.tasks, tasks.scoring, instructions, judge=model is not None)
    if tasks.ungraded and (problem := misgrading(tasks, ScoreConfig(**choice.table))):
        choice = Choice(choice.table, (problem, *choice.to_do))
    return choice, (*tasks.notes, *tasks.warnings), len(tasks.tasks)


def _runner(first: Agent, entry: EntryPoint | None, model: str | None) -> tuple[str | None, list[str]]:
    """The runner's source, or None if `replay.agent` serves, and what the user must add to it."""
    to_do: list[str] = []
    if entry and first.dialect == "openai-agents":
        return None, to_do
    if entry and first.dialect in _RUNNERS:
        if first.dialect == "langgraph":
            to_do.append(
                f"Unless the graph's state is `messages`, make each task's input an object with its first state, "
                f"and have answer() in {RUNNER} pick the key that is scored."
            )
        return render(f"{_RUNNERS[first.dialect]}.py", entry=entry, agent=first), to_do
    if first.instruction_file and not first.file.endswith(".py"):
        note = f"{RUNNER} sends the instruction of {first.id} to a model, with no tools or handoffs."
        name = [] if model else [f"Set MODEL in {RUNNER}."]
        return render("prompt.py", path=first.instruction_file, model=model or ""), [
            f"{note} If your harness does more, start it there.",
            *name,
        ]
    return render("unknown.py", agent=first), [f"Make run() in {RUNNER} start {first.id}: sgpo could not see how."]

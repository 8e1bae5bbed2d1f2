"""What gets a task: an agent, a function or a command. It is chosen only where the source leaves no doubt."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from sgpo.errors import InputError
from sgpo.onboarding.callers import Callers, Function, functions_in
from sgpo.onboarding.coding import has_instructions, is_coding_harness, on_path
from sgpo.onboarding.entry import find_entry
from sgpo.onboarding.node import Export, named_export
from sgpo.onboarding.questions import Ask, choose, undecided
from sgpo.onboarding.survey import CODE, is_aside
from sgpo.project.config.presets import PRESETS
from sgpo.text import counted, listed
from sgpo_compiler import Agent, Files, Graph, suggest

_MOST_OF_A_KIND = 8
_TASK_LIKE = re.compile(r"(^|_)(q|query|question|task|message|text|input|topic|utterance|request|body)$")
_QUESTION, _OTHER = "what should get a task", "other"
_FURTHER = (
    "For another function, which may be one that you write, give --function FILE:NAME. For a program that "
    "reads a task as JSON on stdin and prints its answer, give --command. For a coding agent, give --cli."
)


@dataclass(frozen=True)
class Command:
    line: str


@dataclass(frozen=True)
class Cli:
    """A coding agent. Without a name, `init` looks for one."""

    name: str | None = None


Start = Agent | Function | Export | Command


def find_start(graph: Graph, files: Files, ask: Ask | None) -> Start | Cli:
    survey = _Survey(graph, files)
    if survey.is_for_a_coding_agent():
        return Cli()
    if sure := survey.sure_agent() or survey.sure_function():
        return sure
    options = survey.options()
    if not options and not graph.agents and not ask:
        raise InputError(
            "No agents were found here, and no Python function that calls a model. If your prompts are plain files, "
            'write sgpo.toml yourself with [[harness.prompts]] glob = "prompts/*.txt"; for an agent class of your '
            f"own, use [[harness.constructors]].\n{_FURTHER}"
        )
    flags = {id: "--agent" if isinstance(start, Agent) else "--function" for id, start in options.items()}
    choices = {id: (flags[id], survey.describe(start)) for id, start in options.items()}
    if has_instructions(files) or is_coding_harness(graph):
        choices |= {
            name: ("--cli", f"{PRESETS[name].title}, with its instructions and skills here") for name in on_path()
        }
    if ask is None:
        raise undecided(_QUESTION, choices, _FURTHER)
    picked = choose(_QUESTION, choices | {_OTHER: ("", "another function, or a command")}, ask)
    if picked in options:
        return options[picked]
    if picked in PRESETS:
        return Cli(picked)
    given = ask("Function as FILE:NAME, or a command that reads a task as JSON on stdin", "", ())
    if not given:
        raise InputError(f"Nothing was named. {_FURTHER}")
    return named_function(graph, files, given) if re.fullmatch(r"\S+\.(py|[cm]?[jt]sx?):\S+", given) else Command(given)


def named_agent(graph: Graph, id: str) -> Agent:
    ids = [agent.id for agent in graph.agents if not agent.guessed]
    if id in ids:
        return graph.agent(id)
    if any(agent.id == id for agent in graph.agents):
        raise InputError(f"{id} is a prompt, which cannot be started. Name the code that sends it with --function.")
    raise InputError(f"There is no agent {id!r}. {suggest(id, ids)}")


def named_function(graph: Graph, files: Files, given: str) -> Function | Export:
    """`given` is `FILE:NAME` or `MODULE:NAME`, where NAME may be `Class.method`."""
    if export := named_export(graph, given):
        return export
    place, _, name = given.rpartition(":")
    module = place.replace(".", "/")
    paths = [
        posixpath.normpath(place),
        *(f"{src}{module}{end}" for src in ("", "src/") for end in (".py", "/__init__.py")),
    ]
    path = next((path for path in paths if path in files.entries and path.endswith(".py")), None)
    if path is None:
        raise InputError(f"--function {given} names no Python file here. Give it as FILE:NAME, such as app.py:answer.")
    functions = {function.name: function for function in functions_in(path, files.read(path)) if function.name}
    if name not in functions:
        raise InputError(f"{path} does not parse, or defines no function {name!r}. {suggest(name, functions)}")
    return functions[name]


class _Survey:
    def __init__(self, graph: Graph, files: Files) -> None:
        self._graph, self._files = graph, files
        self._guessed = [agent for agent in graph.agents if agent.guessed and not is_aside(agent.file)]
        declared = (agent for agent in map(graph.agent, graph.entries) if not agent.guessed and agent.id != agent.file)
        self._entries = [agent for agent in declared if not agent.guard or len(graph.reach(agent.id)) > 1]

    @cached_property
    def _callers(self) -> Callers:
        return Callers(self._files)

    def sure_agent(self) -> Agent | None:
        """The product goes before its examples, and before the Markdown of a coding assistant."""
        own = [agent for agent in self._entries if not _is_helper(agent)]
        entries = [agent for agent in own if agent.file.endswith(CODE)] or own
        if not entries and not any(path.endswith(CODE) and not is_aside(path) for path in self._files.entries):
            entries = self._entries
        if len(entries) != 1 or self._rivals(entries[0]) or self._has_more_than(entries[0]):
            return None
        (agent,) = entries
        importable = find_entry(self._files, agent) is not None
        return agent if importable or not any(f.takes_task for f in self._functions) else None

    def _rivals(self, entry: Agent) -> list[Agent]:
        """The other agents of its harness at which a task might as well begin."""
        graph, harness = self._graph, self._graph.harness
        key, topology = harness.require(entry.id).key, harness.topology
        group = next(group for group in topology.groups if key in group)
        unused = {fault.agent for fault in graph.faults if fault.kind == "unreachable" and topology.successors[key]}
        uncalled = (other for other in group if not topology.callers[other])
        others = (graph.agent(harness.ids[other]) for other in dict.fromkeys([*topology.as_plausible(key), *uncalled]))
        started = find_entry(self._files, entry)
        return [
            other
            for other in others
            if other is not entry and not (other.guard or other.guessed)
            if not (started and (other.id in unused or find_entry(self._files, other) == started))
            if other.id not in unused or other.file.endswith(CODE)
        ]

    def _has_more_than(self, entry: Agent) -> bool:
        """Whether the application prompts a model in ways that a replay of this harness would pass by."""
        graph = self._graph
        if not entry.file.endswith(CODE):
            return bool(self._functions) or any(agent.file.endswith(CODE) for agent in self._guessed)
        declared = [agent for agent in graph.agents if not agent.guessed]
        inside = {path for agent in declared for path in (agent.file, agent.instruction_file) if path}
        inside |= {item.file for item in graph.objects if item.agents}
        home = os.path.commonpath([posixpath.dirname(graph.agent(id).file) for id in graph.reach(entry.id)])
        apart = (agent.file for agent in self._guessed if home and not agent.file.startswith(f"{home}/"))
        if any(path.endswith(CODE) and path not in inside for path in apart):
            return True
        return bool(self._callers.outermost(lambda f: f.file not in inside and not is_aside(f.file)))

    @cached_property
    def _functions(self) -> list[Function]:
        return [function for function in self._callers.functions if not is_aside(function.file)]

    def is_for_a_coding_agent(self) -> bool:
        """Whether it has such a harness, and no sign of an application that calls a model or loads the skills."""
        graph, instructed = self._graph, has_instructions(self._files)
        if instructed and all(agent.guessed for agent in graph.agents):
            # Calls to a model are looked for in Python alone.
            sure = all(agent.file.endswith(".py") or not agent.file.endswith(CODE) for agent in self._guessed)
        elif sure := is_coding_harness(graph):
            code = (path for path in self._files.entries if path.endswith(CODE) and not path.startswith(self._skills))
            sure = instructed or all(is_aside(agent.file) for agent in graph.agents) or all(map(is_aside, code))
        return sure and all(function.file.startswith(self._skills) for function in self._functions)

    @cached_property
    def _skills(self) -> tuple[str, ...]:
        return tuple(path.removesuffix("SKILL.md") for path in self._files.entries if path.endswith("SKILL.md"))

    def sure_function(self) -> Function | None:
        """The one that takes a text, and through which every call to a model goes, with the prompts for it."""
        if not all(map(_is_helper, self._entries)) or any(f.file.startswith(self._skills) for f in self._functions):
            return None
        callers = self._callers
        for function in (f for f in self._functions if f.takes_task and len(f.parameters) == 1):
            below = callers.below(function)
            above = [other for other in self._functions if other not in below]
            if all(self._only_passes_on(other, {function, *above}) for other in above):
                elsewhere = {agent.file for agent in self._guessed} - {other.file for other in below}
                known = all(callers.mentions(below, _module(path)) for path in elsewhere if path.endswith(CODE))
                cyclic = any(caller in below for caller in callers.callers[function])
                return function if known and not cyclic and any(other.has_prompt for other in below) else None
        return None

    def _only_passes_on(self, function: Function, to: set[Function]) -> bool:
        own_calls = function.calls_client or function.starts_agent or function.builds_prompt
        return function.is_shell and not own_calls and to.issuperset(self._callers.callees[function])

    def options(self) -> dict[str, Agent | Function]:
        """The likeliest agents and functions by their ids, those of the product first."""
        graph, callers = self._graph, self._callers

        def agent_rank(agent: Agent) -> tuple[bool, bool, int]:
            return _is_helper(agent), not agent.file.endswith(CODE), -len(graph.reach(agent.id))

        def function_rank(f: Function) -> tuple[bool, bool, int]:
            return is_aside(f.file), not any(map(_TASK_LIKE.search, f.parameters)), -len(callers.below(f))

        entries = sorted(self._entries, key=agent_rank)[:_MOST_OF_A_KIND]
        agents = sorted((*entries, *(rival for entry in entries for rival in self._rivals(entry))), key=agent_rank)
        public = (f for f in callers.functions if f.definition and f.definition.name[0] != "_" and not f.is_node)
        starts: list[Agent | Function] = [
            *sorted(public, key=function_rank)[:_MOST_OF_A_KIND],
            *agents[:_MOST_OF_A_KIND],
        ]
        starts.sort(key=lambda start: _is_helper(start) if isinstance(start, Agent) else is_aside(start.file))
        return {start.id: start for start in starts}

    def describe(self, start: Agent | Function) -> str:
        if isinstance(start, Function):
            places = counted(sum(f.calls_client or f.starts_agent for f in self._callers.below(start)), "place")
            return f"takes {listed(start.parameters, 3) or 'nothing'}, and calls a model in {places}"
        others = len(self._graph.reach(start.id)) - 1
        return f"{start.dialect}, in {start.file}" + (f", leads to {counted(others, 'agent')}" if others else "")


def _is_helper(agent: Agent) -> bool:
    return is_aside(agent.file) or posixpath.basename(agent.file) == "SKILL.md"


def _module(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path.removesuffix("/__init__.py")))[0]

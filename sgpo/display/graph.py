"""The harness graph, drawn for a terminal and as Mermaid."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sgpo.display.writing import say, table
from sgpo.editing import Inspection
from sgpo.text import counted, listed
from sgpo_compiler import COORDINATES, Agent, HarnessObject


def terminal(graph: Inspection) -> None:
    agents = [agent for agent in graph.agents if not agent.guessed]
    guesses = [agent for agent in graph.agents if agent.guessed]
    if agents:
        say(f"{counted(len(agents), 'agent')}, {counted(len(graph.edges), 'route')}\n", "bold")
        if graph.edges:
            say("\n".join(_forest(graph)) + "\n")
        rows = [("agent", "dialect", "instruction", "inputs", "outputs", "tools"), *map(_row, agents)]
        used = [index for index in range(len(rows[0])) if any(row[index] for row in rows[1:])]
        table([[row[index] or "-" for index in used] for row in rows])
    elif not guesses:
        say("No agents were found. In sgpo's manual, docs/dialects.md lists the ways of declaring them.")
    if guesses:
        say("\n" * bool(agents) + f"{counted(len(guesses), 'likely prompt')}\n", "bold")
        table([("prompt", "file", "how sgpo knows"), *((found.id, found.file, found.guessed) for found in guesses)])
    if graph.objects:
        say(f"\n{counted(len(graph.objects), 'other object')}\n", "bold")
        ordered = sorted(graph.objects, key=lambda found: COORDINATES.index(found.coordinate))
        table([("coordinate", "object", "file", "used by"), *map(_object_row, ordered)])
    things: list[Agent | HarnessObject] = [*graph.agents, *graph.objects]
    _section("Not editable", [f"{thing.id}: {thing.reason}" for thing in things if not thing.editable], "yellow")
    guards = [agent.id for agent in graph.agents if agent.guard]
    _section("Guards, which no edit changes or bypasses unless harness.editable_guards names them", guards, "yellow")
    _section("Contract faults", [f"{fault.kind}: {fault.message}" for fault in graph.faults], "red")
    _section(
        "Left out as not the product's, unless harness.paths names them or replay.cli is set", graph.left_out, "yellow"
    )
    _section("Skipped", [f"{skipped.file}: {skipped.reason}" for skipped in graph.skipped], "yellow")


def mermaid(graph: Inspection) -> None:
    nodes = {agent.id: f"a{number}" for number, agent in enumerate(graph.agents)}
    lines = [f'{node}["{_escaped(id)}"]' for id, node in nodes.items()]
    agents = {agent.id: agent for agent in graph.agents}
    for source, target in graph.edges:
        fields = [field for field in agents[source].outputs if field in agents[target].inputs]
        label = f'|"{_escaped(", ".join(fields))}"|' if fields else ""
        lines.append(f"{nodes[source]} -->{label} {nodes[target]}")
    for number, fault in enumerate(graph.faults):
        if fault.kind == "dangling-route":
            lines.append(f'{nodes[fault.agent]} -.-> missing{number}["{_escaped(fault.name)}?"]')
    lines += [f"style {nodes[id]} stroke:#d00" for id in dict.fromkeys(fault.agent for fault in graph.faults)]
    say("\n    ".join(["flowchart LR", *lines]))


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ,.@/-]", lambda match: f"#{ord(match[0])};", text)


def _row(agent: Agent) -> tuple[str, ...]:
    fields = (listed(names, 4) for names in (agent.inputs, agent.outputs, agent.tools))
    return (agent.id, agent.dialect, agent.instruction_file or f"({agent.file})", *fields)


def _object_row(found: HarnessObject) -> tuple[str, ...]:
    value = f" = {found.text}" if found.kind == "setting" and found.text != "null" else ""
    return found.coordinate, found.id + value, found.file, listed(found.agents, 4) or "-"


def _section(title: str, lines: Sequence[str], style: str) -> None:
    if lines:
        say(f"\n{title}:", f"bold {style}")
        say("\n".join(f"  {line}" for line in lines))


def _forest(graph: Inspection) -> Iterator[str]:
    """Each agent is expanded once, as near to an entry as it can be. Other routes to it are marked."""
    successors = defaultdict(list)
    for source, target in graph.edges:
        successors[source].append(target)
    targets = {target for _, target in graph.edges}
    homes: dict[str, str | None] = {}
    for root in (*graph.entries, *sorted((a.id for a in graph.agents if not a.guessed), key=lambda id: id in targets)):
        if root not in homes:
            homes[root], reached = None, [root]
            for id in reached:
                fresh = [target for target in successors[id] if target not in homes]
                homes |= dict.fromkeys(fresh, id)
                reached += fresh
            yield root
            yield from _branches(root, successors, homes, "")


def _branches(
    id: str, successors: Mapping[str, Sequence[str]], homes: Mapping[str, str | None], indent: str
) -> Iterator[str]:
    for number, target in enumerate(successors[id], 1):
        last, own = number == len(successors[id]), homes[target] == id != target
        yield f"{indent}{'└' if last else '├'}─▶ {target}{'' if own else ' ↺'}"
        if own:
            yield from _branches(target, successors, homes, indent + ("    " if last else "│   "))

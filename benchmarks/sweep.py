"""Try every feasible request on a harness: each must compile, pass the checker and read back.

Tests call `sweep(files)`. For a folder on disk, run `python -m benchmarks.sweep FOLDER...`.
"""

import argparse
import ast
import json
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from sgpo_compiler import (
    OPERATIONS,
    Files,
    Graph,
    HarnessObject,
    Request,
    Settings,
    check_edit,
    compile_edit,
    coordinated,
    discover,
    feasible,
    passages,
    placeholders,
)
from sgpo_compiler.operations.object_edit import Excerpted

AWKWARD = 'Say "yes", \'no\' or """maybe""" \\n as {"a": 1}, café.'
FIELD = {"name": "sweep_source", "type": "list[str]", "description": 'Where it is "from".'}
TOOL = f"def sweep_tool(text: str) -> str:\n    {AWKWARD!r}\n    return text"
UNCAPPED = Settings(max_changed_lines=10**6, max_added_characters=10**9)


def filled(graph: Graph, request: Request) -> Request:
    """The request with suitable content."""
    if request.operation == "coordinated":
        return coordinated(filled(graph, step) for step in request.steps)
    texts = {agent.id: agent.instruction or "" for agent in graph.agents}
    units = passages(texts.get(request.targets[0], ""))

    def rewritten(target: str) -> str:
        kept = "".join(f"Mind {{{name}}}.\n" for name in graph.agent(target).placeholders)
        return f"Be {target[:3].strip('{}')}.\n{kept}{AWKWARD}"

    def prose() -> str:
        return " ".join([AWKWARD, *(f"{{{name}}}" for name in placeholders(graph.object(request.targets[0]).text))])

    writers: dict[str, Callable[[], dict[str, Any]]] = {
        "tool-doc": lambda: {"description": prose()},
        "skill": lambda: {"body": prose()},
        "add-skill": lambda: {"description": "It: helps", "body": AWKWARD},
        "add-tool": lambda: {"source": TOOL},
        "hook": lambda: {"source": _with_statement(graph.object(request.targets[0]).text)},
        "settings": lambda: {"value": _another_value(graph.object(request.targets[0]))},
        "rewrite": lambda: {"instructions": {target: rewritten(target) for target in request.targets}},
        "add-rule": lambda: {"rule": AWKWARD},
        "add-field": lambda: {"fields": [FIELD]},
        "align": lambda: {"fields": [FIELD]},
        "prune": lambda: {"remove": [units[len(units) // 2]]},
        "reorder": lambda: {"order": [units[-1], units[0]]},
        "examples": lambda: {"examples": [{"input": "Fill {this} in", "output": AWKWARD}]},
        "move-rule": lambda: {"rule": next(unit for unit in units if not placeholders(unit))},
        "add-agent": lambda: {"instruction": f"Help.\n{AWKWARD}", "description": "It: helps", "outputs": [FIELD]},
    }
    content = writers.get(request.operation, dict)()
    return request.model_copy(update={"content": {**request.content, **content}})


def _with_statement(function: str) -> str:
    tree = ast.parse(function)
    definition = tree.body[0]
    assert isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef)
    definition.body.append(ast.parse(f"swept = {AWKWARD!r}").body[0])
    last = function.split("\n")[definition.body[0].lineno - 1]
    inline = definition.body[0].col_offset > len(last) - len(last.lstrip())
    return ast.unparse(tree) if inline else f"{function}\n{last[: len(last) - len(last.lstrip())]}swept = {AWKWARD!r}"


def _another_value(setting: HarnessObject) -> object:
    value = json.loads(setting.text)
    if isinstance(value, list):
        return value[1:] or [choice for choice in setting.choices if choice not in value][:1]
    if isinstance(value, str):
        return next(choice for choice in setting.choices if choice != value)
    if setting.name.endswith(("temperature", "top_p", "fraction")):
        return 0.25 if value != 0.25 else 0.5
    return not value if isinstance(value, bool) else value + 1


def assert_reads_back(before: Graph, after: Graph, request: Request) -> None:
    content, (first, *_), last = request.content, request.targets, request.targets[-1]
    old = {agent.id: agent.instruction or "" for agent in before.agents}
    new = {agent.id: agent.instruction or "" for agent in after.agents}
    match request.operation:
        case "coordinated":
            for step in request.steps:
                assert_reads_back(before, after, step)
        case "tools":
            assert after.agent(first).tools != before.agent(first).tools or first in _skills(before)
        case "add-tool":
            assert (after.object("tool:sweep_tool").text, after.object("tool:sweep_tool").agents) == (AWKWARD, (first,))
        case "add-skill":
            assert after.object(f"skill:{first}").text == content["body"]
        case "tool-doc":
            assert after.object(first).text.startswith(content["description"])
        case "skill":
            assert after.object(first).text == content["body"]
        case "hook":
            assert ast.dump(ast.parse(after.object(first).text)) == ast.dump(ast.parse(content["source"]))
        case "settings":
            assert json.loads(after.object(first).text) == content["value"]
        case "rewrite":
            assert {target: new[target].strip() for target in request.targets} == content["instructions"]
        case "add-rule" | "move-rule":
            assert content["rule"] in new[last]
        case "add-field" | "align":
            assert all(FIELD["name"] in new[target] for target in request.targets)
        case "prune":
            assert new[first].count(content["remove"][0]) < old[first].count(content["remove"][0])
        case "reorder":
            assert new[first] != old[first]
            assert sorted(new[first]) == sorted(old[first])
        case "examples":
            assert "Fill {this} in" in new[first]
            assert after.agent(first).placeholders == before.agent(first).placeholders
        case "route":
            assert (request.targets in after.edges) == content["connect"]
        case "add-agent":
            assert new[first].startswith(content["instruction"])
            ends = [content[end] for end in ("after", "before") if end in content]
            chained = all(edge in after.edges for edge in pairwise([ends[0], first, *ends[1:]]))
            as_step = any(all((caller, step) in after.edges for step in (*ends, first)) for caller in new)
            assert chained or (len(ends) == 2 and as_step)
        case "remove-agent":
            assert sum(not a.guessed for a in after.agents) == sum(not a.guessed for a in before.agents) - 1


def _skills(graph: Graph) -> list[str]:
    return [agent.id for agent in graph.agents if agent.file.endswith("SKILL.md")]


def try_request(files: Files, graph: Graph, request: Request, settings: Settings) -> Files:
    head = files.patched(compile_edit(files, request, settings))
    assert check_edit(files, head, request, settings).violations == ()
    assert_reads_back(graph, discover(head, replace(settings, guesses=graph.harness.guesses)), request)
    if request.operation == "add-agent":
        undo = Request(operation="remove-agent", targets=request.targets)
        assert contents(head.patched(compile_edit(head, undo, settings))) == contents(files)
    return head


def sweep(files: Files, settings: Settings = UNCAPPED) -> Counter[str]:
    """Returns how many requests of each category were tried."""
    graph = discover(files, settings)
    requests = feasible(graph)
    for request in requests:
        try:
            try_request(files, graph, filled(graph, request), settings)
        except Exception as error:
            error.add_note(f"while trying {request!r}")
            raise
    return Counter(request.category for request in requests)


def contents(files: Files) -> dict[str, bytes]:
    return {path: files.read(path) for path in files.entries}


def read_folder(root: Path) -> Files:
    paths = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink() and ".git" not in path.parts)
    return Files.of({path.relative_to(root).as_posix(): path.read_bytes() for path in paths})


def failures(files: Files, graph: Graph, requests: Iterable[Request]) -> Iterator[str]:
    """A line for each request that does not work."""
    for request in requests:
        try:
            try_request(files, graph, filled(graph, request), UNCAPPED)
        except Exception as error:
            yield f"{request.operation} {request.targets} {request.content}: {error!r}"[:500]


def sampled(requests: Sequence[Request], count: int | None, *, objects: bool = False) -> Sequence[Request]:
    """The edits of agents and routes, or with `objects` all others: those of tools, objects and groups."""
    others = {name for name, operation in OPERATIONS.items() if isinstance(operation, Excerpted)}
    requests = [found for found in requests if (found.operation in others or found.scope == "group") == objects]
    return requests if count is None or count >= len(requests) else random.Random(0).sample(requests, count)


def report(root: Path, sample: int | None = None, *, objects: bool = False) -> int:
    """Sweep a folder without stopping at failures. Returns their number."""
    files = read_folder(root)
    graph = discover(files, UNCAPPED)
    requests, failed = sampled(feasible(graph), sample, objects=objects), 0
    for line in failures(files, graph, requests):
        failed += 1
        print(f"  {line}")
    editable = sum(agent.editable for agent in graph.agents)
    print(f"{root}: {len(graph.agents)} agents ({editable} editable), {len(graph.edges)} routes,", end=" ")
    print(f"{len(graph.objects)} objects ({sum(found.editable for found in graph.objects)} editable),", end=" ")
    print(f"{len(requests) - failed} of {len(requests)} requests pass")
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, metavar="N", help="try only N requests of each folder")
    parser.add_argument("--objects", action="store_true", help="try the edits of tools, objects and groups instead")
    options = parser.parse_args()
    sys.exit(1 if sum(report(folder, options.sample, objects=options.objects) for folder in options.folders) else 0)

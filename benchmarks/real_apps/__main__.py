"""Compares the prompts that sgpo finds with no config with labels, and rewrites them with awkward text.

    python -m benchmarks.real_apps --checkouts DIR [--labels FILE] [--rewrite labelled|all] [--sample N]

Nothing is fetched, and no application's code is run. Each must be at DIR/<owner>+<name>, at its labelled commit.
FILE is a JSON list like further.json, the default: each prompt is a file and a line within it. A prompt counts if
an editable agent or object has text on that line. `--sample N` prints N seeded picks of what is listed, for labelling.
The exit status is 1 below 85% of the prompts, or if a rewrite fails.
"""

import argparse
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.sweep import UNCAPPED, read_folder
from sgpo_compiler import Agent, Files, Graph, Request, compile_edit, discover
from sgpo_compiler.checker.verdict import unreadable_files
from sgpo_compiler.declaration import Part
from sgpo_compiler.editing.changes import Changes
from sgpo_compiler.errors import EditRefused
from sgpo_compiler.project import Span, Splice

AWKWARD = 'Say "yes", \'no\' or """maybe""" as {"a": {"b": 1}} in `code`, ${} and C:\\new\\ at 100%.'
BAR = 0.85


def editable(graph: Graph) -> Iterator[tuple[str, Span]]:
    """The id and the source of each text that can be edited."""
    harness = graph.harness
    for agent in graph.agents:
        instruction = harness.instruction(harness.require(agent.id))
        yield from ((agent.id, piece.span) for piece in (instruction.prose if agent.editable and instruction else ()))
    for key, found in harness.inventory.objects.items():
        id = harness.inventory.ids[key]
        yield from ((id, span) for span in found.spans if found.kind != "hook" and graph.object(id).editable)


def holder(graph: Graph, file: str, line: int) -> str | None:
    text = graph.harness.project.text(file)
    for id, span in editable(graph):
        if span.file == file and text.count("\n", 0, span.start) < line <= text.count("\n", 0, span.end) + 1:
            return id
    return None


def awkward(agent: Agent) -> str:
    return f"{AWKWARD}\n{(agent.instruction or '').strip()}\n{AWKWARD}"


def one_by_one(files: Files, agents: list[Agent]) -> Iterator[tuple[str, str]]:
    """Each rewrite that is refused. Compiling one includes the checker's verdict, parsing and reading it back."""
    for agent in agents:
        content = {"instructions": {agent.id: awkward(agent)}}
        try:
            compile_edit(files, Request(operation="rewrite", targets=(agent.id,), content=content), UNCAPPED)
        except EditRefused as refused:
            yield agent.id, str(refused)


def together(graph: Graph, agents: list[Agent]) -> Iterator[tuple[str, str]]:
    """Likewise with all rewrites in one patch, which is read once and compared as the checker compares."""
    base, written = graph.harness, {}
    splices: list[Splice] = []
    for agent in agents:
        try:
            instruction = base.instruction(base.require(agent.id))
            splices += instruction.rewritten(awkward(agent)) if instruction else []
            written[base.require(agent.id).key] = agent
        except EditRefused as refused:
            yield agent.id, str(refused)
    changes = Changes(base, base.patched(base.project.spliced(splices)))
    broken = {*changes.residue, *unreadable_files(changes)}
    for key, agent in written.items():
        if agent.instruction_file in broken or changes.parts.get(key) != {Part.INSTRUCTION}:
            yield agent.id, "Its file no longer parses, or more than instructions changed in it."
        elif changes.texts(key)[1].split() != awkward(agent).split():
            yield agent.id, "It does not read back."


def measure(app: dict[str, Any], folder: Path, rewrite: str | None) -> tuple[Counter[str], Graph]:
    files = read_folder(folder)
    graph = discover(files, UNCAPPED)
    found = [holder(graph, label["file"], label["line"]) for label in app["prompts"]]
    for label in (label for label, id in zip(app["prompts"], found, strict=True) if id is None):
        print(f"{app['repo']}: missed {label['file']}:{label['line']}", file=sys.stderr)
    tried = [a for a in graph.agents if a.editable and not a.guard and rewrite and (rewrite == "all" or a.id in found)]
    failures = dict(together(graph, tried) if rewrite == "all" else one_by_one(files, tried))
    for id, cause in failures.items():
        print(f"{app['repo']}: {id}: {cause}"[:400], file=sys.stderr)
    counts = Counter(found=sum(map(bool, found)), labelled=len(found), listed=len(graph.agents))
    return counts + Counter(tried=len(tried), passed=len(tried) - len(failures)), graph


def row(title: str, counts: Counter[str]) -> str:
    cells = (f"{counts['found']} of {counts['labelled']}", counts["listed"], f"{counts['passed']} of {counts['tried']}")
    return f"| {title} | {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labels", type=Path, default=Path(__file__).with_name("further.json"), metavar="FILE")
    parser.add_argument("--checkouts", type=Path, required=True, metavar="DIR")
    parser.add_argument("--rewrite", choices=("labelled", "all"), help="which of the prompts found to rewrite")
    parser.add_argument("--sample", type=int, default=0, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        apps = json.loads(options.labels.read_text())
    except (OSError, ValueError) as error:
        parser.error(f"{options.labels} cannot be read: {error}. Name a JSON file of labels.")
    folders = [options.checkouts / app["repo"].replace("/", "+") for app in apps]
    for app, folder in zip(apps, folders, strict=True):
        if not folder.is_dir():
            parser.error(f"{folder} is missing. Check out {app['repo']} at {app['commit']} there.")
    print("| application (commit) | labelled prompts editable | listed | rewrites that pass |\n|---|---|---|---|")
    total: Counter[str] = Counter()
    listed = []
    for app, folder in zip(apps, folders, strict=True):
        counts, graph = measure(app, folder, options.rewrite)
        total += counts
        listed += [
            f"{app['repo']} {a.file} {a.name} ({a.guessed}): {(a.instruction or '')[:120]!r}" for a in graph.agents
        ]
        print(row(f"{app['repo']} ({app['commit'][:7]})", counts), flush=True)
    print(row("total", total))
    print(*random.Random(options.seed).sample(listed, min(options.sample, len(listed))), sep="\n")
    return int(total["found"] < BAR * total["labelled"] or total["passed"] < total["tried"])


if __name__ == "__main__":
    sys.exit(main())

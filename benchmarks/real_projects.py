"""Compares what sgpo finds in real projects with their labels, and tries every feasible edit on them.

    python benchmarks/real_projects.py --labels FILE --checkouts DIR [--sample N]

Nothing is fetched, and no project's code is run. Each project must be at DIR/<owner>+<name> or DIR/<owner>/<name>,
at its labelled commit. FILE is a JSON list of:

    {"repo": "owner/name", "commit": "...", "subdir": "backend",
     "agents": [{"name": "triage", "file": "app.py", "instruction_file": "prompts.py"}],
     "edges": [["triage", "refunds"]], "indirect_edges": []}

An agent is found if its name and file match, and editable if its instruction file matches too. Indirect edges count
neither way. The exit status is 1 below 95% of agents, 90% of instructions or 90% of routes, or if a request fails.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from sgpo_compiler import discover, feasible

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from benchmarks.sweep import UNCAPPED, failures, read_folder, sampled

BARS = {"agents": 0.95, "editable": 0.9, "routes": 0.9, "requests": 1.0}


def measure(project: dict[str, Any], folder: Path, sample: int | None) -> Counter[str]:
    files = read_folder(folder)
    graph = discover(files, UNCAPPED)
    found = {(agent.name, agent.file): agent for agent in graph.agents if not agent.guessed}
    labels = {(label["name"], label["file"]): label.get("instruction_file") for label in project["agents"]}
    instructed = {key: file for key, file in labels.items() if file}
    routes = {(graph.agent(source).name, graph.agent(target).name) for source, target in graph.edges}
    edges, indirect = (set(map(tuple, project.get(key, []))) for key in ("edges", "indirect_edges"))
    editable = {key for key, agent in found.items() if agent.editable and agent.instruction_file == labels.get(key)}
    requests = sampled(feasible(graph), sample)
    misses = {
        "agents": (labels.keys() - found.keys(), len(labels)),
        "editable": (instructed.keys() - editable, len(instructed)),
        "routes": (edges - routes, len(edges)),
        "requests": (list(failures(files, graph, requests)), len(requests)),
    }
    counts = Counter(extra=len(found.keys() - labels.keys()) + len(routes - edges - indirect))
    for column, (missed, total) in misses.items():
        counts.update({column: total - len(missed), f"all {column}": total})
        for miss in sorted(map(str, missed)):
            print(f"{project['repo']}: {column}: {miss}", file=sys.stderr)
    return counts


def row(title: str, counts: Counter[str]) -> str:
    cells = (f"{counts[column]} of {counts[f'all {column}']}" for column in BARS)
    return f"| {title} | {' | '.join(cells)} | {counts['extra']} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labels", type=Path, required=True, metavar="FILE")
    parser.add_argument("--checkouts", type=Path, required=True, metavar="DIR")
    parser.add_argument("--sample", type=int, metavar="N", help="try only N requests of each project")
    options = parser.parse_args()
    try:
        projects = json.loads(options.labels.read_text())
    except (OSError, ValueError) as error:
        parser.error(f"{options.labels} cannot be read: {error}. Name a JSON file of labels.")
    folders = []
    for project in projects:
        places = [options.checkouts / project["repo"].replace("/", mark) / project["subdir"] for mark in "+/"]
        if not any(map(Path.is_dir, places)):
            parser.error(f"{places[0]} is missing. Check out {project['repo']} at {project['commit']} there.")
        folders.append(next(filter(Path.is_dir, places)))
    print("| project (commit), folder | agents found | editable | routes found | requests that pass | not labelled |")
    print("|---|---|---|---|---|---|")
    total: Counter[str] = Counter()
    for project, folder in zip(projects, folders, strict=True):
        counts = measure(project, folder, options.sample)
        total.update(counts)
        print(row(f"{project['repo']} ({project['commit'][:7]}), `{project['subdir']}`", counts), flush=True)
    print(row("total", total))
    return int(any(total[column] < bar * total[f"all {column}"] for column, bar in BARS.items()))


if __name__ == "__main__":
    sys.exit(main())

"""What the program is told: its brief, and the evidence as the files of a folder."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sgpo.model.prompts import render
from sgpo.project.project import Project
from sgpo.search.diagnose.dossier import Dossier
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.agent.notes import MOST_LESSONS, NOTES_FILE
from sgpo.search.propose.agent.splitting import DERIVED
from sgpo.search.propose.model.offers import Offers
from sgpo_compiler import OPERATIONS, Operation, Request
from sgpo_compiler.prose import with_examples

_OVERVIEW_CHARACTERS = 30_000
_LONGEST_STEM = 40


@dataclass(frozen=True)
class Briefing:
    brief: str
    files: dict[str, str]
    """By their paths in the evidence folder."""


def briefing(project: Project, evidence: Evidence, offers: Offers, seed: object) -> Briefing:
    config, hide = project.config, project.secrets.hide
    brief = render(
        "brief",
        offers=offered(offers),
        one_agent=offers.level == 1,
        designated=config.search.designated,
        caps=config.search,
        harness=config.harness,
        fixed=[agent.id for agent in evidence.graph.agents if agent.guard or not agent.editable],
        folder=project.source.folder,
        frugal=evidence.frugal,
        examples=with_examples("", [("…", "…"), ("…", "…")]),
        notes=NOTES_FILE,
        most_lessons=MOST_LESSONS,
    )
    return Briefing(hide(brief), {path: hide(text) for path, text in _files(project, evidence, seed).items()})


def offered(offers: Offers) -> list[tuple[Operation[Any], list[str]]]:
    """Each operation that a diff can be split into, with what it may be applied to."""
    targets: dict[str, dict[str, None]] = {}
    for request in offers.requests.values():
        if request.operation in DERIVED and request.scope != "pair":
            targets.setdefault(request.operation, {})[_subject(request)] = None
    return [(OPERATIONS[name], list(subjects)) for name, subjects in targets.items()]


def _subject(request: Request) -> str:
    if request.operation == "add-skill":
        return "a name of your choice, in .agents/skills/ or beside the other skills"
    return f"after {request.content['after']}" if "after" in request.content else request.targets[0]


def _files(project: Project, evidence: Evidence, seed: object) -> dict[str, str]:
    dossier = Dossier(evidence, project, unfolded=True)
    pieces, graph = dossier.pieces(), evidence.graph
    folders = {
        "failed": [f"task {rollout.task.id}" for rollout in evidence.failures],
        "passed": [f"task {rollout.task.id}" for rollout in evidence.successes],
        "harness": [f"part {id}" for id in (*(a.id for a in graph.agents), *(item.id for item in graph.objects))],
        "edits": [name for name in pieces if name.startswith("edit ")],
    }
    files: dict[str, str] = {}
    for folder, names in folders.items():
        unique = list(dict.fromkeys(names))
        safe = _file_names([project.secrets.hide(name.partition(" ")[2]) for name in unique])
        files |= {f"{folder}/{file}": pieces[name] for file, name in zip(safe, unique, strict=True)}
    filed = {name for names in folders.values() for name in names}
    if further := [text for name, text in pieces.items() if name not in filed]:
        files["tasks.md"] = "\n".join(["# Further tasks, on which the harness was not run", *further])
    index = render(
        "evidence_index",
        counts={folder: len(set(names)) for folder, names in folders.items()},
        further=len(further),
        overview=dossier.text(_OVERVIEW_CHARACTERS, seed),
    )
    return {"README.md": index, **files}


def _file_names(ids: Sequence[str]) -> list[str]:
    """An id may be any text. The number keeps apart those that differ only in case or in what is left out."""
    stems = (re.sub(r"[^A-Za-z0-9_]+", "-", id)[:_LONGEST_STEM].strip("-") for id in ids)
    return [f"{number:03}-{stem}".rstrip("-") + ".md" for number, stem in enumerate(stems, 1)]

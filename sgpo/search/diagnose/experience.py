"""Rollouts and earlier edits, in the form in which proposers are shown them."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sgpo.digests import derive_random
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agent_of
from sgpo.search.diagnose.evidence import Evidence
from sgpo.text import as_text, shorten
from sgpo.turns import in_turns
from sgpo_archive import Repository
from sgpo_compiler import OPERATIONS, Graph, Request, examples_in

_PATCH_CHARACTERS = 3000


def varied_failures(failures: Sequence[Rollout], cited: Collection[str], seed: object) -> list[Rollout]:
    """Order failures so that any prefix is varied, with those of the `cited` tasks first."""
    alike = defaultdict(list)
    for rollout in derive_random("failures", seed).sample(list(failures), len(failures)):
        alike[rollout.grade.feedback].append(rollout)
    varied = in_turns(alike.values())
    return sorted(varied, key=lambda rollout: rollout.task.id not in cited)


def taught_by(graph: Graph) -> Callable[[Task], bool]:
    """Whether a task is one of its worked examples."""
    blocks = "\n".join(examples_in(agent.instruction or "") for agent in graph.agents).strip()
    return lambda task: bool(blocks) and as_text(task.input).strip() in blocks


def trace_of(rollout: Rollout, graph: Graph) -> dict[str, Any]:
    """A rollout as JSON for a proposer."""
    return {
        "id": rollout.task.id,
        "input": rollout.task.input,
        "expected": rollout.task.expected,
        "output": rollout.outcome.answer.output,
        "score": rollout.grade.score,
        "feedback": rollout.grade.feedback,
        "checks": rollout.checks,
        "trace": [
            {**step.model_dump(exclude_none=True), "agent": step.agent or agent_of(step, graph)}
            for step in rollout.trace
        ],
    }


def failed_edits(repository: Repository, evidence: Evidence, request: Request, limit: int) -> Sequence[dict[str, Any]]:
    """Earlier edits that were vetoed, refused or gained too little.

    Those on the same targets come first, and then the latest.
    """
    lost = [c for c in reversed(evidence.earlier) if c.status in ("invalid", "rejected") or c.id in evidence.vetoes]
    lost.sort(
        key=lambda c: (
            not set(c.targets) & set(request.targets),
            c.id not in evidence.vetoes,
            c.operation != request.operation,
        )
    )
    return [
        {
            "request": {"operation": c.operation, "targets": list(c.targets)},
            "summary": c.summary,
            "diagnosis": c.reason,
            "patch": shorten(
                repository.diff(c.parent.tree, c.tree).decode(errors="replace") if c.tree else "", _PATCH_CHARACTERS
            ),
            "score": c.score,
            "gain": c.gain,
            "raced_out": c.raced_out,
            "veto": evidence.vetoes.get(c.id),
            "errors": [violation.message for violation in c.violations],
        }
        for c in lost[:limit]
    ]


def brief_failed_edits(
    repository: Repository, evidence: Evidence, request: Request, limit: int
) -> list[dict[str, Any]]:
    """Like `failed_edits`, with changed lines only.

    Worked examples and what the parent already has are left out.
    """
    found, prompts = [], "\n".join(agent.instruction or "" for agent in evidence.graph.agents)
    others = replace(evidence, earlier=[c for c in evidence.earlier if c.id not in evidence.parent.edits])
    for entry in failed_edits(repository, others, request, 3 * limit):
        patch = changed_lines(entry["patch"])
        added = [line[1:].strip() for line in patch.split("\n") if line.startswith("+")]
        held = bool(added) and all(line in prompts for line in added)
        if entry["veto"] or not (held or OPERATIONS[entry["request"]["operation"]].quotes_tasks):
            found.append(entry | {"patch": patch})
    return found[:limit]


def step_content(step: Request, graph: Graph) -> object:
    """A step's content, with each whole text reduced to the lines that it changes."""
    content = dict(step.content)
    texts = content.pop("instructions", {})
    olds = {id: graph.agent(id).instruction or "" for id in texts}
    if "body" in content:
        texts, olds = {"body": content.pop("body")}, {"body": graph.object(step.targets[0]).text}
    for key, text in texts.items():
        content[key] = _changed(list(difflib.unified_diff(olds[key].splitlines(), text.splitlines()))[2:])
    return content


def changed_lines(patch: str) -> str:
    """A git diff's added and removed lines alone."""
    hunks = (section.partition("\n@@")[2] for section in patch.split("\ndiff --git "))
    return _changed(line for hunk in hunks for line in hunk.split("\n"))


def _changed(lines: Iterable[str]) -> str:
    return "\n".join(line for line in lines if line.startswith(("+", "-")))

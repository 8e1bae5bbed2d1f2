"""Which prompts the doctor's rollouts sent to a model, which they did not, and which were sent without being listed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sgpo.ledger.records import Frozen
from sgpo.project.project import Project
from sgpo.replay.liveness import Liveness
from sgpo.replay.prompts.texts import id_of
from sgpo.replay.rollout import Rollout
from sgpo.replay.unlisted import config_lines, declaring, unlisted_prompts, why_nothing_is_live
from sgpo.text import counted, listed
from sgpo_compiler.reading.harness import DESCRIPTION

_SHOWN = 12


class PromptUse(Frozen):
    id: str
    state: Literal["live", "waiting", "idle", "unobserved"]
    """`waiting`: not sent, though a route may lead to it. `unobserved`: its calls are out of sight."""
    editable: bool
    """Whether a search would offer to edit it, going by these rollouts."""
    role: str | None = None
    calls: tuple[int, ...] = ()
    """Which of a rollout's calls to a model held it, from 1."""
    tasks: tuple[str, ...] = ()


class UnlistedPrompt(Frozen):
    file: str | None
    """None if no file of the repository holds it."""
    key: str | None
    role: str
    start: str
    config: str | None
    """The lines that declare it."""


@dataclass(frozen=True)
class PromptCheck:
    ok: bool
    detail: str
    prompts: tuple[PromptUse, ...]
    unlisted: tuple[UnlistedPrompt, ...]


def check_prompts(project: Project, rollouts: Sequence[Rollout]) -> PromptCheck:
    graph = project.graph(project.base.tree)
    liveness = Liveness(graph, [rollout.outcome for rollout in rollouts])
    prompts = tuple(_uses(liveness, rollouts))
    unlisted = tuple(
        UnlistedPrompt(**vars(source), config=source.file and config_lines(project, source.file, source.key))
        for source in unlisted_prompts(project, liveness)
    )
    ok = not liveness.leaves_nothing
    if ok:
        lines = [*_listed_lines(project, liveness, prompts), *_unlisted_lines(unlisted)]
    else:
        lines = [why_nothing_is_live(project, liveness)]
    return PromptCheck(ok, project.secrets.hide("\n".join(lines)), prompts, unlisted)


def _uses(liveness: Liveness, rollouts: Sequence[Rollout]) -> Iterator[PromptUse]:
    graph = liveness.graph
    editable = {agent.id for agent in graph.agents if agent.editable and not agent.guard}
    editable |= {item.id for item in graph.objects if item.editable}
    for key, text in graph.harness.prose.items():
        id, use = id_of(key, graph), liveness.uses.get(key)
        offered = id in editable and id not in liveness.idle
        if key.endswith(DESCRIPTION) or not (text or use):
            continue
        if use:
            tasks = tuple(rollouts[index].task.id for index in sorted(use.rollouts))
            yield PromptUse(
                id=id, state="live", editable=offered, role=use.role, calls=tuple(sorted(use.calls)), tasks=tasks
            )
        elif not liveness.observed or key in liveness.acted:
            yield PromptUse(id=id, state="unobserved", editable=offered)
        else:
            yield PromptUse(id=id, state="idle" if id in liveness.idle else "waiting", editable=offered)


def _listed_lines(project: Project, liveness: Liveness, prompts: Sequence[PromptUse]) -> Iterator[str]:
    graph, tried = liveness.graph, len(liveness.outcomes)
    if cli := project.config.replay.cli:
        yield f"{cli} decides which instructions and skills it reads, so all may be edited"
        return
    if not liveness.observed:
        yield "no call to a model was seen that holds a prompt, so the declared ones are taken to be sent"
        if guessed := [agent for agent in graph.agents if agent.id in liveness.idle]:
            yield f"Guessed, and so left alone: {listed(a.id for a in guessed)}. To have one edited, declare it, as in"
            yield declaring(project, liveness, guessed[0])
        return
    live = [(key, use) for key, use in liveness.uses.items() if not key.endswith(DESCRIPTION)]
    yield f"{len(live)} of {counted(len(prompts), 'prompt')} reached a model"
    for key, use in sorted(live, key=lambda item: (item[0] not in graph.harness.agents, min(item[1].calls)))[:_SHOWN]:
        twins = listed(sorted({id_of(twin, graph) for twin in use.twins} - {id_of(key, graph)}), 3)
        alike = f", unless that was {twins}, which reads the same" if twins else ""
        yield f"{id_of(key, graph)}: {use}, on {len(use.rollouts)} of {counted(tried, 'task')}{alike}"
    if len(live) > _SHOWN:
        yield f"and {len(live) - _SHOWN} more (see --json)"
    others = {
        "unobserved": "At work, in calls that sgpo did not see or recognize",
        "waiting": "Not sent on these tasks, and edited only if a run then reaches them",
        "idle": "Not sent on these tasks, and left alone until a task sends them",
    }
    for state, words in others.items():
        if ids := [prompt.id for prompt in prompts if prompt.state == state]:
            yield f"{words}: {listed(ids)}"


def _unlisted_lines(unlisted: Sequence[UnlistedPrompt]) -> Iterator[str]:
    for prompt in sorted(unlisted, key=lambda prompt: prompt.file is None)[: _SHOWN // 2]:
        if prompt.config:
            yield f"Sent, and not listed: {prompt.start!r}. If it is a prompt, add\n{prompt.config}"
        else:
            yield f"Sent, and in no file here, so perhaps a library's: {prompt.start!r}"
    if len(unlisted) > _SHOWN // 2:
        yield f"{len(unlisted) - _SHOWN // 2} more were sent and are not listed (see --json)"

"""The evidence as text: each piece whole by its name, and as many of them as fit one prompt."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import zip_longest

from sgpo.ledger.amounts import amount, steady_units, usage_change
from sgpo.ledger.records import Candidate, Version
from sgpo.model.prompts import render
from sgpo.project.config.references import runner_paths
from sgpo.project.project import Project
from sgpo.project.tasks import Task
from sgpo.project.tasks.quoting import quotes_tasks
from sgpo.replay.liveness import Liveness
from sgpo.replay.prompts.texts import id_of, prompts_by_call
from sgpo.replay.rollout import Rollout
from sgpo.rubric.cutting import Transcript
from sgpo.search.diagnose.evidence import Effect, Evidence
from sgpo.search.diagnose.experience import changed_lines, taught_by, varied_failures
from sgpo.text import as_text, shorten, strings_in
from sgpo_compiler import MAX_SOURCE_BYTES, Agent, HarnessObject, suggest

Piece = Callable[[int], str]
"""Writes itself with each of its long texts cut to a width."""

_WHOLE = 10**9
_NARROWEST, _NARROWEST_TRACE = 300, 6000
_EDITS, _FILES = 40, 150


class Dossier:
    def __init__(self, evidence: Evidence, project: Project, *, unfolded: bool = False) -> None:
        """`unfolded` texts keep their lines, since a program that reads files may cut a long one."""
        self._unfolded = unfolded
        self._units = steady_units(project.config.search.objective)
        self._evidence, self._project, self._graph = evidence, project, evidence.graph
        self._taught = taught_by(self._graph)
        self._parts: dict[str, Piece] = {
            **{agent.id: partial(self._agent, agent) for agent in self._graph.agents},
            **{item.id: partial(self._object, item) for item in self._graph.objects},
        }
        self._runs = {
            rollout.task.id: partial(self._run, rollout, Transcript.of(rollout, self._graph), self._prompts(rollout))
            for rollout in (*evidence.failures, *evidence.successes)
        }
        self._tasks = {task.id: partial(self._task, task) for task in evidence.tasks if task.id not in self._runs}
        self._edits = {edit.id: partial(self._edit, edit) for edit in _worth_showing(evidence)}

    def pieces(self) -> dict[str, str]:
        """Every piece but the repository's files, whole, by the name that `read` takes."""
        return {name: piece(_WHOLE) for name, piece in self._named.items()}

    def read(self, name: str, width: int) -> str:
        """A piece or a file of the repository, or why there is none to read."""
        if name.removeprefix("file ") in self._files:
            return self._file(name.removeprefix("file "), width)
        if piece := self._named.get(name):
            return next(iter(_within([piece], width, _NARROWEST)), piece(_NARROWEST))
        return f"There is no {_quoted(name)}. {suggest(name, self._named)}"

    def runner(self, room: int) -> list[str]:
        """The runner's files, if they fit whole. They show what the model is sent, and how long a reply may be."""
        files = [self._file(path, _WHOLE) for path in runner_paths(self._project.source) if path in self._files]
        return files if _size(files) <= room else []

    def text(self, room: int, seed: object, *, targets: Collection[str] = (), cited: Collection[str] = ()) -> str:
        """About `room` characters. The `targets` are whole even so, and the runs of the `cited` tasks come first."""
        evidence = self._evidence
        parts = {id: piece(_WHOLE) for id, piece in self._parts.items() if id in targets}
        others = {id: piece for id, piece in self._parts.items() if id not in targets}
        fitting = _within(list(others.values()), room // 2 - _size(parts.values()), _NARROWEST)
        parts |= zip(others, fitting, strict=False)
        left = room - len(self._rendered(parts, [], [], []))
        edits = _within(list(self._edits.values()), left // 4, _NARROWEST)
        tasks = _within(list(self._tasks.values()), left // 4, 2 * _NARROWEST)
        left -= _size(edits) + _size(tasks)
        order, runs = self._run_order(cited, seed), self.runs(left, seed, cited)
        unshown = [rollout.task.id for rollout in evidence.failures if rollout.task.id in order[len(runs) :]]
        return self._rendered(parts, runs, tasks, edits, unshown)

    def runs(self, room: int, seed: object, cited: Collection[str] = ()) -> list[str]:
        """As many as fit, with those of the `cited` tasks first."""
        pieces = [self._runs[id] for id in self._run_order(cited, seed)]
        return _within(pieces, room, min(_NARROWEST_TRACE, max(_NARROWEST, room // 4)))

    def _rendered(
        self,
        parts: Mapping[str, str],
        runs: Sequence[str],
        tasks: Sequence[str],
        edits: Sequence[str],
        unshown: Sequence[str] = (),
    ) -> str:
        evidence, score = self._evidence, self._project.config.score
        rollouts, usage = (*evidence.failures, *evidence.successes), evidence.parent.usage
        return render(
            "dossier",
            evidence=evidence,
            unfolded=self._unfolded,
            graph=self._graph,
            score=score,
            aim=self._project.config.search.unit,
            usage=" and ".join(amount(usage, unit) for unit in self._units if getattr(usage, unit)),
            models=sorted({call.model for rollout in rollouts for call in rollout.outcome.calls if call.model}),
            parts=[parts[id] for id in self._parts if id in parts],
            more_parts=[id for id in self._parts if id not in parts],
            runs=runs,
            unshown=unshown,
            tasks=tasks,
            more_tasks=len(self._tasks) - len(tasks),
            edits=edits,
        )

    def _run_order(self, cited: Collection[str], seed: object) -> list[str]:
        """A pass after every two failures, to set them against."""
        failed = [rollout.task.id for rollout in varied_failures(self._evidence.failures, cited, seed)]
        passed = [rollout.task.id for rollout in self._evidence.successes]
        return [id for ids in zip_longest(failed[::2], failed[1::2], passed) for id in ids if id is not None]

    @cached_property
    def _named(self) -> dict[str, Piece]:
        kinds = (("part", self._parts), ("task", self._runs), ("task", self._tasks), ("edit", self._edits))
        return {f"{kind} {id}": piece for kind, pieces in kinds for id, piece in pieces.items()}

    def files(self) -> list[str]:
        """Those that can be read, the harness's own first."""
        graph = self._graph
        idle = {agent.file for agent in graph.harness.agents.values()} - {agent.file for agent in graph.agents}
        own = graph.files() - idle
        return sorted(self._files, key=lambda path: (path not in own, path.count("/"), path))[:_FILES]

    @cached_property
    def _files(self) -> set[str]:
        tree = self._evidence.parent.tree
        entries = self._project.repository.entries(tree)
        return {path for path, entry in entries.items() if entry.is_file} - self._project.hidden_from_proposers(tree)

    def _file(self, path: str, width: int) -> str:
        project = self._project
        data = project.files(self._evidence.parent.tree).read(path)[:MAX_SOURCE_BYTES]
        text = data.decode(errors="replace")
        held_out = [task for task in project.tasks.tasks if task.split != "optimization"]
        known = [*self.pieces().values(), *strings_in([[task.input, task.expected] for task in self._evidence.tasks])]
        if quotes_tasks(_unescaped(text), _unescaped("\n".join(known)), held_out):
            return f"## file {_quoted(path)}\nIt is withheld, since it has text in common with held-out tasks."
        return f"## file {_quoted(path)}\n{self._cut(text, width)}"

    def _agent(self, agent: Agent, width: int) -> str:
        fixed = "It is a guard, and may not change." if agent.guard else agent.reason
        facts = {
            "File": agent.instruction_file or agent.file,
            "Description": agent.description and self._cut(agent.description, width),
            "Tools": ", ".join(agent.tools),
            "Reads the fields": ", ".join(agent.inputs),
            "Writes the fields": ", ".join(agent.outputs),
            "Placeholders, which the code fills": ", ".join(f"{{{name}}}" for name in agent.placeholders),
            "Sent to a model": self._use(agent),
            "Not editable": fixed,
            "Instruction": agent.instruction is not None and self._cut(agent.instruction, width),
        }
        return _entry(f"part {agent.id} (an agent)", facts)

    @cached_property
    def _liveness(self) -> Liveness:
        evidence = self._evidence
        return Liveness(self._graph, [rollout.outcome for rollout in (*evidence.failures, *evidence.successes)])

    def _use(self, agent: Agent) -> str:
        liveness, key = self._liveness, self._graph.harness.require(agent.id).key
        if use := liveness.uses.get(key):
            return f"{use}, in {len(use.rollouts)} of {len(liveness.outcomes)} runs"
        unseen = agent.instruction and liveness.observed and key not in liveness.acted
        return "in none of these runs. An edit of its text counts only once a run reaches it." if unseen else ""

    def _prompts(self, rollout: Rollout) -> str:
        """The prompts of each call, where a step's `agent` cannot name them all."""
        graph, shown = self._graph, {agent.id for agent in self._graph.agents}
        calls = {
            number: [id_of(m.key, graph) for m in matches if graph.harness.ids.get(m.key) in shown]
            for number, matches in prompts_by_call(rollout.outcome, graph).items()
        }
        lines = (f"call {number}: {', '.join(ids)}" for number, ids in calls.items() if ids)
        return shorten("; ".join(lines), _NARROWEST) if any(len(ids) > 1 for ids in calls.values()) else ""

    def _object(self, item: HarnessObject, width: int) -> str:
        label = {"tool": "Description", "setting": "Value", "hook": "Source"}.get(item.kind, "Text")
        facts = {
            "File": item.file,
            "Used by": ", ".join(item.agents) or "no agent, as far as the source shows",
            "Not editable": item.reason,
            "When to use it": item.description and self._cut(item.description, width),
            label: item.text if item.kind == "setting" and len(item.text) < _NARROWEST else self._cut(item.text, width),
            "May be": ", ".join(item.choices),
            "Code": item.kind == "tool" and self._cut(self._graph.source(item.id), width),
        }
        return _entry(f"part {item.id}", facts)

    def _run(self, rollout: Rollout, conduct: Transcript, prompts: str, width: int) -> str:
        grade, passed = rollout.grade, rollout.grade.score >= self._project.config.score.passing
        facts = {
            "Prompts sent": prompts,
            "Tokens in and out, by call": self._project.config.search.unit
            and ", ".join(f"{c.input_tokens} and {c.output_tokens}" for c in rollout.outcome.calls[:40]),
            "Error": rollout.outcome.error and self._cut(rollout.outcome.error, width // 4),
            "Expected": rollout.task.expected is not None and self._cut(rollout.task.expected, width // 4),
            "Feedback": grade.feedback and self._cut(grade.feedback, width // 4),
            "Failed checks": ", ".join(_quoted(name) for name, held in rollout.checks.items() if not held),
        }
        title = f"task {rollout.task.id} ({'passed' if passed else 'FAILED'}, score {grade.score:.3g})"
        return _entry(title, facts, conduct.cut(max(width, _NARROWEST), grade.feedback))

    def _task(self, task: Task, width: int) -> str:
        expected = "" if task.expected is None else f" expects {self._cut(task.expected, width)}"
        taught = " (a worked example already)" * self._taught(task)
        return f"- task {task.id}{taught}: {self._cut(task.input, width)}{expected}"

    def _edit(self, edit: Candidate, width: int) -> str:
        evidence, effect = self._evidence, self._evidence.effects.get(edit.id, Effect())
        held = edit.id in evidence.parent.edits
        patch = self._project.repository.diff(edit.parent.tree, edit.tree) if edit.tree and not held else b""
        score = edit.version.score if edit.tree else None
        facts = {
            "A reviewer said no, so do not repeat it, and heed the reason": _quoted(evidence.vetoes.get(edit.id, ""))
            if edit.id in evidence.vetoes
            else "",
            "Meant to mend": edit.reason and self._cut(edit.reason, _NARROWEST),
            "Outcome": "it is in the harness above" if held else "it is not in the harness",
            "Not made": self._cut(" ".join(v.message for v in edit.violations), width) if edit.violations else "",
            "Tried only as a part of": edit.part_of,
            "Tried together with, so that the figures are for all": ", ".join(edit.together),
            "Validation score": score is not None and f"{'about ' * (edit.score is None)}{score:.3f}",
            "What a run takes": usage_change(self._start_of(edit).usage, edit.usage, *self._units),
            "Stopped early, so that any score is a forecast from few tasks": edit.raced_out,
            "Not kept": edit.unadmitted,
            "On held-out tasks": effect.unseen
            and f"better on {effect.unseen_better} and worse on {effect.unseen_worse} of {effect.unseen}",
            "Fixed": ", ".join(effect.fixed),
            "Broke": ", ".join(effect.broken),
            "Changed lines": patch and self._cut(changed_lines(patch.decode(errors="replace")), min(width, 4000)),
        }
        return _entry(f"edit {edit.id} (round {edit.round}): {edit.summary}", facts)

    def _start_of(self, edit: Candidate) -> Version:
        first = (other for other in self._evidence.earlier if other.id in edit.together[:1])
        return next(first, edit).parent

    def _cut(self, value: object, width: int) -> str:
        """Quoted. Secrets are hidden before a cut, since half of one would no longer be recognized."""
        text = as_text(value)
        if len(text) > width:
            return _quoted(shorten(self._project.secrets.hide(text), width))
        if self._unfolded and "\n" in text:
            return "".join(f"\n> {line}" for line in self._project.secrets.hide(text).splitlines())
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else _quoted(text)


def _worth_showing(evidence: Evidence) -> list[Candidate]:
    """Those that people said no to, and then the latest."""
    latest = sorted(evidence.earlier, key=lambda edit: edit.id in evidence.vetoes)[::-1]
    return latest[:_EDITS]


def _unescaped(text: str) -> str:
    """As a model reads it. A log or a results file holds its tasks in JSON's escapes."""
    return re.sub(r"(?:\\u[0-9a-fA-F]{4}|\\[nrt])+", lambda escapes: json.loads(f'"{escapes[0]}"'), text)


def _within(pieces: Sequence[Piece], room: int, narrowest: int) -> list[str]:
    """All the pieces, as wide as they fit. If they do not fit at their narrowest, as many of the first as do."""
    width = max(room, narrowest)
    while _size(texts := [piece(width) for piece in pieces]) > room and width > narrowest:
        width = max(narrowest, width * 2 // 3)
    while texts and _size(texts) > room:
        texts.pop()
    return texts


def _size(texts: Iterable[str]) -> int:
    return sum(len(text) + 2 for text in texts)


def _entry(title: str, facts: Mapping[str, object], body: str = "") -> str:
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    return "\n".join([f"## {title}", *filter(None, [body]), *lines])


def _quoted(text: str) -> str:
    """As a JSON string, so that nothing in it can pose as a part of the prompt."""
    return json.dumps(text, ensure_ascii=False)

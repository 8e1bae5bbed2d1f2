"""The writer that asks a model for the content of a whole bundle at once. What to ask comes from each operation."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Annotated, Any

from pydantic import WithJsonSchema, create_model

from sgpo.model.asker import Asker
from sgpo.model.prompts import render
from sgpo.model.replies import UnusableReply, strict_schema
from sgpo.project.project import Project
from sgpo.search.diagnose.dossier import Dossier
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.model.offers import label_of
from sgpo.search.propose.protocols import Intent, NothingWritten, Proposal
from sgpo.text import as_text, one_line, strings_in
from sgpo_compiler import OPERATIONS, Graph, Request, Violation, copied_tasks, edit_size, examples_in, without_examples


class ModelWriter:
    def __init__(self, project: Project, asker: Asker) -> None:
        self._project = project
        self._asker = asker

    def write(self, intents: Sequence[Intent], evidence: Evidence, seed: int) -> list[Proposal]:
        try:
            return self._written(intents, evidence, seed)
        except UnusableReply as error:
            raise NothingWritten(f"the model's reply is unusable: {error}") from None

    def mend(
        self, intent: Intent, refused: Proposal, why: str, below: Sequence[Proposal], evidence: Evidence, seed: int
    ) -> Proposal | None:
        if not OPERATIONS[intent.request.operation].ask:
            return None
        if not OPERATIONS[intent.request.operation].quotes_tasks and (copied := _copied(refused.request, evidence)):
            why += f" It has words of the tasks {', '.join(copied)}."
        try:
            return self._written([intent], evidence, seed, drafts=[refused], why=why, below=below)[0]
        except UnusableReply:
            return None

    def revise(
        self, intents: Sequence[Intent], drafts: Sequence[Proposal], evidence: Evidence, trial: Evidence, seed: int
    ) -> list[Proposal] | None:
        try:
            written = self._written(intents, evidence, seed, drafts=drafts, trial=trial)
        except UnusableReply:
            return None
        revised = [draft if new.unwritten else new for draft, new in zip(drafts, written, strict=True)]
        return None if revised == list(drafts) else revised

    def _written(
        self,
        intents: Sequence[Intent],
        evidence: Evidence,
        seed: int,
        *,
        drafts: Sequence[Proposal] = (),
        why: str = "",
        below: Sequence[Proposal] = (),
        trial: Evidence | None = None,
    ) -> list[Proposal]:
        """`drafts` are what it wrote before, with either `why` that was refused or how it did in a `trial`."""
        keys = [f"edit_{n}" if OPERATIONS[i.request.operation].ask else "" for n, i in enumerate(intents, 1)]
        if not any(keys):
            return [Proposal(intent.request, "model") for intent in intents]
        dossier, tried = Dossier(evidence, self._project), trial and Dossier(trial, self._project)
        targets = [target for intent in intents for target in intent.request.targets]
        cited = [task for intent in intents for task in intent.tasks]
        edits = [
            {
                "key": key,
                "intent": intent,
                "label": label_of(intent.request),
                "operation": OPERATIONS[intent.request.operation],
                "draft": draft and _as_written(draft.request),
            }
            for key, intent, draft in zip_longest(keys, intents, drafts)
        ]
        config, asked = self._project.config, [json.dumps(key) for key in keys if key]
        values = {"edits": edits, "keys": asked, "caps": config.search, "keep": config.harness.keep, "why": why}
        values["below"] = [(made.request, _as_written(made.request)) for made in below]
        size = trial and edit_size(self._project.files(evidence.parent.tree), self._project.files(trial.parent.tree))

        def prompt(room: int) -> str:
            runs = tried.runs(room // 3, seed) if tried else ()
            template = partial(render, "write", trial=trial, size=size, runs=runs, **values)
            return template(dossier=dossier.text(room - len(template(dossier="")), seed, targets=targets, cited=cited))

        fields: dict[str, Any] = {key: _field(i.request) for key, i in zip(keys, intents, strict=True) if key}
        reply = dict(self._asker.ask(prompt, create_model("Contents", **fields, declined=(str | None, "")), seed))
        if not reply["declined"] and not any(reply[key] for key in fields):
            raise UnusableReply("it holds no content")
        return [
            _proposal(intent.request, reply[key], reply["declined"], evidence.graph)
            if key
            else Proposal(intent.request, "model")
            for key, intent in zip(keys, intents, strict=True)
        ]


def _as_written(request: Request) -> str:
    """Its content, without the worked examples that a rewrite was given back."""
    content = dict(request.content)
    if isinstance(texts := content.get("instructions"), dict):
        content["instructions"] = {id: without_examples(as_text(text)).strip() for id, text in texts.items()}
    return json.dumps(content, ensure_ascii=False)


def _copied(request: Request, evidence: Evidence) -> list[str]:
    """The checker only counts copies, since some may be of held-out tasks. Optimization tasks can be named."""
    written = ["\n".join(strings_in(request.content))]
    old = [agent.instruction or "" for agent in evidence.graph.agents]
    return [t.id for t in evidence.tasks if copied_tasks(old, written, list(strings_in([t.input, t.expected])), ())][:8]


def _field(request: Request) -> tuple[Any, None]:
    """Any object will do here, since content of a wrong shape is the compiler's to refuse, with a reason."""
    operation = OPERATIONS[request.operation]
    schema = strict_schema(operation.content)
    properties = {
        name: _closed(dict.fromkeys(request.targets, form["additionalProperties"]))
        if form.get("additionalProperties")
        else form
        for name, form in schema["properties"].items()
        if name not in (*request.content, *operation.wiring)
    }
    return Annotated[dict[str, Any] | None, WithJsonSchema({"anyOf": [_closed(properties), {"type": "null"}]})], None


def _closed(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _proposal(request: Request, written: Mapping[str, Any] | None, declined: str | None, graph: Graph) -> Proposal:
    if not written:
        reason = one_line(declined or "The model wrote nothing for it.", 600)
        return Proposal(request, "model", unwritten=Violation("declined", reason))
    wiring = OPERATIONS[request.operation].wiring
    content = {key: value for key, value in written.items() if value not in (None, "") and key not in wiring}
    if isinstance(texts := content.get("instructions"), dict):
        content["instructions"] = {id: _with_examples(text, id, graph) for id, text in texts.items()}
    return Proposal(request.model_copy(update={"content": content | request.content}), "model")


def _with_examples(text: object, agent: str, graph: Graph) -> object:
    """A rewrite keeps the agent's block of worked examples, which the model need not type again."""
    old = next((found.instruction or "" for found in graph.agents if found.id == agent), "")
    if not isinstance(text, str) or not text.strip() or examples_in(text) or not examples_in(old):
        return text
    return f"{text.rstrip()}\n\n{examples_in(old).strip()}"

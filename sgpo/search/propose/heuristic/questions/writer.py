"""The proposer that asks a model. Each question is small and bound to a flat schema, so that a weak model can serve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sgpo.ledger.messages import summarize
from sgpo.ledger.records import Diagnosis
from sgpo.model.replies import UnusableReply
from sgpo.runtime import Runtime
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.diagnose.experience import brief_failed_edits, step_content, varied_failures
from sgpo.search.propose.heuristic.answers import few_shot_target
from sgpo.search.propose.heuristic.offline import OfflineProposer, is_new
from sgpo.search.propose.heuristic.questions import objects, prose
from sgpo.search.propose.heuristic.questions.asking import Ask
from sgpo.search.propose.heuristic.questions.blame import ask_for_blame, blamable_objects
from sgpo.search.propose.heuristic.remedies import best_finding, findings_for
from sgpo.search.propose.heuristic.signs import LIKELY, POSSIBLE
from sgpo.search.propose.protocols import Intent, NothingWritten, Proposal
from sgpo.search.propose.verifier import verify
from sgpo_compiler import Request, coordinated

_FAILURES, _EXPERIENCE = 6, 2

_WRITERS: dict[str, Callable[[Ask, Request, Evidence], dict[str, Any]]] = {
    "rewrite": prose.rewrite,
    "add-rule": prose.add_rule,
    "add-field": prose.field,
    "align": prose.field,
    "prune": prose.passage,
    "reorder": prose.passage,
    "move-rule": prose.passage,
    "add-agent": prose.add_agent,
    "tool-doc": objects.tool_doc,
    "add-tool": objects.add_tool,
    "skill": objects.skill,
    "hook": objects.hook,
    "settings": objects.setting,
}


class ModelProposer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._config = runtime.project.config
        self._asker = runtime.asker()
        self._room = runtime.model().config.max_prompt_characters
        self._offline = OfflineProposer(self._config)

    def diagnose(self, evidence: Evidence, seed: int) -> Diagnosis:
        suspects, known = blamable_objects(evidence, self._config.search), evidence.diagnosis
        # With one prompt to blame, the answer could only say what is wrong, which the frontier or the replies may say.
        told = few_shot_target(evidence) or any(f.criterion and f.weight >= LIKELY for f in known.findings)
        if not evidence.failures or (len(evidence.graph.agents) == 1 and not suspects and told):
            return known
        try:
            problem, finding = ask_for_blame(self._asking(evidence, None, seed), evidence, suspects)
        except UnusableReply as error:
            self._runtime.progress.warn(f"The model gave no diagnosis: {error}")
            return known
        findings = sorted([finding, *known.findings], key=lambda finding: -finding.weight)
        return known.model_copy(update={"loss": f"{known.loss} {problem}", "findings": tuple(findings)})

    def can_write(self, request: Request, evidence: Evidence) -> bool:
        graph = evidence.graph
        if request.operation == "coordinated":
            return all(self.can_write(step, evidence) for step in request.steps)
        if request.operation == "tools":
            return is_new(request, evidence)
        if request.operation == "hook":
            return 2 * len(graph.object(request.targets[0]).text) <= self._room
        if request.operation == "settings":
            return objects.has_scalar_value(request, evidence)
        if request.operation == "add-field" and len(graph.agents) == 1 and not graph.agents[0].outputs:
            # Nothing reads a field of a lone agent that answers in prose, unless the feedback asks for one.
            return self._offline.can_write(request, evidence)
        return request.operation in _WRITERS or self._offline.can_write(request, evidence)

    def write(self, intent: Intent, evidence: Evidence, seed: int) -> Proposal:
        request = intent.request
        if request.operation != "coordinated":
            return self._write_step(request, evidence, seed, None)
        done: list[Request] = []
        author = "offline"
        failure = NothingWritten("its steps change nothing")
        for number, step in enumerate(request.steps):
            # A step that comes to nothing is dropped, since the others are paid for and may do without it.
            try:
                part = self._write_step(step, evidence, (seed, number), done)
            except NothingWritten as nothing:
                failure = nothing
            else:
                if not _says_nothing_new(part.request, evidence):
                    done.append(part.request)
                    author = "model" if part.author == "model" else author
        if not done:
            raise failure
        if len(done) == 1:
            return Proposal(done[0], author)
        plan = coordinated(done)
        return Proposal(
            plan, author, verified=verify(self._asker, findings_for(plan, evidence), _shown(done, evidence), seed)
        )

    def _write_step(
        self, request: Request, evidence: Evidence, seed: object, done: Sequence[Request] | None
    ) -> Proposal:
        """Write one uncoordinated request.

        `done` holds the earlier steps, where this is one of a coordinated edit.
        """
        if request.operation in ("tools", "route"):
            return Proposal(request, "offline")
        finding = best_finding(request, evidence)
        evident = finding is not None and finding.kind in ("contract", "input") and finding.weight > POSSIBLE
        if evident or request.operation == "settings" or request.operation not in _WRITERS:
            content = self._offline.content(request, evidence, seed, again=done is not None)
            if content is not None:
                return Proposal(request.model_copy(update={"content": content}), "offline")
        if request.operation not in _WRITERS:
            raise NothingWritten("everything that it could write has been tried on this parent")
        try:
            update = _WRITERS[request.operation](self._asking(evidence, request, seed, done or ()), request, evidence)
        except UnusableReply as error:
            raise NothingWritten(f"the model's reply is unusable: {error}") from None
        return Proposal(request.model_copy(update=update), "model")

    def _asking(self, evidence: Evidence, request: Request | None, seed: object, done: Sequence[Request] = ()) -> Ask:
        findings = findings_for(request, evidence) if request else []
        return Ask(
            self._asker,
            seed,
            evidence.graph,
            failures=varied_failures(evidence.failures, findings[0].tasks if findings else (), seed)[:_FAILURES],
            findings=findings,
            experience=brief_failed_edits(self._runtime.project.repository, evidence, request, _EXPERIENCE)
            if request
            else (),
            steps=_shown(done, evidence),
            limit=self._config.search.max_added_characters,
            longest=self._config.search.max_instruction_characters,
        )


def _shown(steps: Sequence[Request], evidence: Evidence) -> list[dict[str, object]]:
    return [{"summary": summarize(step), "content": step_content(step, evidence.graph)} for step in steps]


def _says_nothing_new(step: Request, evidence: Evidence) -> bool:
    """Whether it gives back the text that is there, which the compiler would refuse."""
    content, target = step.content, step.targets[0]
    if step.operation == "add-rule":
        return content["rule"] in (evidence.graph.agent(target).instruction or "")
    if step.operation == "rewrite":
        new, old = content["instructions"][target], evidence.graph.agent(target).instruction or ""
    elif step.operation in ("hook", "tool-doc"):
        new, old = content["source" if step.operation == "hook" else "description"], evidence.graph.object(target).text
    else:
        return False
    return str(new).split() == old.split()

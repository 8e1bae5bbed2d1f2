"""The proposer that is a program of the user's, which is given one request at a time."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import partial

from sgpo.digests import digest
from sgpo.ledger.messages import summarize
from sgpo.ledger.records import Diagnosis
from sgpo.model.retries import retry_outages
from sgpo.runtime import Runtime
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.diagnose.experience import failed_edits, trace_of, varied_failures
from sgpo.search.propose.program import edit_export, run_command
from sgpo.search.propose.protocols import Intent, Proposal
from sgpo.search.propose.verifier import verify
from sgpo_compiler import Request

_FAILURES, _SUCCESSES, _EXPERIENCE = 20, 5, 10
_LIMITS = {"max_changed_lines", "max_added_characters", "max_instruction_characters"}


class CommandProposer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._command = runtime.project.config.proposer.command or ""

    def diagnose(self, evidence: Evidence, seed: int) -> Diagnosis:
        return evidence.diagnosis

    def can_write(self, request: Request, evidence: Evidence) -> bool:
        return True

    def write(self, intent: Intent, evidence: Evidence, seed: int) -> Proposal:
        request, tree, verified = intent.request, self._edited(intent, evidence, seed), None
        if request.operation == "coordinated" and self._runtime.project.config.model:
            project = self._runtime.project
            patch = project.secrets.hide(project.repository.diff(evidence.parent.tree, tree).decode(errors="replace"))
            change = {"summary": summarize(request), "content": patch}
            verified = verify(self._runtime.asker(), intent.findings, [change], seed)
        return Proposal(request, "command", tree, verified=verified)

    def _edited(self, intent: Intent, evidence: Evidence, seed: int) -> str:
        runtime, project, request = self._runtime, self._runtime.project, intent.request
        shown = [*varied_failures(evidence.failures, intent.tasks, seed)[:_FAILURES], *evidence.successes[:_SUCCESSES]]
        order = {
            "request": {"scope": request.scope, **request.model_dump()},
            "diagnosis": evidence.diagnosis.model_dump(),
            "weaknesses": [finding.model_dump() for finding in intent.findings],
            "objects": [asdict(item) for item in evidence.graph.objects if item.id in request.targets],
            "traces": [trace_of(rollout, evidence.graph) for rollout in shown],
            "experience": failed_edits(project.repository, evidence, request, _EXPERIENCE),
            "limits": project.config.search.model_dump(include=_LIMITS),
            "seed": seed,
        }
        key = digest("proposal", self._command, evidence.parent.tree, order)
        cached = runtime.cache.get(key)
        if cached and project.repository.has(cached.value):
            return str(cached.value)
        stdin = json.dumps(project.secrets.hide_in(order)).encode() + b"\n"
        run = partial(edit_export, runtime, evidence.parent.tree, partial(run_command, runtime, stdin))
        tree = retry_outages(run, project.config.replay, runtime.supervisor.check)[0]
        runtime.cache.put(key, tree)
        return tree

"""What a reviewer is told about each edit of a delivery: the fault, the change and its measured share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.delivery.offers import Delivery
from sgpo.delivery.savings import NOUNS
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, GateResult, RoundPlayed
from sgpo.ledger.weaknesses import Weaknesses
from sgpo.project.project import Project
from sgpo.text import counted, listed, sentences, signed
from sgpo_compiler.differences import TextChange, differences, text_changes

_FAULT_CHARACTERS = 320


@dataclass(frozen=True)
class Explanation:
    edit: Candidate
    fault: str
    changes: Sequence[str]
    """What its title does not say already."""
    texts: Sequence[TextChange]
    share: str


def explain(project: Project, journal: Journal, delivery: Delivery) -> list[Explanation]:
    assert delivery.gate is not None
    edits, weaknesses = [journal.candidates[edit.id] for edit in delivery.edits], Weaknesses(journal)
    restored, found = {(passage.agent, passage.text) for passage in delivery.restored}, []
    for edit in edits:
        before, after = project.graph(edit.parent.tree), project.graph(edit.snapshot.tree)
        changes = [f"Changes the model's name in {listed(edit.targets)}"] if edit.swaps_model else []
        changes += [phrase for phrase in differences(before, after, sentences=False) if phrase != edit.headline]
        texts = [
            TextChange(t.owner, t.added, tuple(p for p in t.removed if (t.owner, p) not in restored), t.examples, 0)
            for t in text_changes(before, after)
        ]
        share = _share(edit, edits, delivery, delivery.gate)
        found.append(Explanation(edit, _fault(journal, weaknesses, edit), changes, texts, share))
    return found


def _fault(journal: Journal, weaknesses: Weaknesses, edit: Candidate) -> str:
    """Its writer's reason, unless a rule guessed that and the measurements show that it mended something else."""
    mended = [weakness for weakness in weaknesses.of(edit) if weakness.mended and not edit.together]
    played = next((played for played in journal.all(RoundPlayed) if played.round == edit.round), None)
    reasoned = played and played.planner in ("model", "agent") and edit.author != "offline"
    evident = edit.category.startswith("structure-") or edit.operation in ("add-field", "align")
    if mended and mended[0].validation and not (edit.reason and (reasoned or evident)):
        weakness, findings = mended[0], played.diagnosis.findings if played else ()
        said = next((found.text.partition(": ")[2] for found in findings if found.criterion == weakness.criterion), "")
        failing = counted(mended[0].validation.before, "validation task")
        return sentences(
            f"{failing} failed the check `{weakness.criterion.removeprefix('check:')}`. {said}", _FAULT_CHARACTERS
        )
    return sentences(edit.reason, _FAULT_CHARACTERS)


def _share(edit: Candidate, edits: Sequence[Candidate], delivery: Delivery, gate: GateResult) -> str:
    if edit.swaps_model:
        alone = gate.migration.score if gate.migration else None
        return "" if alone is None else f"by itself it moves the score by {signed(alone - gate.base_score)}."
    if edit.id in delivery.shares:
        return f"{signed(delivery.shares[edit.id])} of the validation score, measured by leaving it out."
    if len(edits) == 1:
        return "all of it."
    if edit.saving is not None:
        further = "a further " * (len(edit.edits) > len(edit.together) + 1)
        beside = f", together with the {counted(len(edit.together), 'edit')} before it" if edit.together else ""
        return f"it cut the {NOUNS.get(gate.objective, 'usage')} by {further}{edit.saving:.0%}{beside}."
    if edit.gain is not None and not edit.together and not edit.part_of:
        return f"{signed(edit.gain)} of the validation score, when it was found."
    return "not measured apart from the other edits."

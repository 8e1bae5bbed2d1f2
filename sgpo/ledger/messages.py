"""Commit messages. What a task or a model wrote is made inert, so that it is no trailer, mention or closing keyword."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence

from sgpo.ledger.amounts import steady_units, usage_change
from sgpo.ledger.records import Candidate, GateResult, Trim
from sgpo.text import counted, inert, sentences
from sgpo_compiler import Passage, Request

_LONGEST = 100


def summarize(request: Request) -> str:
    """An edit in a few words, fit for a commit's subject."""
    return inert(request.summary, _LONGEST)


def request_message(request: Request) -> str:
    return _message(summarize(request), [], {"Category": request.category, "Targets": ", ".join(request.targets)})


def edit_message(candidate: Candidate, *notes: str) -> str:
    trailers = {"Edit": candidate.id, "Category": candidate.category, "Targets": ", ".join(candidate.targets)}
    return _message(candidate.headline, [_why(candidate.reason), *notes], trailers)


def admission_message(candidate: Candidate, brought: Sequence[Candidate], undone: Sequence[Candidate]) -> str:
    notes = [f"Validation score {candidate.score:.3f} ({candidate.gain:+.3f} over the incumbent)."]
    notes += [] if candidate.saving is None else [f"It saves {candidate.saving:.0%}."]
    notes += [f"Brings these edits with it:\n{_listed(brought)}"] if brought else []
    notes += [f"Undoes these earlier edits:\n{_listed(undone)}"] if undone else []
    return edit_message(candidate, *notes)


def delivery_subject(edits: Sequence[Candidate], gate: GateResult, shares: Mapping[str, float]) -> str:
    """What behaves differently: as many of the edits as fit, those with the largest share first."""
    if gate.saving is not None and gate.saving > 0:
        less = {"tokens": "fewer tokens", "cost": "less money", "latency": "less time"}[gate.objective]
        return f"Spend {gate.saving:.0%} {less} on each request"
    if not edits:
        return f"Take the harness of {gate.head[:8]}"
    first, *others = sorted(edits, key=lambda edit: (not edit.swaps_model, -shares.get(edit.id, 0)))
    if first.swaps_model:
        return first.headline + (", and repair the harness for it" if others else "")
    subject = first.headline
    while others and len(longer := f"{subject}; {_lower(others[0].headline)}") <= _LONGEST - 14 * (len(others) > 1):
        subject, others = longer, others[1:]
    return f"{subject}, and {len(others)} more {'change' if len(others) == 1 else 'changes'}" if others else subject


def _lower(headline: str) -> str:
    return headline[0].lower() + headline[1:] if headline[1:2].islower() else headline


def revert_message(commit: str, edits: Sequence[Candidate], reason: str) -> str:
    subject = f'Revert "{edits[0].headline}"' if len(edits) == 1 else f"Revert the harness delivery {commit[:8]}"
    trailers = {"Reverts": commit, "Reverted-Edits": " ".join(edit.id for edit in edits)}
    return _message(subject, [_listed(edits), _why(reason)], trailers)


def delivery_message(
    edits: Sequence[Candidate], gate: GateResult, changed_lines: int, removed: Sequence[Passage], trim: Trim
) -> str:
    scores = f"{gate.base_score:.3f} to {gate.head_score:.3f}"
    evidence = (
        f"On the {gate.split} split ({counted(gate.groups, 'task group')}) the score goes from {scores}: a gain of "
        f"{gate.gain:+.3f}, 90% interval {gate.interval[0]:+.3f} to {gate.interval[1]:+.3f}, p = {gate.p_value:.2g}. "
        f"{counted(changed_lines, 'line')} changed in all."
    )
    if usage := usage_change(gate.base_usage, gate.head_usage, *steady_units(gate.objective)):
        evidence += f" A rollout: {usage}."
    trailers = {
        "Delivery": gate.head,
        "Base": gate.base,
        "Edits": " ".join(edit.id for edit in edits),
        "Idle": " ".join(trim.idle),
        "Verdict": gate.verdict,
        "Gain": f"{gate.gain:+.4f}",
    }
    leaving = f"This text leaves the harness:\n{_quoted(removed)}" if removed else ""
    return _message(
        delivery_subject(edits, gate, trim.shares), [_listed(edits), leaving, textwrap.fill(evidence, 76)], trailers
    )


def restoring_message(passages: Sequence[Passage]) -> str:
    return _message("Keep the text whose removal gains nothing", [_quoted(passages)], {"Restores": str(len(passages))})


def _quoted(passages: Sequence[Passage]) -> str:
    return "\n".join(f'- {inert(passage.agent)}: "{inert(passage.text, 10_000)}"' for passage in passages)


def _why(reason: str) -> str:
    """Further lines are indented, so that none can read as a trailer."""
    return textwrap.fill(inert(f"Why: {sentences(reason, 500)}", 600), 76, subsequent_indent="  ") if reason else ""


def _listed(edits: Sequence[Candidate]) -> str:
    return "\n".join(f"- {edit.headline} ({edit.id})" for edit in edits)


def _message(subject: str, paragraphs: Sequence[str], trailers: dict[str, str]) -> str:
    footer = "\n".join(f"Sgpo-{key}: {inert(value, 10_000)}" for key, value in trailers.items() if value)
    return "\n\n".join(filter(None, [subject, *paragraphs, footer])) + "\n"

"""Markdown for pull requests, comments and job summaries, and JUnit XML. Others' text is made inert."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from xml.etree import ElementTree

import jinja2

from sgpo.delivery.explaining import explain
from sgpo.delivery.offers import Delivery
from sgpo.delivery.savings import NOUNS
from sgpo.forge.api import Description
from sgpo.ledger.amounts import steady_units, usage_change, usage_table
from sgpo.ledger.journal import Journal
from sgpo.ledger.messages import delivery_subject, revert_message
from sgpo.ledger.records import Candidate, Delivered, Gated, GateResult
from sgpo.project.config import Config
from sgpo.project.project import Project
from sgpo.text import counted, inert, listed, one_line, score, signed
from sgpo_compiler.differences import text_changes

_LONGEST = 60_000
"""GitHub takes 65,536 characters in a body."""
_MARKUP = re.compile(r"[\\`*\[\]<|~$&]|(?<![^\W_])_|_(?![^\W_])")


def describe_delivery(project: Project, journal: Journal, delivery: Delivery, *, shared: bool) -> Description:
    assert delivery.gate is not None
    edits = [journal.candidates[edit.id] for edit in delivery.edits]
    spends = [journal.spends[run] for run in {edit.run for edit in edits} if run in journal.spends]
    # A question that is resumed costs nothing, so the gate's cost is that of its first asking.
    paid = next(gated.result for gated in journal.all(Gated) if gated.result.key == delivery.gate.key)
    gate = delivery.gate
    trees = [project.repository.snapshot(commit).tree for commit in (gate.base, gate.head)]
    before, after = map(project.graph, trees)
    usage = usage_change(gate.base_usage, gate.head_usage, *steady_units(gate.objective))
    body = _render(
        "pull",
        delivery=delivery,
        gate=gate,
        explanations=explain(project, journal, delivery),
        leaving=[text for text in text_changes(before, after) if text.removed or text.dropped_examples],
        files=project.repository.changed_paths(*trees),
        gone={agent.id for agent in before.agents} - {agent.id for agent in after.agents},
        noun=NOUNS.get(gate.objective),
        cost=usage or "not known, since the rollouts report no tokens",
        config=project.config,
        shared=shared,
        search={unit: sum(getattr(spend, unit) for spend in spends) for unit in ("rollouts", "tokens", "cost")},
        paid=paid,
    )
    return Description(
        title=delivery_subject(edits, gate, delivery.shares), body=body, draft=delivery.verdict != "pass"
    )


def describe_unconfirmed(edits: Sequence[Candidate], gate: GateResult) -> Description:
    """For an open pull request whose gain did not hold when it was measured again."""
    said = "**Do not merge this.** Measured again, the gain did not hold. The branch is as it was."
    title = edits[0].headline if len(edits) == 1 else f"{counted(len(edits), 'edit')} whose gain did not hold"
    return Description(title=title, body=f"{said}\n\n{describe_gate(gate)}", draft=True)


def describe_revert(delivery: Delivered, edits: Sequence[Candidate], reason: str) -> Description:
    title = revert_message(delivery.commit, edits, reason).partition("\n")[0]
    return Description(title=title, body=_render("revert", delivery=delivery, edits=edits, reason=reason))


def describe_gate(gate: GateResult) -> str:
    return _render("gate", gate=gate)


def gate_junit(gate: GateResult) -> bytes:
    """One case for the verdict and one for each family. Single tasks are not cases: the gate does not judge them."""
    cases: list[tuple[str, str | None, float, float]] = [
        (gate.require, None if gate.verdict == "pass" else "; ".join(gate.reasons), gate.base_score, gate.head_score)
    ]
    cases += [
        (f"family {f.family}", "regressed" if f.regressed else None, f.base_score, f.head_score) for f in gate.families
    ]
    totals = {"tests": str(len(cases)), "failures": str(sum(case[1] is not None for case in cases)), "errors": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="sgpo gate")
    for name, failure, before, after in cases:
        case = ElementTree.SubElement(suite, "testcase", classname="sgpo.gate", name=one_line(name))
        if failure is not None:
            ElementTree.SubElement(case, "failure", type=gate.verdict, message=one_line(failure, 2000))
        ElementTree.SubElement(case, "system-out").text = f"{before:.3f} before, {after:.3f} after"
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _code(text: object, limit: int = 400) -> str:
    """A code span that the text cannot close, and that cannot end a table's cell."""
    plain = inert(str(text), limit).replace("|", "\N{BROKEN BAR}")
    fence = "`" * (max(map(len, re.findall("`+", plain)), default=0) + 1)
    return f"{fence} {plain} {fence}" if len(fence) > 1 else f"`{plain or ' '}`"


def _codes(names: Iterable[str], limit: int = 20) -> str:
    return listed((_code(name, 80) for name in names), limit)


def _prose(text: str) -> str:
    """Running text that renders as it was typed, but for its code spans: no link, emphasis, tag or formula."""
    parts = re.split(r"`([^`]+)`", inert(text, _LONGEST))
    return "".join(_code(part) if n % 2 else _unlinked(_MARKUP.sub(r"\\\g<0>", part)) for n, part in enumerate(parts))


def _unlinked(text: str) -> str:
    return re.sub(r"(?i)(:/|\bwww)(?=[/.])", "\\1\N{ZERO WIDTH SPACE}", text)


def _quotes(passages: Sequence[str], limit: int) -> str:
    """As many whole passages as fit, and how many more there are."""
    sizes = list(accumulate(map(len, passages)))
    shown = [passage for passage, size in zip(passages, sizes, strict=True) if size <= limit] or passages[:1]
    more = f" and {counted(len(passages) - len(shown), 'more sentence')}" if len(shown) < len(passages) else ""
    return f"\u201c{_prose(one_line(' '.join(shown), max(2 * limit, 1000)))}\u201d{more}"


def _stages_passed(edit: Candidate, config: Config) -> list[str]:
    """Older records say that the safety checks passed where none were set."""
    passed = [stage for stage, verdict in edit.verdicts.items() if verdict == "pass" and stage != "write"]
    return [stage for stage in passed if stage != "safety" or config.checks.commands]


def _usage_table(gate: GateResult) -> str:
    header, *rows = usage_table(gate)
    names = [_code(name, 80) if gate.migration and name else name for name in header]
    return "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---", *["--:"] * 3], *rows))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sgpo.delivery"), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"code": _code, "codes": _codes, "counted": counted, "prose": _prose}
    environment.filters |= {"score": score, "signed": signed, "usage_table": _usage_table}
    environment.filters |= {"quotes": _quotes, "stages_passed": _stages_passed}
    return environment


def _render(name: str, **values: object) -> str:
    text = _environment().get_template(f"{name}.md.j2").render(values).strip()
    return text if len(text) <= _LONGEST else text[:_LONGEST].rpartition("\n")[0] + "\n\n… `sgpo log` has the rest."

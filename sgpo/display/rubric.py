"""What `sgpo rubric` prints."""

from __future__ import annotations

from collections.abc import Sequence

from sgpo.display.writing import say, table
from sgpo.rubric.views import CriterionEdit, CriterionView, RubricView
from sgpo.text import counted, figure, listed, one_line, share, signed

_RECENT = 8
_NO_TEXT = "(its text is not in the ledger)"
_CURATING = """`sgpo rubric ID` shows one criterion's history. To have your say, commit this to sgpo.toml:
  [rubric]
  seed = ["A sentence that a good trace satisfies."]  # needs a [model] to judge it
  pin = ["ID"]     # keeps it at the top of the frontier
  retire = ["ID"]  # takes it out"""


def pool(result: RubricView) -> None:
    if result.mode == "off":
        say('The rubric is off. Set mode = "adaptive" under [rubric] to use it.')
    if result.criteria:
        _criteria(result)
    elif result.mode != "off":
        say("There are no criteria yet. `sgpo run` finds them with a [model], or takes them from named checks.")
    if result.outside and result.mode != "off":
        say()
        say("Named checks that an edit mended, though they never entered the pool:")
        table([(id, note) for id, edits in result.outside.items() for note in _edits(edits)], header=False, indent="  ")
    if result.refused:
        say()
        say("Refused at birth" + (f" (the last {_RECENT}):" if len(result.refused) > _RECENT else ":"))
        rows = [(f"round {r.round}", r.reason, r.text) for r in result.refused[-_RECENT:]]
        table(rows, header=False, indent="  ")
    if result.rounds:
        say()
        _rounds(result)
    if result.share:
        say(f"The rubric has used {counted(result.tokens, 'token')}, {result.share:.0%} of the search's.")
    for name in result.unknown:
        say(f"[rubric] pins or retires {one_line(name)!r}, which is not in the pool so far.", "yellow")
    if result.mode != "off":
        say()
        say(_CURATING, "dim")


def one(result: RubricView) -> None:
    for c in result.criteria:
        say(f"{one_line(c.id)}: {one_line(c.text, 400) or _NO_TEXT}", "bold")
        origin = {"model": "proposed by the model", "check": "a named check", "seed": "rubric.seed"}[c.origin]
        rows = [
            ("state", c.state + (f", number {c.rank} of the frontier" if c.rank else "")),
            ("because", c.reason),
            ("origin", origin + (f", since round {c.born}" if c.born else "")),
            ("pattern", c.pattern),
            ("at fault", listed([*c.objects, *c.agents])),
            ("coordinates", listed(c.coordinates)),
        ]
        if t := c.labels:
            rows += [
                ("failed traces", f"{t.a} violated, {t.c} satisfied, {t.na_failed} n/a"),
                ("passed traces", f"{t.b} violated, {t.d} satisfied, {t.na_passed} n/a"),
                ("statistics", ", ".join(map(" ".join, zip("DCPNR", _statistics(c), strict=True)))),
                ("utility", f"{figure(c.utility)}; it is ranked by its lower bound, {figure(c.bound)}"),
            ]
        table([row for row in rows if row[1]], header=False)
        if c.history:
            say()
            moments = [
                (str(m.round), m.state, "yes" if m.frontier else "", figure(m.utility), share(m.violation_rate))
                for m in c.history
            ]
            table([("round", "state", "frontier", "utility", "violated"), *moments])
        if c.edits:
            say()
            edits = [(e.id, e.status, signed(e.gain), e.summary, _change(e)) for e in c.edits]
            table([("edit", "status", "gain", "", ""), *edits])


def _criteria(result: RubricView) -> None:
    rows = [("rank", "id", "state", "utility", *"DCPNR", "violated")]
    for c in result.criteria:
        rates = " ".join(share(moment.violation_rate) for moment in c.history[-5:])
        state = "pinned" if c.pinned else c.state
        rows.append((str(c.rank or "-"), c.id, state, figure(c.utility), *_statistics(c), rates))
    table(rows)
    say("D discrimination, C coverage, P predictive validity, N novelty, R redundancy; violated: round by round", "dim")
    say()
    lines = []
    for c in result.criteria:
        notes = [] if c.origin == "check" else [c.text or _NO_TEXT]
        notes += [f"on probation: {c.reason}"] if c.steers else []
        notes += _edits(c.edits)
        lines += [("" if number else c.id, note) for number, note in enumerate(notes)]
    table(lines, header=False)


def _edits(edits: Sequence[CriterionEdit]) -> list[str]:
    answers = [e for e in edits if e.status == "admitted" or (e.validation and e.validation.mended)]
    tries = [e.id for e in edits if e not in answers]
    answers.sort(key=lambda edit: edit.status != "admitted")
    notes = [f"answered by {e.id} ({e.status}){': ' * bool(e.validation)}{_change(e)}" for e in answers[:4]]
    notes += [f"and by {listed((e.id for e in answers[4:]), 4)}"] if answers[4:] else []
    return notes + ([f"tried and not admitted: {listed(tries, 4)}"] if tries else [])


def _change(edit: CriterionEdit) -> str:
    change = edit.validation
    return f"failing validation tasks went from {change.before} to {change.after}" if change else ""


def _rounds(result: RubricView) -> None:
    rows: list[tuple[str, ...]] = [("round", "failed", "frontier", "covers", "like first", "like previous", "tokens")]
    for r in result.rounds[-_RECENT:]:
        shares = map(share, (r.covered, r.overlap_first, r.overlap_previous))
        rows.append((str(r.round), f"{r.failed} of {r.traces}", str(len(r.frontier)), *shares, f"{r.tokens:,}"))
    table(rows)


def _statistics(c: CriterionView) -> list[str]:
    return [figure(value) for value in (c.discrimination, c.coverage, c.validity, c.novelty, c.redundancy)]

"""What `sgpo rubric` prints."""

from __future__ import annotations

from sgpo.display.writing import listed, say, signed, table
from sgpo.rubric.views import CriterionView, RubricView
from sgpo.text import counted, one_line

_RECENT = 8
_NO_TEXT = "(its text is not in the ledger)"


def pool(result: RubricView) -> None:
    if result.mode == "off":
        say('The rubric is off. Set mode = "adaptive" under [rubric] to use it.')
    if result.criteria:
        _criteria(result)
    elif result.mode != "off":
        say("There are no criteria yet. `sgpo run` finds them with a [model], or takes them from named checks.")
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
        say(f"[rubric] pins or retires {one_line(name)!r}, which is not in the pool.", "yellow")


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
                ("utility", f"{_figure(c.utility)}; it is ranked by its lower bound, {_figure(c.bound)}"),
            ]
        table([row for row in rows if row[1]], header=False)
        if c.history:
            say()
            moments = [
                (str(m.round), m.state, "yes" if m.frontier else "", _figure(m.utility), _percent(m.violation_rate))
                for m in c.history
            ]
            table([("round", "state", "frontier", "utility", "violated"), *moments])
        if c.edits:
            say()
            table([("edit", "status", "gain", ""), *((e.id, e.status, signed(e.gain), e.summary) for e in c.edits)])


def _criteria(result: RubricView) -> None:
    rows = [("rank", "id", "state", "utility", *"DCPNR", "violated")]
    for c in result.criteria:
        rates = " ".join(_percent(moment.violation_rate) for moment in c.history[-5:])
        state = "pinned" if c.pinned else c.state
        rows.append((str(c.rank or "-"), c.id, state, _figure(c.utility), *_statistics(c), rates))
    table(rows)
    say("D discrimination, C coverage, P predictive validity, N novelty, R redundancy; violated: round by round", "dim")
    say()
    lines = []
    for c in result.criteria:
        edits = sorted(c.edits, key=lambda edit: edit.status != "admitted")
        notes = [] if c.origin == "check" else [c.text or _NO_TEXT]
        notes += [f"answered by {listed((f'{e.id} ({e.status})' for e in edits), 4)}"] if edits else []
        lines += [("" if number else c.id, note) for number, note in enumerate(notes)]
    table(lines, header=False)
    say("`sgpo rubric ID` shows one criterion's history. Seed, pin and retire them under [rubric].", "dim")


def _rounds(result: RubricView) -> None:
    rows: list[tuple[str, ...]] = [("round", "failed", "frontier", "covers", "like first", "like previous", "tokens")]
    for r in result.rounds[-_RECENT:]:
        shares = map(_percent, (r.covered, r.overlap_first, r.overlap_previous))
        rows.append((str(r.round), f"{r.failed} of {r.traces}", str(len(r.frontier)), *shares, f"{r.tokens:,}"))
    table(rows)


def _statistics(c: CriterionView) -> list[str]:
    return [_figure(value) for value in (c.discrimination, c.coverage, c.validity, c.novelty, c.redundancy)]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"

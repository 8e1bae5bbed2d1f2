"""Writing to the terminal. Text from users, tasks and models is never taken for markup or for control codes."""

from __future__ import annotations

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from sgpo.budget import Spend
from sgpo.display.hiding import shown
from sgpo.ledger.records import Candidate
from sgpo.text import counted, one_line, score, signed

STYLES = {
    "pass": "green",
    "admitted": "green",
    "fail": "red",
    "harmful": "red",
    "invalid": "red",
    "unwritten": "red",
    "inconclusive": "yellow",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str = "") -> None:
    console().print(Text(shown(text), style=style))


def table(rows: Sequence[Sequence[str]], *, header: bool = True, indent: str = "") -> None:
    """Columns padded with spaces and never cut, so that a row can be searched for and an id copied."""
    cells = [[one_line(shown(cell), 400) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    out = console()
    for number, row in enumerate(cells):
        line = Text(indent, style="bold" if header and not number else "")
        for cell, width in zip(row, widths, strict=True):
            line.append(cell + " " * (width - cell_len(cell) + 2), STYLES.get(cell, ""))
        line.rstrip()
        out.print(line)


def diff(text: str) -> None:
    out = console()
    for line in shown(text).rstrip("\n").split("\n"):
        if not line.startswith(("diff --git", "index ")):
            out.print(Text(line, style="bold" if line.startswith(("+++", "---")) else _DIFF_STYLES.get(line[:1], "")))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s" if minutes else f"{rest} s"


def spending(spend: Spend) -> str:
    parts = [counted(spend.rollouts, "rollout")]
    parts += [counted(spend.tokens, "token")] if spend.tokens else []
    return ", ".join(parts + ([f"cost {spend.cost:.4g}"] if spend.cost else []))


def together(candidate: Candidate) -> str:
    return f", together with {', '.join(candidate.together)}" if candidate.together else ""


def outcome(candidate: Candidate) -> str:
    """A candidate's score, or why it has none."""
    if candidate.part_of and candidate.score is not None:
        return (
            f"a part of {candidate.part_of}, and {score(candidate.score)} ({signed(candidate.gain)}) without the rest"
        )
    if candidate.part_of:
        return f"a part of {candidate.part_of}"
    if candidate.score is not None:
        saves = "" if candidate.saving is None else f", saves {candidate.saving:.0%}"
        figures = f"{score(candidate.score)} ({signed(candidate.gain)}){saves}{together(candidate)}"
        return f"{figures}. {candidate.unadmitted}" if candidate.unadmitted else figures
    if candidate.raced_out:
        return candidate.raced_out
    return f"{candidate.violations[0].kind}: {candidate.violations[0].message}" if candidate.violations else "-"

"""A task's traces before and after, in two columns of the terminal."""

from __future__ import annotations

from rich import box
from rich.table import Table
from rich.text import Text

from sgpo.display.hiding import shown
from sgpo.display.writing import console, say
from sgpo.replay.comparison.tasks import ShownStep, Side, TaskComparison
from sgpo.text import listed, score


def task_comparison(task: TaskComparison) -> None:
    seeds = "" if task.before.seed == task.after.seed else ", on different seeds"
    say(f"Task {task.id} ({task.split}): {score(task.before.score)} to {score(task.after.score)}{seeds}", "bold")
    for label, text in (("input", task.input), ("expected", task.expected)):
        if text is not None:
            say(f"{label}: {text}".replace("\n", "\n  "))
    if not (task.before.cached or task.after.cached):
        say("Its traces are not in this machine's cache. They stay on the machine that replayed them.")
        return
    if task.trace:
        say(task.trace.summary + (" It is marked >, and later ones *." if task.trace.first else ""))
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
    grid.add_column(justify="right", no_wrap=True)
    for label, side in (("before", task.before), ("after", task.after)):
        grid.add_column(_heading(label, side), ratio=1, overflow="fold")
    for step in task.trace.steps if task.trace else ():
        first = task.trace and step is task.trace.first
        sign, styles = (">", ("red", "green")) if first else ("*" if step.difference else "", ("", ""))
        grid.add_row(Text(f"{sign} {step.number}"), *map(_step, (step.before, step.after), styles))
    grid.add_row("output", _output(task.before), _output(task.after))
    out = console()
    for segments in out.render_lines(grid):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        out.print(Text(shown(line.plain), spans=line.spans))


def _heading(label: str, side: Side) -> Text:
    notes = [f"scored {score(side.shown_score)}"]
    notes += [f"one of {side.repeats} repeats"] if side.repeats > 1 else []
    failed = f"\nfailed: {listed(side.failed_checks)}" if side.failed_checks else ""
    return Text(shown(f"{label}, {', '.join(notes)}{failed}"))


def _step(step: ShownStep | None, style: str) -> Text:
    if step is None:
        return Text("(no step)", "dim")
    title = " ".join(filter(None, (step.agent, step.action)))
    lines = (step.arguments and f"with {step.arguments}", step.result and f"-> {step.result}")
    cell = Text(style=style).append(shown(title), "bold")
    return cell.append(shown("".join(f"\n{line}" for line in lines if line)))


def _output(side: Side) -> Text:
    if not side.cached:
        return Text("(not in this machine's cache)", "dim")
    return Text(shown(("crashed: " if side.crashed else "") + (side.output or "")))

"""What the commands for task files print."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sgpo.display.writing import say, table
from sgpo.project.tasks import SPLITS
from sgpo.text import counted, listed

if TYPE_CHECKING:
    from sgpo.curation.checking import Overlap, TaskCheck
    from sgpo.curation.deriving import Derivation
    from sgpo.curation.history import HistoryDerivation
    from sgpo.curation.splitting import TaskSplit

_MOST_SHOWN, _MOST_FAMILIES = 10, 30
_KINDS = {"exact": "same input", "near": "similar input"}
_OMITTED = {
    "repeated": "said before",
    "known": "already in the file",
    "courtesy": "only thanks or goodbye",
    "no_text": "without text",
    "internal": "from one agent to another",
}


def check(result: TaskCheck) -> None:
    labelled = f", {result.model_labelled:,} of them model-labelled" if result.model_labelled else ""
    say(f"{result.file}: {counted(sum(result.counts.values()), 'task')}{labelled}", "bold")
    _findings(result)
    if result.status == 1:
        say("Put each leak's tasks in one split, or let `sgpo tasks split --reassign` do it.", "red")
    elif result.ok and result.leaks:
        say("Similar inputs may well be different tasks, so they fail the check only with --strict.")


def split(result: TaskSplit) -> None:
    changes = f"{counted(result.assigned, 'task')} got a split, and {result.moved:,} moved"
    if result.written:
        say(f"Wrote {result.output}: {changes}.", "bold")
    elif result.assigned or result.moved:
        say(f"Wrote nothing. In this dry run, {changes}.", "bold")
    else:
        say(f"Every task of {result.file} keeps the split that it has.", "bold")
    _findings(result)
    if result.status:
        say("These tasks had their splits already. Move them, or add --reassign.", "red")


def derive(result: Derivation) -> None:
    skipped = f", and skipped {len(result.skipped):,}" if result.skipped else ""
    say(f"Read {counted(result.records, 'record')}{skipped}.")
    say(f"{counted(result.conversations, 'conversation')} gave {counted(result.tasks, 'new task')}.", "bold")
    if result.omitted:
        say("Turns that gave none: " + ", ".join(f"{n:,} {_OMITTED[why]}" for why, n in result.omitted.items()) + ".")
    if result.model:
        cost = f" and a cost of {result.cost:.4g}" if result.cost else ""
        say(f"{result.model_labelled:,} are model-labelled, by {result.model} for {result.tokens:,} tokens{cost}.")
    else:
        say("No model was used. With one, tasks get standalone wording, requirements and a family.")
    _findings(result.check)
    if result.check.error:
        say("A search needs a task in each split. Add more conversations with --append.", "yellow")
    if result.written:
        say(f"Wrote {' and '.join(result.written)}.", "bold")
        say("Review them for mistakes and personal data, and commit them. Do not commit the traces.")
        say("`logged_answer` is what the system said, right or wrong. Where it is right, you can make it `expected`.")
    if result.config:
        say(f"To use them, set in sgpo.toml:\n\n{result.config}")


def derive_from_history(result: HistoryDerivation) -> None:
    from sgpo.curation.history import REASONS

    say(f"{counted(result.commits, 'commit')} gave {counted(result.tasks, 'new task')}.", "bold")
    if result.omitted:
        say("Passed over: " + ", ".join(f"{n:,} {REASONS[why]}" for why, n in result.omitted.items()) + ".")
    _findings(result.check)
    if result.check.error:
        say("A search needs a task in each split, so three at the least.", "yellow")
    if result.written:
        say(f"Wrote {result.file}.", "bold")
        say("A task's request is its commit's message. Reword those that say too little, and commit the file.")
    if result.config:
        say(f"To use them, set in sgpo.toml:\n\n{result.config}")


def _findings(result: TaskCheck) -> None:
    for note in result.notes:
        say(note)
    if result.scoring:
        options = ", ".join(f"{key} = {json.dumps(value)}" for key, value in result.scoring.items())
        say(f"To grade as the file asks, [score] needs: {options}.")
    families = list(result.families.items()) if any(result.families) else []
    rows = [(name or "(no family)", counts) for name, counts in families[:_MOST_FAMILIES]]
    rows += [("all tasks", result.counts), ("groups", result.groups)]
    table([("", *SPLITS), *((name, *(f"{counts[split]:,}" for split in SPLITS)) for name, counts in rows)], indent="  ")
    _overlaps("Leaks between splits", result.leaks, result.file)
    _overlaps("Duplicates within a split", [one for one in result.duplicates if len(set(one.splits)) == 1], result.file)
    if not result.leaks:
        say("No leaks between splits." if result.duplicates else "No duplicates, and no leaks between splits.")
    for warning in result.warnings:
        say(warning, "yellow")


def _overlaps(title: str, overlaps: Sequence[Overlap], file: str) -> None:
    if not overlaps:
        return
    more = f", of which --json lists all and these are {_MOST_SHOWN}" if len(overlaps) > _MOST_SHOWN else ""
    say(f"{title}: {len(overlaps):,}{more}", "yellow")
    rows = []
    for overlap in overlaps[:_MOST_SHOWN]:
        places = (place.removeprefix(file).replace(":", "line ").lstrip(", ") for place in overlap.places)
        members = list(zip(overlap.tasks, overlap.splits, places, strict=True))
        # One of each split comes first, or a long list would not show the leak.
        firsts = {split: id for id, split, _ in reversed(members)}
        members.sort(key=lambda member: firsts[member[1]] != member[0])
        kind = _KINDS.get(overlap.kind, f"same {overlap.kind}") + ", other answer" * overlap.conflicting
        rows.append((kind, listed((f"{id} ({split}, {place})" for id, split, place in members), 3)))
    table(rows, header=False, indent="  ")

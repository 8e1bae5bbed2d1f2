"""What differs between two snapshots of a harness, in the words of someone who reviews it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from .prose import spans_of_text
from .reading.graph import Agent, Graph
from .removals import Original, changed_texts
from .shortening.examples import without_examples_of_any_form, worked_examples

_LONGEST_QUOTE = 60


@dataclass(frozen=True)
class TextChange:
    owner: str
    """The id of the agent, tool, skill or memory file."""
    added: tuple[str, ...]
    removed: tuple[str, ...]
    """Both without worked examples, and without passages that only moved or were said twice."""
    examples: tuple[int, int]
    """How many worked examples it had, and has."""
    repeats: int
    """How many second copies of passages went."""
    dropped_examples: tuple[str, ...] = ()


def text_changes(before: Graph, after: Graph) -> list[TextChange]:
    """One for each text that differs or is gone, and for each new agent's."""
    texts = [(name, old, new or "") for _, name, old, new in changed_texts(before, after)]
    known = {agent.id for agent in before.agents}
    texts += [(agent.id, "", agent.instruction or "") for agent in after.agents if agent.id not in known]
    found = []
    for name, old, new in texts:
        was, now = without_examples_of_any_form(old), without_examples_of_any_form(new)
        added, removed = Original(now).lacking_in(was), Original(was).lacking_in(now)
        repeats = max(0, len(spans_of_text(was)) + len(added) - len(removed) - len(spans_of_text(now))) if new else 0
        dropped = tuple(text for e in worked_examples(old) if (text := old[e.start : e.end]) not in new)
        counts = len(worked_examples(old)), len(worked_examples(new))
        found.append(TextChange(name, tuple(added), tuple(removed), counts, repeats, dropped))
    return found


def differences(before: Graph, after: Graph, *, sentences: bool = True) -> list[str]:
    """Each as an order, such as "Let triage hand over to billing". Those of `sentences` come last."""
    old, new = ({agent.id: agent for agent in graph.agents} for graph in (before, after))
    kept = [id for id in new if id in old]
    found = [f"Add the agent {id}{_place(id, after)}" for id in new if id not in old]
    found += [f"Remove the agent {id}" for id in old if id not in new]
    if not found:
        found += [f"Let {a} hand over to {b}" for a, b in after.edges if (a, b) not in before.edges]
        found += [f"Stop {a} from handing over to {b}" for a, b in before.edges if (a, b) not in after.edges]
    found += [phrase for id in kept for phrase in _abilities(old[id], new[id])]
    settings = {item.id: item.text for item in before.objects if item.kind == "setting"}
    changed = (item for item in after.objects if settings.get(item.id, item.text) != item.text)
    found += [f"Set {item.name} to {item.text}, from {settings[item.id]}" for item in changed]
    texts = (change for change in text_changes(before, after) if change.owner in kept or change.owner not in old | new)
    texts = texts if sentences else (replace(change, added=(), removed=()) for change in texts)
    return [*found, *(phrase for change in texts for phrase in _wording(change, is_agent=change.owner in kept))]


def _place(id: str, graph: Graph) -> str:
    return next((f" after {source}" for source, target in graph.edges if target == id), "")


def _abilities(old: Agent, new: Agent) -> Iterator[str]:
    phrases = (
        ("Let {} call {}", new.tools, old.tools),
        ("Stop {} from calling {}", old.tools, new.tools),
        ("Have {} hand over {}", new.outputs, old.outputs),
        ("Have {} read {}", new.inputs, old.inputs),
    )
    for phrase, these, those in phrases:
        if names := [name for name in these if name not in those]:
            yield phrase.format(new.id, _joined(f"`{name}`" for name in names))


def _wording(change: TextChange, *, is_agent: bool) -> Iterator[str]:
    owner, (had, has) = change.owner, change.examples
    if has > had:
        yield f"Show {owner} {_count(has, 'worked example')}" + (f" in place of {had}" if had else "")
    if not is_agent and (change.added or change.removed):
        kind, _, name = owner.partition(":")
        yield f"Explain to the model what `{name}` does" if kind == "tool" else f"Revise the {kind} {name}"
    elif len(change.added) == 1 and (quote := _quoted(change.added[0])):
        yield f"Tell {owner}: {quote}"
    elif len(change.removed) == 1 and not change.added and (quote := _quoted(change.removed[0])):
        yield f"Stop telling {owner}: {quote}"
    elif change.added and change.removed:
        yield f"Reword {_count(len(change.removed), 'sentence')} of {owner}'s instruction"
    elif change.added:
        yield f"Add {_count(len(change.added), 'sentence')} to {owner}'s instruction"
    elif change.removed:
        yield f"Drop {_count(len(change.removed), 'sentence')} from {owner}'s instruction"
    if has < had:
        yield f"Drop {had - has} of {owner}'s {_count(had, 'worked example')}"
    if change.repeats:
        yield f"Drop {_count(change.repeats, 'repeated sentence')} from {owner}"


def _quoted(passage: str) -> str:
    text = " ".join(passage.split()).rstrip(".")
    return f'"{text}"' if len(text) <= _LONGEST_QUOTE else ""


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _joined(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last

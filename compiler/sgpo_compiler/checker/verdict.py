"""All checks of an edit, put together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..declaration import Part
from ..editing.changes import Changes
from ..editing.draft import placeholder_violations
from ..editing.excerpts import Excerpts
from ..errors import EditRefused, Violation
from ..files import Files
from ..operations import OPERATIONS
from ..operations.object_edit import Excerpted
from ..project import Span
from ..prose import placeholders
from ..reading.harness import Harness
from ..request import Request, parse_request
from ..settings import DEFAULT_SETTINGS, Settings
from .leak import copied_tasks
from .protection import protection_violations
from .size import measure_size


@dataclass(frozen=True)
class CheckResult:
    """The checker's verdict on an edit: what was requested, what changed, and every violation."""

    ok: bool
    requested: tuple[str, ...]
    changed: tuple[str, ...]
    changed_lines: int
    added_characters: int
    violations: tuple[Violation, ...]


def check_edit(
    base: Files,
    head: Files,
    request: Request,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    diff: bytes | None = None,
    task_texts: Sequence[str] = (),
    allowed_texts: Sequence[str] = (),
) -> CheckResult:
    """Judge whether `head` is `base` plus the requested edit and nothing else, whoever wrote it."""
    request = parse_request(request)
    before = Harness(base, settings).as_seen_by(target for step in request.steps for target in step.targets)
    changes = Changes(before, before.edited(head))
    requested, changed, violations = check_changes(changes, request)
    size = measure_size(base, head, changes.paths, diff)
    if size.lines > settings.max_changed_lines:
        message = f"The edit changes {size.lines} lines and the cap is {settings.max_changed_lines}. Make it smaller."
        violations.append(Violation("line-cap", message))
    if size.characters > settings.max_added_characters:
        message = f"The edit adds {size.characters} characters and the cap is {settings.max_added_characters}."
        violations.append(Violation("character-cap", f"{message} Make it shorter."))
    violations += _length_violations(changes, settings.max_instruction_characters)
    if task_texts and (copies := _count_copied_tasks(changes, request, task_texts, allowed_texts)):
        message = f"The new text copies {copies} of the tasks. State the general rule in your own words instead."
        violations.append(Violation("leak", message))
    return CheckResult(not violations, requested, changed, size.lines, size.characters, tuple(violations))


def check_changes(changes: Changes, request: Request) -> tuple[tuple[str, ...], tuple[str, ...], list[Violation]]:
    """Check that the changes are the requested ones.

    Returns the requested objects, the changed ones, and every violation but those of size and
    copied text.
    """
    steps = [(OPERATIONS[step.operation], step) for step in request.steps]
    excerpts = Excerpts(changes)
    requested: list[str] = []
    unjudged: list[Violation] = []
    misfits: list[Violation] = []
    excerpted = [(operation, step) for operation, step in steps if isinstance(operation, Excerpted)]
    for edit, step in sorted(excerpted, key=lambda entry: entry[0].take_out_order):
        with _refusable(step, requested, unjudged):
            named, found = edit.take_out(excerpts, step)
            requested += named
            misfits += found
    if requested:
        excerpts.restore_others()
    rest = excerpts.rest
    changed = tuple(dict.fromkeys([*excerpts.changed, *rest.objects]))
    allowed: defaultdict[str, set[Part]] = defaultdict(set)
    for operation, step in steps:
        if not isinstance(operation, Excerpted):
            with _refusable(step, requested, unjudged):
                named = list(operation.requested(rest, step))
                requested += named
                for name in named:
                    allowed[name] |= operation.parts
                if set(named) <= set(rest.objects):
                    misfits += operation.misfits(rest, step)
                else:
                    misfits += (_missing(name) for name in named if name not in rest.objects)
    wanted = tuple(dict.fromkeys(requested))
    violations = [Violation("no-change", "The edit changes nothing.")] if not changes.paths and not unjudged else []
    violations += unjudged or [*_target_violations(rest, wanted, changed, allowed), *misfits]
    violations += protection_violations(changes)
    violations += [*_placeholder_changes(rest, aligning=any(operation.adds_placeholders for operation, _ in steps))]
    violations += [
        *_new_agent_violations(rest, changes.head if excerpts.changed else rest.base),
        *unreadable_files(changes).values(),
        *_broken_references(changes),
    ]
    return wanted, changed, list(dict.fromkeys(violations))


@contextmanager
def _refusable(step: Request, requested: list[str], violations: list[Violation]) -> Iterator[None]:
    try:
        yield
    except EditRefused as refused:
        requested += step.targets
        violations += refused.violations


def _length_violations(changes: Changes, cap: int | None) -> Iterator[Violation]:
    """The instructions that grow past the cap. One that is over it already may be edited, but not grow."""
    for key in (*changes.added, *changes.parts) if cap else ():
        old, new = map(len, changes.texts(key))
        if new > max(old, cap or 0):
            message = f"The instruction of {changes.label[key]} grows to {new} characters and the cap is {cap}."
            yield Violation("length-cap", f"{message} Make it shorter.")


def _missing(name: str) -> Violation:
    return Violation("missing-target", f"{name} was requested and did not change.")


def _target_violations(
    changes: Changes, requested: Sequence[str], changed: Sequence[str], allowed: Mapping[str, set[Part]]
) -> Iterator[Violation]:
    yield from (_missing(name) for name in requested if name not in changed)
    for name in changed:
        if name not in requested:
            what = f"{name}, outside of any agent," if name.startswith("file:") else name
            yield Violation("extra-target", f"{what} changed and was not requested. Leave it as it is.")
    for key, parts in changes.parts.items():
        if changes.label[key] in requested and (unfit := sorted(parts - allowed[changes.label[key]])):
            message = f"This operation may not change the {' and '.join(unfit)} of {changes.label[key]}."
            yield Violation("extra-target", message)


def _placeholder_changes(changes: Changes, *, aligning: bool) -> Iterator[Violation]:
    for key in (*changes.added, *(key for key, parts in changes.parts.items() if Part.INSTRUCTION in parts)):
        name, new = changes.label[key], changes.head.agents[key]
        old = changes.base.agents.get(key)
        if old and not changes.base.lock(old) and new.reason:
            yield Violation("extra-target", f"The instruction of {name} is no longer plain text. {new.reason}")
        old_text, new_text = changes.texts(key)
        gained = new.supplied.difference(placeholders(old_text)) if aligning else frozenset()
        found = placeholder_violations(name, old_text, new_text, allowed=gained)
        slots = (agent.instruction.slots if agent and agent.instruction else {} for agent in (old, new))
        before, after = ({code for slot, code in side.items() if slot not in gained} for side in slots)
        if not found and before != after:
            found = [Violation("placeholder", f"The code that fills the instruction of {name} changed. Restore it.")]
        yield from found
        if old and old.reason:
            yield Violation("not-editable", f"{name} cannot be edited. {old.reason}")


def _new_agent_violations(changes: Changes, copied: Harness) -> Iterator[Violation]:
    """Refuse a new agent that holds anything which no existing agent has.

    `copied` has the agents as a new one may copy them, which is after any step that changes their
    settings.
    """
    if not changes.added:
        return
    existing = {*changes.base.agents.values(), *(a for key, a in copied.agents.items() if key in changes.base.agents)}
    known = {extra for agent in existing for extra in agent.extras()}
    known |= {route.detail for agent in changes.base.agents.values() for route in agent.routes}
    for key in changes.added:
        agent = changes.head.agents[key]
        held = {*agent.extras(), *(route.detail for route in agent.routes if route.detail)}
        for extra in sorted(held - known):
            message = f"The new agent {changes.label[key]} holds what no other agent has: {extra[:80].strip()}."
            yield Violation("extra-target", f"{message} Give it only a name, prose, fields and routes.")
        if agent.reason or not changes.head.text(agent).strip():
            yield Violation("extra-target", f"The new agent {changes.label[key]} needs plain text as its instruction.")


def unreadable_files(changes: Changes) -> dict[str, Violation]:
    """The files that the edit leaves unreadable, by path."""

    def error(harness: Harness, path: str) -> str | None:
        errors = (dialect.syntax_error(harness.project, path) for dialect in harness.dialects.values())
        return next(filter(None, errors), harness.project.skipped.get(path)) if harness.project.has(path) else None

    found = {}
    for path in changes.paths:
        if (cause := error(changes.head, path)) and not error(changes.base, path):
            found[path] = Violation("load", f"{path} no longer parses: {cause}")
    for key in changes.removed:
        path = changes.base.agents[key].file
        whole = changes.base.agents[key].part_at(Span(path, 0, len(changes.base.project.text(path))))
        if whole and changes.head.project.has(path) and not any(a.file == path for a in changes.head.agents.values()):
            message = f"{path} no longer declares an agent. Restore its header, or delete the file."
            found.setdefault(path, Violation("load", message))
    return found


def _broken_references(changes: Changes) -> Iterator[Violation]:
    def broken(harness: Harness) -> set[str]:
        found = {name for d in harness.dialects.values() for name in d.broken_names(harness.project, changes.paths)}
        for key, agent in harness.agents.items():
            nowhere = (route.name for route in agent.routes if route.target is None)
            found.update(f"{changes.label[key]} routes to {name}, which is no agent there." for name in nowhere)
        return found

    messages = broken(changes.head)
    for message in sorted(messages - broken(changes.base) if messages else ()):
        yield Violation("reference", message)
    for key in changes.removed:
        user = changes.base.reference(changes.base.agents[key])
        if user and changes.head.project.has(user):
            yield Violation("reference", f"{changes.label[key]} is gone, and {user} uses it.")


def _count_copied_tasks(changes: Changes, request: Request, tasks: Sequence[str], allowed: Sequence[str]) -> int:
    sides, steps = (changes.base, changes.head), request.steps
    objects = any(isinstance(OPERATIONS[step.operation], Excerpted) for step in steps)
    files = [[side.project.text(path) for path in changes.paths if side.project.has(path)] for side in sides]
    old, new = ([*texts, *_texts(side, changes, objects)] for texts, side in zip(files, sides, strict=True))
    copies = copied_tasks(old, new, tasks, allowed)
    if allowed and len(steps) > 1:
        # Only the step that adds examples may quote.
        quoting = [target for step in steps if OPERATIONS[step.operation].quotes_tasks for target in step.targets]
        copies = max(copies, copied_tasks(old, _texts(changes.head, changes, objects, quoting), tasks, ()))
    return copies


def _texts(harness: Harness, changes: Changes, objects: bool, exempt: Sequence[str] = ()) -> Iterator[str]:
    """The changed texts as the model reads them.

    Escapes and quotes can hide a copy in the files themselves.
    """
    for key, agent in harness.agents.items():
        changed = key in changes.parts or key in changes.added or key in changes.removed
        if agent.instruction and changed and agent not in map(harness.find, exempt):
            yield agent.instruction.text
    for found in harness.inventory.objects.values() if objects else ():
        if any(span.file in changes.paths for span in found.spans):
            yield from (found.text, found.description)
            yield from {
                text: None for one in harness.dialects.values() for text in one.strings(harness.project, found.extent)
            }

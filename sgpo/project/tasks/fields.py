"""Which of a file's keys is which field of a task."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from string import ascii_uppercase
from typing import Any

from sgpo.errors import InputError
from sgpo.project.config.tasks import TasksConfig
from sgpo.project.tasks import names
from sgpo.project.tasks.checks import calls_check, checks_of
from sgpo.project.tasks.grading import Case
from sgpo.project.tasks.names import column_name
from sgpo.project.tasks.rows import as_object, unpacked
from sgpo.project.tasks.task import KEYS, is_split
from sgpo.text import as_text, listed
from sgpo_compiler import suggest

_READ_ELSEWHERE = re.compile(
    r"rubric|workspace|verify|(conversation|requirement)(_id)?|test|notes|source|model_labelled|logged_\w+"
)
_OPTION = re.compile(r"(?:option_|choice_)?([a-h])")
_WORKED = re.compile(r"(?s).*\n####\s*(-?[\d,.]+)\s*")
_PACKED = ("inputs", "messages", *names.ALTERNATIVES)
"""In a table, these may hold JSON."""
_NEEDED = (*names.MATERIAL, *names.CHOICES, "files", "sandbox", "setup", "image", "tools", "initial_state")


@dataclass
class KeyMap:
    sources: dict[str, tuple[str, ...]]
    """The keys of each field. Beside a task's own there are `rubric`, `choices`, `criteria` and `calls`."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    scoring: dict[str, Any] = field(default_factory=dict)


def map_keys(cases: Sequence[Case], config: TasksConfig, name: str) -> KeyMap:
    """Give each case the fields of a task. Its other keys stay, and so do those that a Python scorer may read."""
    spelled = {column_name(key): key for case in cases for key in case.values}
    ignored = set(map(column_name, config.ignore)) - set(KEYS)
    given = config.fields.given()
    for own, paths in given.items():
        for path in paths:
            if cases and all(_at(case.values, path) is None for case in cases):
                hint = suggest(path, spelled.values())
                raise InputError(f"{name}: no task has {path!r}, which tasks.fields.{own} names. {hint}")
    taken = {column_name(path) for paths in given.values() for path in paths}
    free = [key for key in spelled if key not in ignored and key not in taken]
    keys = KeyMap(_recognized(cases, free, given) | given)
    for case in cases:
        _move(case, keys.sources)
    if keys.sources.get("calls") == ("expected_tool_use",) and len(cases) > 1:
        keys.warnings.append(
            "ADK runs these rows as one conversation, and sgpo runs each alone. If one builds on another, make them "
            "one case of an eval set."
        )
    _show_choices(cases, keys)
    _read_answers(cases, keys)
    _describe(keys, {key: spelling for key, spelling in spelled.items() if key not in ignored}, spelled)
    return keys


def _recognized(
    cases: Sequence[Case], present: Sequence[str], given: Mapping[str, tuple[str, ...]]
) -> dict[str, tuple[str, ...]]:
    def among(candidates: Iterable[str]) -> tuple[str, ...]:
        return tuple(key for key in candidates if key in present)

    def holds_splits(key: str) -> bool:
        return key == "split" or {is_split(str(name)) for case in cases if (name := _at(case.values, key))} == {True}

    found: dict[str, tuple[str, ...]] = {key: (key,) for key in among(KEYS)}
    found["input"] = asked = among(names.INPUTS)[:1]
    found["expected"] = among(names.ANSWERS)[:1]
    found["split"] = tuple(filter(holds_splits, among(names.SPLIT_NAMES)))[:1]
    # With `input`, a file says itself what the harness gets, and its ids decide the splits.
    if asked not in (("input",), ("turns",)) and "input" not in given:
        found["id"] = tuple(key for key in among(names.IDS) if key == "id" or _is_unique(cases, key))[:1]
        found["input"] += tuple(key for key in among(names.MATERIAL) if asked and key not in asked)
    if "expected" not in present and "expected" not in given:
        found["criteria"], found["calls"] = among(names.CRITERIA), among(names.CALLS)[:1]
        if "input" not in given and (found["expected"] or asked != ("input",)):
            options = tuple(sorted(filter(_OPTION.fullmatch, present)))
            found["choices"] = among(names.CHOICES)[:1] or (options if len(options) > 2 else ())
    return {own: keys for own, keys in found.items() if keys}


def _is_unique(cases: Sequence[Case], key: str) -> bool:
    return len({as_text(_at(case.values, key)) for case in cases}) == len(cases)


def _at(values: Mapping[str, Any], path: str) -> Any:
    """The value of a key in any spelling, or at the end of a path of keys and positions with dots between."""
    if path in values:
        return values[path]
    name = column_name(path)
    for key, value in values.items():
        if column_name(key) == name:
            return value
    first, dot, rest = path.partition(".")
    inner = unpacked(_at(values, first)) if dot else None
    if isinstance(inner, list):
        inner = {str(index): item for index, item in enumerate(inner)}
    return _at(inner, rest) if isinstance(inner, dict) else None


def _move(case: Case, sources: Mapping[str, tuple[str, ...]]) -> None:
    values, fields = case.values, dict[str, Any]()
    for own, paths in sources.items():
        found = {path: value for path in paths if (value := _at(values, path)) is not None}
        if own == "criteria":
            case.checks += [check for key, value in found.items() for check in checks_of(value, key)]
        elif own == "calls":
            case.checks += [calls_check(value, key) for key, value in found.items()]
        elif own == "choices":
            fields[own] = list(found.values()) if len(paths) > 1 else unpacked(found.get(paths[0]))
        elif own == "input" and len(paths) > 1:
            fields[own] = _by_last_key(found) if paths[0] in found else None
        elif own == "metadata" and paths != ("metadata",):
            whole = unpacked(found.get(paths[0])) if len(paths) == 1 else None
            added = whole if isinstance(whole, dict) else _by_last_key(found)
            fields[own] = as_object(_at(values, "metadata")) | added
        elif paths[0] in found:
            value = found[paths[0]]
            fields[own] = unpacked(value) if own == "metadata" or paths[0] in _PACKED else value
    if sources.get("input") == ("turns",) and isinstance(fields.get("input"), list):
        fields["input"] = {"turns": fields["input"]}
    elif "input" not in fields and isinstance(turns := _at(values, "turns"), list):
        fields["input"], values = {"turns": turns}, {key: values[key] for key in values if column_name(key) != "turns"}
    gone = {*KEYS, *map(column_name, sources.get("input", ())), *(["rubric"] if "rubric" in sources else [])}
    case.values = {key: value for key, value in values.items() if column_name(key) not in gone} | fields


def _by_last_key(found: Mapping[str, Any]) -> dict[str, Any]:
    short = {path.rpartition(".")[2]: value for path, value in found.items()}
    return short if len(short) == len(found) else dict(found)


def _show_choices(cases: Sequence[Case], keys: KeyMap) -> None:
    """Add the choices to the input, with letters. An answer that counts them from 0 becomes its letter."""
    if "choices" not in keys.sources:
        return
    numbers = [str(case.values.get("expected")) for case in cases]
    counts = "0" in numbers and all(map(str.isdecimal, numbers))
    for case, number in zip(cases, numbers, strict=True):
        choices, asked = case.values.get("choices"), case.values.get("input")
        if not choices or asked is None:
            continue
        if isinstance(choices, str):
            choices = [choice.strip() for choice in choices.split(",")]
        if isinstance(choices, list) and len(choices) <= len(ascii_uppercase):
            if counts and int(number) < len(choices):
                case.values["expected"] = ascii_uppercase[int(number)]
            lettered = all(re.match(r"\(?[A-Z][).:]", as_text(choice)) for choice in choices)
            marks = ["" if lettered else f"{letter}) " for letter in ascii_uppercase]
            choices = "\n".join(mark + as_text(choice) for mark, choice in zip(marks, choices, strict=False))
        if isinstance(asked, list):
            case.values["input"] = [*asked, {"role": "user", "content": as_text(choices)}]
        elif isinstance(asked, dict):
            case.values["input"] = asked | {"choices": choices}
        else:
            case.values["input"] = f"{asked}\n\n{as_text(choices)}"
    if counts:
        keys.notes.append("The answers count the choices from 0, and became letters.")


def _read_answers(cases: Sequence[Case], keys: KeyMap) -> None:
    source = column_name(keys.sources.get("expected", ("",))[0])
    answers = [case.values.get("expected") for case in cases]
    if source in names.ALTERNATIVES:
        for case, answer in zip(cases, answers, strict=True):
            texts = answer.get("text") if isinstance(answer, dict) else answer
            if isinstance(texts, list) and all(isinstance(text, str) for text in texts):
                texts = list(dict.fromkeys(texts))
                case.values["expected"] = texts if len(texts) > 1 else next(iter(texts), None)
                keys.scoring |= {"match": "any"} if len(texts) > 1 else {}
    elif source != "expected" and answers and all(_WORKED.fullmatch(str(answer)) for answer in answers):
        for case, answer in zip(cases, answers, strict=True):
            case.values["expected"] = _WORKED.sub(r"\1", str(answer)).replace(",", "")
        keys.scoring = {"kind": "number"}
        keys.notes.append("Of each answer, the number after #### is `expected`.")
    elif not source and keys.sources.get("input") == ("messages",):
        for case in cases:
            messages = case.values.get("input")
            if isinstance(messages, list) and messages and as_object(messages[-1]).get("role") == "assistant":
                last = messages.pop()
                case.values["expected"] = last.get("content")
                case.checks += [calls_check(last["tool_calls"], "tool_calls")] if last.get("tool_calls") else []
        keys.notes.append("Where the assistant has the last message, that is `expected`.")


def _describe(keys: KeyMap, heeded: Mapping[str, str], spelled: Mapping[str, str]) -> None:
    """Say what was taken as what, and warn of each key that is left and looks as if it mattered."""
    roles = {"choices": "part of the input", "criteria": "assertions", "calls": "the expected tool calls"}
    taken = [
        f"{' and '.join(f'`{spelled.get(path, path)}`' for path in paths)} as {roles.get(own, own)}"
        for own, paths in keys.sources.items()
        if [spelled.get(path, path).strip().lower() for path in paths] not in ([own], ["turns"])
    ]
    paths = [column_name(path) for paths in keys.sources.values() for path in paths]
    used = {*paths, *(path.split(".")[0] for path in paths)}
    left = {key: heeded[key] for key in heeded if key not in (*used, "turns") and not _READ_ELSEWHERE.fullmatch(key)}
    left = {key: spelling for key, spelling in left.items() if key != "tests" or "verify" not in spelled}
    keys.notes[:0] = [f"Took {listed(taken, 12)}."] if taken else []
    if left:
        keys.notes.append(f"Only a Python scorer gets {listed((f'`{key}`' for key in left.values()), 20)}.")
    for key, spelling in left.items():
        if advice := _advice(key, spelling, keys.sources, spelled):
            keys.warnings.append(f"`{spelling}` {advice} To leave it as it is, list it in tasks.ignore.")


def _advice(key: str, spelling: str, sources: Mapping[str, tuple[str, ...]], spelled: Mapping[str, str]) -> str | None:
    if key in _NEEDED or key in names.INPUTS:
        both = json.dumps([*(spelled.get(path, path) for path in sources.get("input", ())), spelling])
        return f"does not reach the harness. If it should, set tasks.fields.input = {both}."
    if key in (*names.CRITERIA, *names.CALLS) or re.search("expected|forbidden|^must_(?!p)|^should_", key):
        return "is not graded. Make it `expected` or `rubric` under [tasks.fields], or read it in a Python scorer."
    own = "expected" if re.search("answer|solution", key) and "expected" not in sources else None
    if own := own or next(iter(get_close_matches(key, (*KEYS, "rubric"), 1, 0.8)), None):
        return f"is not taken as `{own}`. If it is that, set tasks.fields.{own} = {json.dumps(spelling)}."
    return None

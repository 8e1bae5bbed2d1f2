"""What an agent's tasks must deliver: the class of a typed task, else the fields that `expected_output` names."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...declaration import Claim, Contract, Field, Part
from ...instruction import Instruction
from ...project import Splice
from ...prose import with_rule
from ...python.agents.contracts import Record
from ...python.prompts.follow import NotFollowed
from .crews import CrewTask
from .interpolation import escape_inputs
from .options import crew_class

TYPE_KEYS = ("output_pydantic", "output_json", "response_model")
_FIELD = re.compile(r"State `([\w-]+)` \(([^()\n]+)\)")


def field_sentence(field: Field) -> str:
    return f"State `{field.name}` ({field.type})" + (
        f": {field.description.rstrip('.')}." if field.description else "."
    )


def contract(tasks: list[CrewTask]) -> Contract:
    """The output fields of an agent's tasks.

    A new field goes to the last task, whose output the agent hands on.
    """
    fields: list[Field] = []
    site = None
    for task in tasks:
        if record := _record(task):
            typed = record.contract()
            fields, site = [*fields, *typed.fields], typed.site
        else:
            expected = _expected(task)[0]
            fields += [Field(*match) for match in _FIELD.findall(expected.text)]
            # A class that sgpo cannot read would drop whatever only `expected_output` asks for.
            typed_elsewhere = any(key in task.options.arguments or task.options.entry(key) for key in TYPE_KEYS)
            site = expected.prose[-1].span if expected.prose and not typed_elsewhere else None
    return Contract(tuple(fields), site)


def claims(task: CrewTask) -> Iterator[Claim]:
    record = _record(task)
    yield from record.claims() if record else _expected(task)[1]


def with_field(task: CrewTask, field: Field) -> list[Splice]:
    if record := _record(task):
        return [record.with_field(field)]
    expected = _expected(task)[0]
    line = re.sub(r"\{(?=\w+\})", "{ ", field_sentence(field))
    return expected.rewritten(with_rule(expected.text, line))


def expected_output(fields: tuple[Field, ...]) -> str:
    """The `expected_output` for the task of a new agent."""
    return escape_inputs(
        "\n".join(["Your result, complete enough for the next step to work from.", *map(field_sentence, fields)])
    )


def _record(task: CrewTask) -> Record | None:
    options = task.options
    owner = crew_class(options.program, options.call)
    for key in TYPE_KEYS:
        given, entry = options.arguments.get(key), options.entry(key)
        if given is None and owner and entry:
            given = next(map(owner.at, owner.module.members(owner.node, entry.scalar)), None)
        if record := Record.find(options.program, given):
            return record
    return None


def _expected(task: CrewTask) -> tuple[Instruction, list[Claim]]:
    try:
        pieces, found = task.options.text("expected_output", Part.FIELDS)
    except NotFollowed:
        return Instruction(()), []
    return Instruction(tuple(pieces)), found

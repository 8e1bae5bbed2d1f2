"""The notes that the program may leave: the faults that it found, and lessons for later rounds."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, ValidationError

from sgpo.errors import InputError
from sgpo.ledger.progress import Progress
from sgpo.project.project import read_file
from sgpo.text import decode

NOTES_FILE = "notes.json"
MOST_LESSONS = 8


class Fault(BaseModel, coerce_numbers_to_str=True):
    problem: str
    title: str = ""
    """What will behave differently."""
    tasks: list[str] = []
    targets: list[str] = []
    """The agents and objects that were edited to mend it."""


class Notes(BaseModel):
    faults: list[Fault] = []
    lessons: list[str] = []


def read_notes(folder: Path, progress: Progress) -> Notes:
    """Notes that cannot be read cost a warning, and not the edits."""
    try:
        data = read_file(folder / NOTES_FILE)
        return Notes.model_validate_json(decode(data, NOTES_FILE)) if data else Notes()
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    except InputError as error:
        problem = str(error)
    progress.warn(f"The proposer's {NOTES_FILE} is ignored ({problem}). Its edits still count.")
    return Notes()

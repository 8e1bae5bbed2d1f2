"""What a folder already has that a config would name: tasks, an interpreter, an environment file."""

from __future__ import annotations

import os
import posixpath
import re
import sys
from collections.abc import Collection
from pathlib import Path

from sgpo.errors import InputError
from sgpo.onboarding.questions import Ask, choose, undecided
from sgpo.project.tasks import TaskSet, read_task_set
from sgpo.project.tasks.formats import WORKBOOKS
from sgpo.project.tasks.names import INPUTS
from sgpo.project.tasks.workspaces import field_of
from sgpo.text import counted, listed
from sgpo_compiler import Files
from sgpo_compiler.files import SYMLINK

_TASK_FILE = re.compile(r"\.(jsonl|ndjson|json|csv|tsv|ya?ml|xls[xm])$", re.IGNORECASE)
_TASK_NAME = re.compile(r"task|eval|dataset|golden|case|example|promptfoo|\.test\.json", re.IGNORECASE)
_EVALUATION = re.compile(r"task|eval|golden|promptfoo|\.test\.json", re.IGNORECASE)
_FEWEST_UNNAMED = 10
"""With fewer answers, a file whose name says nothing may well hold a prompt's examples."""
_INPUT_KEY = re.compile(b"|".join(re.escape(key.encode()) for key in (*INPUTS, "turns")), re.IGNORECASE)
_TEST = re.compile(
    r"(^|/)((unit|integration|e2e)?[_-]?tests?|__\w+__|e2e|spec|fixtures?|test_?data|mocks?|snapshots|cassettes)/"
    r"|(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$"
)
_ASIDE = re.compile(r"(^|/)(\.[^/]+|legacy|deprecated|examples?|samples?|scripts|docs?|benchmarks?|evals?)/|^tools/")
_NOT_EVALUATION = re.compile(
    r"(^|/)(\.[^/]+|legacy|deprecated|docs?|examples?|samples?|prompts?|skills|logs|results|outputs?)/"
    r"|few.?shot|(result|output)s?\.\w+$",
    re.IGNORECASE,
)
_MOST_TASK_FILES = 8
CODE = (".py", ".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs", ".cjs", ".go", ".rs", ".java", ".kt", ".rb", ".cs", ".php")
NEW_TASKS = "evals/tasks.jsonl"


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_aside(path: str) -> bool:
    """Whether a file is beside the product, as an example or a coding assistant's is."""
    return is_test(path) or bool(_ASIDE.search(path))


def find_tasks(files: Files, harness: Collection[str], ask: Ask | None) -> tuple[str, tuple[str, ...]]:
    """The task file, and a note of any that were passed over. A file of the `harness` holds examples, not tasks."""
    ranks = {path: rank for path, rank in _task_files(files).items() if path not in harness}
    ranked = sorted(ranks, key=ranks.__getitem__, reverse=True)
    likely = [path for path in ranked if not is_test(path) and not _NOT_EVALUATION.search(path)]
    # One task with no answer is a program's own input.
    likely = [path for path in likely if ranks[path][1:] != (0, 1)]
    named = [path for path in likely if _EVALUATION.search(path)]
    prominent = len(likely) == 1 and likely[0].count("/") < 2 and ranks[likely[0]][1] >= _FEWEST_UNNAMED
    if len(named) == 1 or prominent:
        return (named or likely)[0], ()
    if not likely:
        note = (
            f"Passed over {listed(ranked, 3)}, as fixtures, examples or results. If one has your tasks, give --tasks."
        )
        return NEW_TASKS, (note,) if ranked else ()
    shown = [*named, *(path for path in likely if path not in named)][:_MOST_TASK_FILES]
    choices = {
        path: ("--tasks", f"{counted(ranks[path][2], 'task')}, {ranks[path][1]:,} with answers") for path in shown
    }
    choices.setdefault(NEW_TASKS, ("--tasks", "a new file, which you will write"))
    if ask is None:
        raise undecided("which file has the tasks", choices, "")
    return choose("which file has the tasks", choices, ask), ()


def find_verified_tasks(files: Files) -> str | None:
    """The folder of Harbor tasks, or else the likeliest file whose tasks have a `verify` command."""
    tasks = (posixpath.dirname(path) for path in files.entries if path.endswith("/task.toml"))
    if harbor := [task for task in tasks if f"{task}/instruction.md" in files.entries and not is_test(f"{task}/")]:
        return posixpath.commonpath(harbor) or harbor[0]
    ranks = _task_files(files)
    verified = (path for path in ranks if not is_test(path) and re.search(rb"(?i)\bverify\b", files.read(path)))
    likely = (path for path in sorted(verified, key=ranks.__getitem__, reverse=True) if _is_verified(files, path))
    return next(likely, None) or next((path for path in ranks if path.startswith("evals/tasks.")), None)


def _is_verified(files: Files, path: str) -> bool:
    try:
        return any(field_of(task, "verify") for task in read_task_set(files.read(path), path).tasks)
    except InputError:
        return False


def _task_files(files: Files) -> dict[str, tuple[bool, int, int]]:
    """Those that read as tasks, each with whether its name says so, its answers and its tasks."""
    ranks = {}
    for path in files.entries:
        if _TASK_FILE.search(path) and files.entries[path].mode != SYMLINK:
            data, named = files.read(path), bool(_TASK_NAME.search(path))
            start = data[:4000].replace(b"\0", b"")
            if named or path.lower().endswith(WORKBOOKS) or _INPUT_KEY.search(start):
                try:
                    found = read_task_set(data, path)
                except InputError:
                    found = TaskSet(path, ())
                answered = sum(task.expected is not None or bool(found.scoring) for task in found.tasks)
                # A broken file with a telling name is still the best guess, and `doctor` will say what is wrong.
                broken = named and path.endswith((".jsonl", ".csv")) and _INPUT_KEY.search(start)
                if answered or broken or (found.tasks and (named or b"input" in start or b'"turns"' in start)):
                    ranks[path] = (named, answered, len(found.tasks))
    return ranks


def find_python(folder: Path, cwd: str) -> str | None:
    """The project's own interpreter, if it is not the one that runs sgpo."""
    environments = [folder / place / name for place in (cwd, ".") for name in (".venv", "venv", "env")]
    environments += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in os.environ]
    for environment in environments:
        python = Path(os.path.normpath(environment / "bin" / "python"))
        if python.exists():
            if python.is_relative_to(folder):
                return python.relative_to(folder).as_posix()
            return None if environment.resolve() == Path(sys.prefix).resolve() else str(python)
    return None


def find_env_file(folder: Path, cwd: str) -> str | None:
    paths = (os.path.normpath(f"{place}/.env") for place in (cwd, "."))
    return next((path for path in paths if (folder / path).is_file()), None)

"""Harbor's task folders. Those that need no container run in a plain folder, with their absolute paths moved there."""

from __future__ import annotations

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

from sgpo.errors import InputError
from sgpo.project.tasks.folders import Folder, Stored, below
from sgpo.project.tasks.rows import Document, Row, as_object
from sgpo.text import counted, decode, listed

TESTS, LOGS = "/tests", "/logs"
VERIFY = f"bash {TESTS}/test.sh"
_IMAGE_FILES = ("Dockerfile", ".dockerignore")
_INSTALLS = re.compile(
    r"(?m)^[^#\n]*?\b(apt-get|apt install|apk add|yum|dnf|sudo|pip3? install"
    r"|npm (?:i|install) -g|(?:curl|wget)(?= .*\|))\b"
)


class NeedsContainer(Exception):
    """Why a task cannot run in a plain folder."""


@dataclass(frozen=True)
class HarborTask:
    files: Folder
    """What the agent starts with."""
    tests: Folder
    workdir: str
    """Where the container would have the files."""


def is_harbor_task(folder: Folder) -> bool:
    return "instruction.md" in folder and "task.toml" in folder


def harbor_document(folder: Folder, name: str, written: str) -> Document:
    """A row for each task at or below a folder. `written` is its path as a task's `workspace` would give it."""
    places = sorted(posixpath.dirname(path) for path in folder if posixpath.basename(path) == "task.toml")
    rows, skipped = [], []
    for place in places:
        files, shown = below(folder, place) if place else folder, posixpath.join(name, place).rstrip("/")
        if not is_harbor_task(files):
            continue
        try:
            task = harbor_task(files, shown)
        except NeedsContainer as reason:
            skipped.append(f"{place or name} ({reason})")
            continue
        request = moved(decode(files["instruction.md"].data, f"{shown}/instruction.md"), {task.workdir: "."})
        row = {"id": place or posixpath.basename(name), "input": request.replace("\r\n", "\n").strip()}
        row |= {"workspace": posixpath.join(written, place).rstrip("/"), "verify": VERIFY}
        rows.append(Row(shown, row | {"split": as_object(_settings(files, shown).get("metadata")).get("split")}))
    warning = (
        f"{name}: passed over {counted(len(skipped), 'Harbor task')} for want of a container: {listed(skipped, 3)}."
    )
    if not rows:
        none = f"{name} is a folder, and holds no Harbor task: a folder with instruction.md and task.toml."
        raise InputError(warning if skipped else f"{none} Name a task file, or a folder of such tasks.")
    return Document(rows, warnings=(warning,) if skipped else ())


def harbor_task(folder: Folder, name: str) -> HarborTask:
    """Raises NeedsContainer if the task builds an image, starts services or installs software."""
    if "tests/test.sh" not in folder:
        raise InputError(f"{name} has no tests/test.sh, which a Harbor task needs. Add it, or remove the task.")
    environment, settings = below(folder, "environment"), as_object(_settings(folder, name).get("environment"))
    if any(fnmatch(path, "*compose.y*ml") for path in environment) or settings.get("mcp_servers"):
        raise NeedsContainer("it starts services")
    if settings.get("docker_image") and "Dockerfile" not in environment:
        raise NeedsContainer("it names an image")
    if found := _INSTALLS.search(folder["tests/test.sh"].data.decode(errors="replace")):
        raise NeedsContainer(f"its test.sh runs `{found[1]}`")
    context: Folder = {path: file for path, file in environment.items() if path not in _IMAGE_FILES}
    workdir, files = str(settings.get("workdir") or "/app"), context
    if "Dockerfile" in environment:
        workdir, files = _built(decode(environment["Dockerfile"].data, f"{name}/environment/Dockerfile"), context)
    return HarborTask(files, below(folder, "tests"), workdir)


def moved(text: str, places: Mapping[str, str]) -> str:
    """The text with each of these absolute folders replaced."""
    folders = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./~}})])(?:{folders})(?![\w-]|\.\w)", lambda match: places[match[0]], text)


def _settings(folder: Folder, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(folder["task.toml"].data, f"{name}/task.toml"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name}/task.toml is not valid TOML ({error}). Mend it.") from None


def _built(dockerfile: str, context: Folder) -> tuple[str, Folder]:
    """The working directory and its files, for an image that only copies files there."""
    workdir, image = "/app", dict[str, Stored]()
    for line in map(str.strip, re.sub(r"\\[ \t]*\r?\n", " ", dockerfile).splitlines()):
        word, rest = [*line.split(None, 1), "", ""][:2]
        if word.upper() == "WORKDIR":
            workdir = posixpath.normpath(posixpath.join(workdir, rest.strip('"')))
        elif word.upper() == "COPY" and not re.search(r"--from|<<|^\[", rest):
            image |= _copied(rest, context, workdir)
        elif word.upper() not in ("", "FROM", "LABEL", "CMD") and not word.startswith("#"):
            raise NeedsContainer(f"its Dockerfile has {word.upper()}")
    files = below(image, workdir)
    if len(files) < len(image) or workdir == "/":
        raise NeedsContainer("its files are outside of one working directory")
    return workdir, files


def _copied(arguments: str, context: Folder, workdir: str) -> Iterator[tuple[str, Stored]]:
    try:
        *sources, written = (word for word in shlex.split(arguments) if not word.startswith("--"))
    except ValueError:
        raise NeedsContainer("a COPY of its Dockerfile cannot be read") from None
    target = posixpath.normpath(posixpath.join(workdir, written))
    for source in map(posixpath.normpath, sources):
        yield from ((f"{target}/{p}", f) for p, f in (context if source == "." else below(context, source)).items())
        for path in (path for path in context if fnmatch(path, source) and path.count("/") == source.count("/")):
            into = written.endswith("/") or target == workdir
            yield f"{target}/{posixpath.basename(path)}" if into else target, context[path]

"""The four file formats, each read into rows that remember where they stood."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import PurePosixPath
from typing import Any

from sgpo.errors import InputError
from sgpo.limits import MAX_NESTING, MAX_TASKS, MAX_YAML_BYTES, MIB, too_deep
from sgpo.tasks.task import KEYS
from sgpo.text import decode, json_problem
from sgpo_compiler import LFS_POINTER, yaml_excess

_DELIMITERS = ",;\t|"
_BLANK = f"{_DELIMITERS} \r\n"
_MOST_TITLE_LINES = 50
_VISIBLE = re.compile(r"\S")
_ARRAY = re.compile(r'\s*(?:\{\s*"tasks"\s*:\s*)?\[\s*')
_COMMA = re.compile(r"\s*,\s*")
_YAML_INPUT = re.compile(r"(?m)^[- ]*(?:\{.*\b)?input:")


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not a JSON value. Write null, or put it in quotes.")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


@dataclass(frozen=True)
class Row:
    place: str
    """The file and the line or the position, to start a message with."""
    value: Any


def read_rows(data: bytes, name: str) -> list[Row]:
    reader = _READERS.get(PurePosixPath(name).suffix.lower())
    if reader is None:
        raise InputError(f"{name}: a task file must end in .jsonl, .json, .csv or .yaml. Rename or convert it.")
    if data.startswith(LFS_POINTER):
        raise InputError(f"{name}: this is a Git LFS pointer, not the tasks. Run `git lfs pull`.")
    if reader is _yaml and len(data) > MAX_YAML_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_YAML_BYTES // MIB} MiB for YAML. Use JSON Lines.")
    try:
        rows = list(islice(reader(decode(data, name), name), MAX_TASKS + 1))
    except RecursionError:
        raise _nested(name) from None
    if len(rows) > MAX_TASKS:
        raise _too_many(name)
    if deep := next((row for row in rows if too_deep(row.value)), None):
        raise _nested(deep.place)
    return rows


def _nested(place: str) -> InputError:
    return InputError(f"{place}: values are nested too deeply, beyond the limit of {MAX_NESTING} levels. Flatten them.")


def _too_many(name: str) -> InputError:
    return InputError(f"{name} has more than the limit of {MAX_TASKS:,} tasks. Keep a sample of them.")


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def _json(text: str, name: str) -> Iterator[Row]:
    """One value per line, or one array, or any sequence of values: the ending of the name is often wrong."""
    lines = list(islice(_item_lines(text), MAX_TASKS + 1))
    if len(lines) > MAX_TASKS:
        raise _too_many(name)
    values = _values(text, name)
    first = list(islice(values, 2))
    listed = _listed(first[0].value, name, lines) if len(first) == 1 else None
    return chain(first, values) if listed is None else listed


def _values(text: str, name: str) -> Iterator[Row]:
    position, line, counted_to = 0, 1, 0
    while start := _VISIBLE.search(text, position):
        line, counted_to = line + text.count("\n", counted_to, start.start()), start.start()
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # A cut line is only noticed on the next one, so a row is blamed where it starts.
            opening = text[start.start() : text.find("\n", start.start())].strip()
            whole_file = not position and (opening == "{" or opening.startswith("["))
            raise InputError(f"{name}:{error.lineno if whole_file else line}: {json_problem(error)}") from None
        except ValueError as error:
            raise InputError(f"{name}:{line}: {error}") from None
        except RecursionError:
            raise _nested(f"{name}:{line}") from None
        yield Row(f"{name}:{line}", value)


def _item_lines(text: str) -> Iterator[int]:
    """Where the items of an array start. None is kept, since all of them at once may not fit in memory."""
    gap, line, counted_to = _ARRAY.match(text), 1, 0
    with suppress(ValueError, RecursionError):
        while gap:
            line, counted_to = line + text.count("\n", counted_to, gap.end()), gap.end()
            yield line
            gap = _COMMA.match(text, _DECODER.raw_decode(text, gap.end())[1])


def _listed(value: Any, name: str, lines: Sequence[int]) -> Iterator[Row] | None:
    """The rows of a list of tasks, bare or under the key `tasks`. None for any other value."""
    if isinstance(value, dict) and "input" not in value:
        value = value.get("tasks")
    if not isinstance(value, list):
        return None
    if len(set(lines)) == len(value):
        return (Row(f"{name}:{line}", item) for line, item in zip(lines, value, strict=False))
    return (Row(f"{name}, task {number}", item) for number, item in enumerate(value, 1))


def _yaml(text: str, name: str) -> Iterable[Row]:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    class AsWritten(SafeConstructor):
        """Keeps dates, and numbers such as 007 or 1.10 that would not survive being numbers, as their text."""

        def number(self, node: Any) -> Any:
            return _number_or_text(node.value)

    for tag in ("int", "float", "timestamp"):
        AsWritten.add_constructor(f"tag:yaml.org,2002:{tag}", AsWritten.number)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = AsWritten
    if len(_YAML_INPUT.findall(text)) > MAX_TASKS:  # Parsing so many would take minutes.
        raise _too_many(name)
    try:
        roots = list(yaml.compose_all(text))
        if excess := yaml_excess(roots):
            raise InputError(f"{name}: {excess}. Write the values out, or use fewer aliases.")
        loaded = {root: yaml.constructor.construct_document(root) for root in roots}
    except (YAMLError, ValueError, KeyError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        raise InputError(f"{place}: this is not valid YAML ({getattr(error, 'problem', error)}). Mend it.") from None
    rows = [Row(f"{name}:{root.start_mark.line + 1}", value) for root, value in loaded.items() if value is not None]
    lines = [item.start_mark.line + 1 for root in roots for item in _yaml_items(root)]
    listed = _listed(rows[0].value, name, lines) if len(rows) == 1 else None
    return rows if listed is None else listed


def _yaml_items(node: Any) -> Sequence[Any]:
    if node.id == "mapping":
        node = next((value for key, value in node.value if key.value == "tasks"), node)
    return list(node.value) if node.id == "sequence" else []


def _number_or_text(text: str) -> Any:
    try:
        number = json.loads(text)
    except ValueError:
        return text
    return number if json.dumps(number) == text else text


def _csv(text: str, name: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    skipped, delimiter = find_header(_lines(text), name)
    lines = islice(_lines(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    line = skipped + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        names = [column_name(cell) for cell in header if cell]
        if repeated := [column for column in names if names.count(column) > 1]:
            raise InputError(f"{name}:{line}: the column {repeated[0]!r} stands twice. Rename or remove one.")
        width = max(index for index, cell in enumerate(header, 1) if cell)
        line = skipped + reader.line_num + 1
        for cells in reader:
            if any(cell.strip() for cell in cells) and [cell.strip() for cell in cells] != header:
                if len(cells) < width or any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(
                        f"{name}:{line}: this row has {len(cells)} cells and the header has {width}. "
                        f"Complete or remove the row, and put quotes around text that holds {delimiter!r}."
                    )
                pairs = zip(header, cells, strict=False)
                yield Row(f"{name}:{line}", {key: _cell(key, cell) for key, cell in pairs if key and cell.strip()})
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}:{line}: this is not valid CSV ({error}). Close or double the quotes.") from None


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def find_header(lines: Iterable[str], name: str) -> tuple[int, str]:
    """How many title lines stand above the header, and the delimiter that it uses."""
    filled = [(index, line) for index, line in enumerate(islice(lines, _MOST_TITLE_LINES)) if line.strip(_BLANK)]
    readings = [(index, *_as_header(line)) for index, line in filled]
    for (index, known, delimiter), (_, below, _) in pairwise([*readings, (0, 0, "")]):
        if known and below <= known:  # A title may hold the word too, but the header below it has more such names.
            return index, delimiter
    raise InputError(f"{name}: no header row has a column named `input`. Add one, as in: id,input,expected")


def _as_header(line: str) -> tuple[int, str]:
    """How many of a task's keys a line names, if `input` is among them, and with which delimiter."""
    for delimiter in _DELIMITERS if "input" in line.lower() else ():
        names = set(map(column_name, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])))
        if "input" in names:
            return len(names.intersection(KEYS)), delimiter
    return 0, ""


def _cell(column: str, cell: str) -> Any:
    """Cells are text. Only a JSON object or array is read as one, so that 007 and 1.10 stay as written."""
    cell = cell.strip()
    if cell[0] in "{[" and column_name(column) in ("input", "expected", "metadata", "turns"):
        try:
            return _DECODER.decode(cell)
        except ValueError:
            return cell
    return cell


_READERS: dict[str, Callable[[str, str], Iterable[Row]]] = {
    ".jsonl": _json,
    ".ndjson": _json,
    ".json": _json,
    ".csv": _csv,
    ".tsv": _csv,
    ".yaml": _yaml,
    ".yml": _yaml,
}

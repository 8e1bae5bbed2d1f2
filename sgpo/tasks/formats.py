"""The four file formats, each read into rows that remember where they stood."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from sgpo.errors import InputError
from sgpo.limits import MAX_NESTING, MAX_TASKS, MAX_YAML_BYTES, MIB, too_deep
from sgpo.text import decode
from sgpo_compiler import LFS_POINTER, yaml_excess

_DELIMITERS = ",;\t|"
_VISIBLE = re.compile(r"\S")
_ARRAY = re.compile(r'\s*(?:\{\s*"tasks"\s*:\s*)?\[\s*')
_COMMA = re.compile(r"\s*,\s*")
_YAML_INPUT = re.compile(r"(?m)^[- ]*(?:\{.*\b)?input:")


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
    values = _values(text, name)
    first = list(islice(values, 2))
    listed = _listed(first[0].value, name) if len(first) == 1 else None
    return chain(first, values) if listed is None else listed


def _values(text: str, name: str) -> Iterator[Row]:
    decoder = json.JSONDecoder(parse_constant=_refuse_constant)
    position, line, counted_to = 0, 1, 0
    if _holds_too_many(text, decoder):
        raise _too_many(name)
    while start := _VISIBLE.search(text, position):
        line, counted_to = line + text.count("\n", counted_to, start.start()), start.start()
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # A cut line is only noticed on the next one, so a row is blamed where it starts.
            opening = text[start.start() : text.find("\n", start.start())].strip()
            whole_file = not position and (opening == "{" or opening.startswith("["))
            raise InputError(
                f"{name}:{error.lineno if whole_file else line}: this is not valid JSON ({error.msg}). "
                "Mend or remove the line; it may be cut short."
            ) from None
        except ValueError as error:
            raise InputError(f"{name}:{line}: {error}") from None
        except RecursionError:
            raise _nested(f"{name}:{line}") from None
        yield Row(f"{name}:{line}", value)


def _holds_too_many(text: str, decoder: json.JSONDecoder) -> bool:
    """Count an array's items without keeping them, since all of them at once may not fit in memory."""
    gap = _ARRAY.match(text) if text.count(",") >= MAX_TASKS else None
    with suppress(ValueError):
        for _ in range(MAX_TASKS):
            gap = gap and _COMMA.match(text, decoder.raw_decode(text, gap.end())[1])
        return gap is not None
    return False


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not a JSON value. Write null, or put it in quotes.")


def _listed(value: Any, name: str) -> Iterator[Row] | None:
    """The rows of a list of tasks, bare or under the key `tasks`. None for any other value."""
    if isinstance(value, dict) and "input" not in value:
        value = value.get("tasks")
    return (Row(f"{name}, task {n}", item) for n, item in enumerate(value, 1)) if isinstance(value, list) else None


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
        loaded = (yaml.constructor.construct_document(root) for root in roots)
        documents = [document for document in loaded if document is not None]
    except (YAMLError, ValueError, KeyError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        raise InputError(f"{place}: this is not valid YAML ({getattr(error, 'problem', error)}). Mend it.") from None
    listed = _listed(documents[0], name) if len(documents) == 1 else None
    return (_listed(documents, name) or []) if listed is None else listed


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
    for index, line in enumerate(islice(lines, 50)):
        for delimiter in _DELIMITERS:
            if "input" in map(column_name, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])):
                return index, delimiter
    raise InputError(f"{name}: no header row has a column named `input`. Add one, as in: id,input,expected")


def _cell(column: str, cell: str) -> Any:
    """Cells are text. Only a JSON object or array is read as one, so that 007 and 1.10 stay as written."""
    cell = cell.strip()
    if cell[0] in "{[" and column_name(column) in ("input", "expected", "metadata", "turns"):
        try:
            return json.loads(cell, parse_constant=_refuse_constant)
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

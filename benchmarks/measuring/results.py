"""A JSON Lines file with one row for each cell of an experiment, so that a stopped benchmark goes on where it was."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measuring.provenance import commit, hardware

Row = dict[str, Any]


@dataclass(frozen=True)
class Results:
    """A cell is named by keywords with plain JSON values, such as `mode="off", seed=3`."""

    path: Path

    def rows(self, **cell: object) -> list[Row]:
        lines = self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []
        return [row for row in map(json.loads, filter(None, lines)) if cell.items() <= row.items()]

    def measure(self, run: Callable[[], Mapping[str, object]], /, **cell: object) -> Row:
        """The cell's row. If the file has none, `run` supplies its figures."""
        if not self.rows(**cell):
            origin = {"commit": commit(), "hardware": hardware()}
            self.add({**cell, **origin, **run()})
        return self.rows(**cell)[0]

    def add(self, row: Mapping[str, object]) -> None:
        line = json.dumps(row, allow_nan=False) + "\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # One appending write, so that processes can share the file.
        with self.path.open("ab", buffering=0) as file:
            file.write(line.encode())

    def by_seed(self, figure: str, **cell: object) -> dict[int, float]:
        rows = self.rows(**cell)
        found = {row["seed"]: row[figure] for row in rows}
        if len(found) < len(rows):
            raise ValueError(f"{self.path} has several rows for one seed of {cell}: name the cell more fully")
        return found

    def origin(self) -> str:
        """A sentence that says which code and machine made the rows."""
        commits, machines = (", ".join(sorted({row[key] for row in self.rows()})) for key in ("commit", "hardware"))
        return f"Measured at commit {commits} on {machines}."

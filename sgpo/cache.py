"""Paid-for results, kept in SQLite under the git directory. Losing it costs money, never a decision."""

from __future__ import annotations

import json
import sqlite3
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Cached:
    value: Any
    payer: str
    """The round or gate that paid for it. If that was interrupted, its repeat counts the cost as its own."""


class Cache:
    """A damaged or unwritable cache behaves as an empty one."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        self._database = _open(folder / "cache.sqlite")

    def get(self, key: str) -> Cached | None:
        with self._lock, suppress(sqlite3.Error, ValueError):
            if row := self._database.execute("SELECT value, payer FROM results WHERE key = ?", (key,)).fetchone():
                return Cached(json.loads(row[0]), row[1])
        return None

    def put(self, key: str, value: object, payer: str = "") -> None:
        with self._lock, suppress(sqlite3.Error):
            self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", (key, json.dumps(value), payer))

    def close(self) -> None:
        with self._lock:
            self._database.close()


def _open(path: Path) -> sqlite3.Connection:
    with suppress(sqlite3.OperationalError, OSError):
        path.parent.mkdir(exist_ok=True)
        try:
            return _connect(str(path))
        except sqlite3.OperationalError:
            raise  # Locked or full, and not damaged: leave the file alone.
        except sqlite3.DatabaseError:
            for part in path.parent.glob(f"{path.name}*"):
                part.unlink()
            return _connect(str(path))
    return _connect(":memory:")


def _connect(name: str) -> sqlite3.Connection:
    database = sqlite3.connect(name, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL, payer TEXT NOT NULL)"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database

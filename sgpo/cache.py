"""Paid-for results, kept in SQLite under the git directory. Losing it costs money, never a decision."""

from __future__ import annotations

import json
import sqlite3
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SELECT = "SELECT value, payer FROM results WHERE key = ?"


@dataclass(frozen=True)
class Cached:
    value: Any
    payer: str
    """The round or gate that paid for it. If that was interrupted, its repeat counts the cost as its own."""


class Cache:
    """A damaged entry is a missing one, and a damaged file is replaced. What cannot be written is held in memory."""

    def __init__(self, folder: Path) -> None:
        self.failure: str | None = None
        """Why some results will not outlast this command."""
        self._lock = threading.Lock()
        self._path = folder / "cache.sqlite"
        self._unsaved: dict[str, tuple[str, str]] = {}
        self._database = self._open()

    def get(self, key: str) -> Cached | None:
        with self._lock, suppress(sqlite3.Error, ValueError, TypeError):
            if row := self._unsaved.get(key) or self._database.execute(_SELECT, (key,)).fetchone():
                text, sealed, seal = str.partition(row[0], "\n")
                # An entry of an earlier release has no seal.
                if not sealed or seal == _seal(key, text, row[1]):
                    return Cached(json.loads(text), row[1])
        return None

    def put(self, key: str, value: object, payer: str = "") -> None:
        text = json.dumps(value)
        row = f"{text}\n{_seal(key, text, payer)}", payer
        with self._lock:
            self._unsaved.pop(key, None)
            try:
                self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", (key, *row))
                if self._database.execute(_SELECT, (key,)).fetchone() != row:  # A damaged index loses rows in silence.
                    self._unsaved[key] = row
            except (sqlite3.Error, UnicodeError) as error:
                self._unsaved[key] = row
                if _is_damage(error):
                    self._database.close()
                    self._database = self._open(afresh=True)
                else:
                    self.failure = str(error)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _open(self, *, afresh: bool = False) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(exist_ok=True)
            for part in self._path.parent.glob(f"{self._path.name}*") if afresh else ():
                part.unlink()
            return _connect(str(self._path))
        except (sqlite3.Error, OSError, UnicodeError) as error:
            if _is_damage(error) and not afresh:
                return self._open(afresh=True)
            self.failure = str(error)
            return _connect(":memory:")


def _seal(key: str, text: str, payer: str) -> str:
    """SQLite does not notice a flipped digit, which could be one of a score."""
    return str(zlib.crc32(f"{key} {payer} {text}".encode()))


def _is_damage(error: Exception) -> bool:
    """Not so a file that is locked, full or read-only, which must be left alone."""
    codes = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    return isinstance(error, UnicodeError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in codes


def _connect(name: str) -> sqlite3.Connection:
    database = sqlite3.connect(name, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL, payer TEXT NOT NULL)"
        )
    except (sqlite3.Error, UnicodeError):
        database.close()
        raise
    return database

"""The cache of paid-for results, in SQLite under the git directory.

Losing it costs money, never a decision.
"""

from __future__ import annotations

import json
import math
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SELECT = "SELECT value, payer FROM results WHERE key = ?"
_TABLES = """
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL, payer TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS unfinished (step TEXT PRIMARY KEY, time REAL NOT NULL);
CREATE TABLE IF NOT EXISTS uses AS SELECT key, 0.0 AS time, '' AS step FROM results WHERE payer != '';
CREATE UNIQUE INDEX IF NOT EXISTS uses_by_key ON uses (key);
"""
_EVICTABLE = "SELECT key FROM uses WHERE step NOT IN (SELECT step FROM unfinished WHERE time > ?) ORDER BY time"
_COMPRESSED_FROM = 4096
_RESUMABLE_SECONDS = 30 * 24 * 3600
_SLACK = 0.1
"""The share of the bound that an eviction frees beyond what it must, so that few writes need one."""
_UNMEASURED = 0.001
"""The share of the bound that may be written before the file's size is read again."""


@dataclass(frozen=True)
class Cached:
    value: Any
    payer: str
    """The round or gate that paid for it. If that was interrupted, its repeat counts the cost as its own."""


class Cache:
    """Stores JSON values by key.

    A damaged entry counts as missing, and a damaged file is replaced. What cannot be written is
    held in memory.

    Beyond `most_bytes`, the entries that were used longest ago are evicted. Two kinds never are: those that nobody paid
    for, which are small and cannot be bought again, and those used by a step that still runs or may be resumed.
    """

    def __init__(self, folder: Path, most_bytes: float = math.inf) -> None:
        self.failure: str | None = None
        """Why some results will not outlast this command."""
        self.step: Callable[[], str] = lambda: ""
        """Names the round or gate that is running. One has finished when another begins."""
        self._lock = threading.Lock()
        self._path = folder / "cache.sqlite"
        self._most_bytes = self._evict_at = most_bytes
        self._unsaved: dict[str, tuple[str | bytes, str]] = {}
        self._read: dict[str, tuple[float, str]] = {}
        self._running = ""
        self._unmeasured = math.inf
        """About how many bytes were written since the file's size was last read."""
        self._database = self._open()

    def get(self, key: str) -> Cached | None:
        with self._lock, suppress(sqlite3.Error, zlib.error, ValueError, TypeError):
            if row := self._unsaved.get(key) or self._database.execute(_SELECT, (key,)).fetchone():
                stored = zlib.decompress(row[0]).decode() if isinstance(row[0], bytes) else row[0]
                text, sealed, seal = str.partition(stored, "\n")
                # An entry of an earlier release has no seal.
                if not sealed or seal == _checksum(key, text, row[1]):
                    if step := self.step():
                        self._read[key] = time.time(), step
                    return Cached(json.loads(text), row[1])
        return None

    def put(self, key: str, value: object, payer: str = "") -> None:
        text = json.dumps(value)
        text = f"{text}\n{_checksum(key, text, payer)}"
        row = text if len(text) < _COMPRESSED_FROM else zlib.compress(text.encode(), 3), payer
        with self._lock:
            self._unsaved.pop(key, None)
            try:
                with self._database as database:
                    database.execute("BEGIN IMMEDIATE")
                    database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", (key, *row))
                    if database.execute(_SELECT, (key,)).fetchone() != row:  # A damaged index loses rows in silence.
                        self._unsaved[key] = row
                    if payer:
                        database.execute("INSERT OR REPLACE INTO uses VALUES (?, ?, ?)", (key, time.time(), payer))
                    self._unmeasured += len(key) + len(row[0])
                    self._evict_if_full(self.step())
            except (sqlite3.Error, UnicodeError) as error:
                self._unsaved[key] = row
                if _is_corruption(error):
                    self._database.close()
                    self._database, self._running = self._open(afresh=True), ""
                else:
                    self.failure = str(error)

    def finish(self) -> None:
        """Record that the command has ended and will not be resumed, so that its last step may be evicted too."""
        with self._lock, suppress(sqlite3.Error, UnicodeError):
            with self._database as database:
                database.execute("BEGIN IMMEDIATE")
                self._evict_if_full("")
            if self._pragma("freelist_count") * self._pragma("page_size") > self._most_bytes * _SLACK:
                database.executescript(
                    "PRAGMA auto_vacuum = FULL; VACUUM"
                )  # An earlier release's file does not shrink.

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _evict_if_full(self, step: str) -> None:
        """Record what `step` has used, and evict the least recently used entries if the file is too large."""
        database, now = self._database, time.time()
        read, self._read = [(*use, key) for key, use in self._read.items()], {}
        if read:
            database.executemany("UPDATE uses SET time = ?, step = ? WHERE key = ?", read)
        if step != self._running:
            database.execute("DELETE FROM unfinished WHERE step = ?", (self._running,))
            if step:
                database.execute("INSERT OR REPLACE INTO unfinished VALUES (?, ?)", (step, now))
            self._running, self._evict_at, self._unmeasured = step, self._most_bytes, math.inf
        if step and self._unmeasured < self._most_bytes * _UNMEASURED:
            return
        self._unmeasured = 0
        if self._bytes() <= self._evict_at:
            return
        for key in database.execute(_EVICTABLE, (now - _RESUMABLE_SECONDS,)).fetchall():
            if self._bytes() <= self._most_bytes * (1 - _SLACK):
                break
            database.execute("DELETE FROM results WHERE key = ?", key)
            database.execute("DELETE FROM uses WHERE key = ?", key)
        self._evict_at = max(self._most_bytes, self._bytes() + self._most_bytes * _SLACK)

    def _bytes(self) -> int:
        return (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")

    def _pragma(self, name: str) -> int:
        return int(self._database.execute(f"PRAGMA {name}").fetchone()[0])

    def _open(self, *, afresh: bool = False) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(exist_ok=True)
            for part in self._path.parent.glob(f"{self._path.name}*") if afresh else ():
                part.unlink()
            return _connect(str(self._path))
        except (sqlite3.Error, OSError, UnicodeError) as error:
            if _is_corruption(error) and not afresh:
                return self._open(afresh=True)
            self.failure = str(error)
            return _connect(":memory:")


def _checksum(key: str, text: str, payer: str) -> str:
    """An entry's checksum. SQLite does not notice a flipped digit, which could be one of a score."""
    return str(zlib.crc32(f"{key} {payer} {text}".encode()))


def _is_corruption(error: Exception) -> bool:
    """Whether the error means that the file is corrupt, and not merely locked, full or read-only."""
    codes = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    return isinstance(error, UnicodeError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in codes


def _connect(name: str) -> sqlite3.Connection:
    database = sqlite3.connect(name, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        if not database.execute("PRAGMA page_count").fetchone()[0]:
            database.execute("PRAGMA auto_vacuum = FULL")
        database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_TABLES}")
    except (sqlite3.Error, UnicodeError):
        database.close()
        raise
    return database

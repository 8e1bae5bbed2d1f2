"""Which code and which machine made a figure."""

from __future__ import annotations

import functools
import os
import platform
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


@functools.cache
def commit() -> str:
    """HEAD when first asked, with `-dirty` if tracked code differs from it."""
    head = _git("rev-parse", "--short", "HEAD")
    changed = _git("status", "--porcelain", "--untracked-files=no", "--", "*.py", "*.j2", "*.toml")
    return f"{head}-dirty" if changed else head or "unknown"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"(?m)^model name\s*: (.+)$", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{cores} cores of {named[1] if named else platform.machine()}"


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=False).stdout.strip()

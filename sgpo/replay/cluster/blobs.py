"""Files as they travel to a cluster: named by the hash of their kind and content."""

from __future__ import annotations

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Blob:
    kind: Literal["file", "program", "link", "folder"]
    content: bytes = b""

    @classmethod
    def read(cls, path: Path) -> Blob:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return cls("link", os.readlink(os.fsencode(path)))  # noqa: PTH115 (a Path would tidy the target)
        if stat.S_ISDIR(mode):
            return cls("folder")
        return cls("program" if mode & stat.S_IXUSR else "file", path.read_bytes())

    @property
    def name(self) -> str:
        return f"{self.kind}-{hashlib.sha256(self.content).hexdigest()}"

    def write(self, path: Path) -> None:
        if self.kind == "link":
            path.symlink_to(os.fsdecode(self.content))
        elif self.kind == "folder":
            path.mkdir()
        else:
            path.write_bytes(self.content)
            path.chmod(0o755 if self.kind == "program" else 0o644)

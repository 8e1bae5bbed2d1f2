"""Which files a table's globs match, and which of several with one name takes effect."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass

from ...project import Project
from ...settings import Prompts

JINJA_EXTENSIONS = (".j2", ".jinja", ".jinja2")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class GlobMatch:
    path: str
    stem: str
    shadows: tuple[str, ...]
    """The files that it overrides."""


def matches(project: Project, table: Prompts, glob: str) -> list[GlobMatch]:
    """The files that a glob matches and that no other overrides, symlinks included."""
    variants: defaultdict[str, list[tuple[tuple[int, int], str]]] = defaultdict(list)
    for layer, folder in enumerate(table.folders):
        start, wanted = _anchored(folder, glob)
        pattern = _pattern(wanted)
        for path in (path for path in project.files.entries if path.startswith(start)):
            relative = path[len(start) :]
            extension = max(filter(relative.endswith, table.extensions), key=len, default="")
            name = relative.removesuffix(extension)
            if table.extensions and not extension:
                continue
            # A file of a layer that lies inside this one is that layer's.
            inner = any(len(other) > len(folder) and path.startswith(other + "/") for other in table.folders)
            if not inner and any(map(pattern.fullmatch, (name, *(name + other for other in table.extensions)))):
                variant = table.extensions.index(extension) if extension else 0
                variants[name].append(((layer, variant) if table.precedence == "folder" else (variant, layer), path))
    ranked = {name: [path for _, path in sorted(found)] for name, found in sorted(variants.items())}
    return [
        GlobMatch(paths[0], posixpath.basename(name) if table.extensions else stem_of(name), tuple(paths[1:]))
        for name, paths in ranked.items()
        if not project.settings.is_vendored(paths[0])
    ]


def _anchored(folder: str, glob: str) -> tuple[str, str]:
    """The prefix of every match, and the glob from there on. A folder's own name holds no wildcards."""
    glob = posixpath.normpath(glob)
    while glob.startswith("../") and folder not in ("", "."):
        folder, glob = posixpath.dirname(folder), glob[3:]
    return "" if folder in ("", ".") else folder.rstrip("/") + "/", glob


def _pattern(glob: str) -> re.Pattern[str]:
    def translated(part: re.Match[str]) -> str:
        if part[1]:
            return "[" + re.sub(r"^!", "^", re.sub(r"[\\\[^]", r"\\\g<0>", part[1])) + "]"
        if part[2]:
            return f"(?:{'|'.join(_pattern(choice).pattern for choice in part[2].split(','))})"
        return _WILDCARDS.get(part[0]) or re.escape(part[0])

    try:
        return re.compile(re.sub(r"\*\*/?|\[([^\]/]+)\]|\{([^{}]*,[^{}]*)\}|.", translated, glob))
    except re.error:
        return re.compile(re.escape(glob))


def stem_of(path: str) -> str:
    """A file's name without its extensions: `triage` for `triage.txt` and for `triage.md.j2`."""
    stem, extension = posixpath.splitext(posixpath.basename(path))
    inner, second = posixpath.splitext(stem)
    return inner if extension in JINJA_EXTENSIONS and second in (".md", ".txt", ".xml", ".html") else stem

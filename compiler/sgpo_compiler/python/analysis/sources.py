"""The Python files of a snapshot: which are worth parsing, and which file an import names."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice

from ...project import PerFile, Project
from ...scans import Scan
from .module import error_in, parse
from .ref import Ref

_FEW = 300
_IMPORT = re.compile(r"import\b(?:[ \t]*\([^)]*\)|(?:.*\\\r?\n)*.*)")


def _import_words(text: str) -> frozenset[str]:
    statements = (text[text.rfind("\n", 0, match.start()) + 1 : match.end()] for match in _IMPORT.finditer(text))
    return frozenset(re.findall(r"\w+", " ".join(statements)))


_words = Scan(_import_words, ".py")
_parsed = PerFile(parse, 1500)
_errors = PerFile(error_in, 100_000)


def stem(path: str) -> str:
    """The last part of the name under which a file is imported."""
    return posixpath.basename(module_path(path))


def module_path(path: str) -> str:
    return posixpath.dirname(path) if posixpath.basename(path) == "__init__.py" else path.removesuffix(".py")


def folders_above(path: str) -> Iterator[str]:
    """The folders from the file's own up to the root, which is ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path


class Sources:
    """Finds and parses a snapshot's Python files on demand."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._modules: dict[str, Ref | None] = {}
        self._vetted: set[str] = set()
        self._found: dict[tuple[str, str, int], str | None] = {}
        self._loads: dict[str, frozenset[str]] = {}

    def module(self, path: str) -> Ref | None:
        """The file's syntax tree. A file that does not parse is reported."""
        if path not in self._modules:
            parsed = _parsed(self.project, path) if self.project.has(path) else None
            if isinstance(parsed, str):
                self.project.skip(path, f"It does not parse: {parsed}")
            self._modules[path] = None if parsed is None or isinstance(parsed, str) else Ref(path, parsed, parsed.tree)
        return self._modules[path]

    def report_unparsed(self, package: str) -> None:
        """Report the files that may hide an agent: they import `package`, or `harness.paths` names their folder."""
        project = self.project
        importers = self.importing([package.partition(".")[0]], holding=[package]) if package else []
        for path in (*importers, *self._named):
            if path not in self._vetted and project.settings.searches(path) and (error := _errors(project, path)):
                project.skip(path, f"It does not parse: {error}")
            self._vetted.add(path)

    @cached_property
    def _named(self) -> list[str]:
        """The files under `harness.paths`, unless they are too many to be the harness alone, and to parse."""
        settings = self.project.settings
        named = list(islice(filter(settings.searches, self._index), _FEW + 1)) if settings.paths else []
        return named if len(named) <= _FEW else []

    def error(self, path: str) -> str | None:
        parsed = _parsed(self.project, path)
        return parsed if isinstance(parsed, str) else None

    def importing(self, words: Iterable[str], *, holding: Iterable[str] = ("",), matching: str = "") -> list[str]:
        """Files with one of `words` in an import statement, and one of `holding` and the pattern anywhere."""
        wanted, needles = self._imported.intersection(words), tuple(holding)
        if not wanted:
            return []
        paths = (path for path, imported in self._index.items() if not wanted.isdisjoint(imported))
        texts = ((path, self.project.text(path)) for path in paths)
        return [path for path, text in texts if any(needle in text for needle in needles) and re.search(matching, text)]

    @cached_property
    def _index(self) -> Mapping[str, frozenset[str]]:
        return _words(self.project)

    @cached_property
    def _imported(self) -> frozenset[str]:
        return frozenset().union(*self._index.values())

    @cached_property
    def _folders(self) -> set[str]:
        found: set[str] = set()
        level = set(self._index)
        while level := {path.rpartition("/")[0] for path in level} - found:
            found |= level
        return found

    def is_package(self, folder: str) -> bool:
        return self.project.has(posixpath.join(folder, "__init__.py"))

    def file_of(self, location: str) -> str | None:
        """The file that holds a module. A namespace package has none."""
        return next(filter(self.project.has, (posixpath.join(location, "__init__.py"), f"{location}.py")), None)

    def exists(self, location: str) -> bool:
        return self.file_of(location) is not None or location in self._folders

    def locate(self, importer: str, dotted: str, level: int = 0) -> str | None:
        """Where the module is that `importer` names: its path without ".py", or its folder."""
        key = (importer, dotted, level)
        if key not in self._found:
            self._found[key] = next(filter(self.exists, self._places(importer, dotted.split("."), level)), None)
        return self._found[key]

    def _places(self, importer: str, parts: list[str], level: int) -> Iterator[str]:
        above = list(folders_above(importer))
        if level:
            yield from (posixpath.join(folder, *parts).rstrip("/") for folder in above[level - 1 : level])
            return
        # A package is on the path only for a script that is run from inside it.
        roots = [*(folder for folder in above if not self.is_package(folder)), above[0], ""]
        yield from (posixpath.join(root, layout, *parts) for root in roots for layout in ("", "src"))
        if self.project.has(importer) and "sys.path" in self.project.text(importer):
            yield from (posixpath.join(folder, *parts) for folder in above)
        if self.is_package(""):
            # The snapshot is the inside of a package, whose own name it does not show.
            yield from ("/".join(parts[skip:]) for skip in range(1, len(parts)))

    def imported_from(self, alias: Ref) -> str | None:
        """The location of the module that an import statement names."""
        statement = alias.parent.node
        if isinstance(statement, ast.ImportFrom):
            found = self.locate(alias.path, statement.module or "", statement.level)
            return self._assigning(alias, statement.module or "") if found is None and not statement.level else found
        return self.locate(alias.path, alias.node.name) if isinstance(alias.node, ast.alias) else None

    def _assigning(self, alias: Ref, dotted: str) -> str | None:
        """Locate a module without its first package, if it assigns the imported variable.

        The snapshot may be the inside of a package that has no `__init__.py`.
        """
        location = "/".join(dotted.split(".")[1:])
        file = self.file_of(location) if location else None
        root = self.module(file) if file and file != alias.path else None
        bindings = root.module.members(root.node, getattr(alias.node, "name", "")) if root else []
        return location if any(isinstance(binding, ast.Name) for binding in bindings) else None

    def loaded_by(self, path: str) -> frozenset[str]:
        """Every file of the snapshot that importing `path` can run, itself included."""
        if path not in self._loads:
            order = [path]
            for current in order:
                order += [other for other in dict.fromkeys(self._direct_imports(current)) if other not in order]
            self._loads[path] = frozenset(order)
        return self._loads[path]

    def _direct_imports(self, path: str) -> Iterator[str]:
        root = self.module(path)
        for alias in root.module.aliases if root else ():
            location = self.imported_from(root.at(alias)) if root else None
            if location is None or (root and root.module.scope(alias) is not root.node):
                continue
            if root and self._means_installed(root.at(alias), location):
                continue
            # The importer's own packages have started to load already.
            packages = set(folders_above(location)) - set(folders_above(path))
            member = self.file_of(posixpath.join(location, alias.name))
            own = None if member and location in folders_above(path) else self.file_of(location)
            yield from filter(None, (own, member, *map(self.file_of, packages)))

    def _means_installed(self, alias: Ref, location: str) -> bool:
        """Whether an import only seems to name a file here: an `agents.py` that itself imports from `agents`."""
        file, package = self.file_of(location), _absolute(alias)
        root = self.module(file) if package and file and file == f"{location}.py" else None
        if root is None or "." in package:
            return False
        return any(_absolute(root.at(other)) == package for other in root.module.aliases)


def _absolute(alias: Ref) -> str:
    """The module that an import names, unless it is relative."""
    statement = alias.parent.node
    if isinstance(statement, ast.ImportFrom):
        return "" if statement.level else statement.module or ""
    return getattr(alias.node, "name", "")

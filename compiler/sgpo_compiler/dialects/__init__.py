"""The registry of dialects: the built-in ones, then those that other packages install."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import iter_modules

from ..declaration import Declaration
from ..dialect import Dialect
from ..literals import Literals
from ..objects import ObjectDeclaration
from ..project import Project

__all__ = ["BUILT_IN", "ENTRY_POINT_GROUP", "Dialect", "installed", "load_plug_ins", "read_all", "read_objects"]

ENTRY_POINT_GROUP = "sgpo.dialects"
BUILT_IN: tuple[Dialect, ...] = tuple(
    module.DIALECT
    for module in (import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__))
    if hasattr(module, "DIALECT")
)
"""A module or package in this folder registers itself by defining `DIALECT`."""


def installed(project: Project) -> dict[str, Dialect]:
    """Every dialect by name. A plug-in that does not load is reported to the project and left out."""
    dialects = {dialect.name: dialect for dialect in BUILT_IN}
    for name, loaded in load_plug_ins().items():
        if isinstance(loaded, str):
            _report(project, name, loaded)
        elif loaded.name in dialects:
            _report(project, name, f"there already is a dialect named {loaded.name}")
        else:
            dialects[loaded.name] = loaded
    return dialects


def read_all(project: Project, dialects: Collection[Dialect]) -> list[Declaration]:
    """The agents of every dialect, with overlaps settled."""
    project.shared(Literals).readers = [dialect.literals for dialect in dialects]
    found: list[Declaration] = []
    for dialect in dialects:
        with _guarded(project, dialect):
            found += list(dialect.read(project))
    for dialect in dialects:
        with _guarded(project, dialect):
            found = dialect.reconcile(project, found)
    return found


def read_objects(project: Project, dialects: Collection[Dialect]) -> list[ObjectDeclaration]:
    """The objects of every dialect, locked ones first.

    Where two dialects report one object, the caller keeps the first.
    """
    found: list[ObjectDeclaration] = []
    for dialect in dialects:
        with _guarded(project, dialect):
            found += list(dialect.objects(project))
    return sorted(found, key=lambda declared: declared.reason is None)


@contextmanager
def _guarded(project: Project, dialect: Dialect) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if dialect in BUILT_IN:
            raise
        _report(project, dialect.name, repr(error))


def _report(project: Project, name: str, cause: str) -> None:
    project.skip(f"{ENTRY_POINT_GROUP}:{name}", f"This plug-in failed: {cause}. Upgrade or uninstall its package.")


@cache
def load_plug_ins() -> dict[str, Dialect | str]:
    """Load the dialects that other packages install, once. A string says why one did not load."""
    found: dict[str, Dialect | str] = {}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = point.load()
            dialect = loaded() if isinstance(loaded, type) else loaded
            found[point.name] = dialect if isinstance(dialect, Dialect) and dialect.name else "it is not a Dialect"
        except Exception as error:
            found[point.name] = repr(error)
    return found

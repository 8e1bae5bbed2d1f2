"""A task, and a file's worth of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from sgpo.digests import digest
from sgpo.errors import InputError

if TYPE_CHECKING:
    from sgpo.project.tasks.folders import Folder
    from sgpo.project.tasks.harbor import HarborTask

Split = Literal["optimization", "validation", "test"]
SPLITS: tuple[Split, ...] = ("optimization", "validation", "test")
KEYS = ("id", "input", "expected", "split", "family", "group", "metadata", "must_pass")
_ALIASES: dict[str, Split] = {
    **{split: split for split in SPLITS},
    **dict.fromkeys(("train", "training", "optimisation", "opt"), "optimization"),
    **dict.fromkeys(("val", "valid", "dev"), "validation"),
    "testing": "test",
}


def is_split(name: str) -> bool:
    return name.strip().lower() in _ALIASES


def split_named(name: str) -> Split:
    if split := _ALIASES.get(name.strip().lower()):
        return split
    raise InputError(f"{name!r} is not a split. Use optimization, validation or test.")


@dataclass(frozen=True, eq=False)
class TaskWorkspace:
    """What a rollout starts from: a folder's files, a commit's tree, or with neither the snapshot that is replayed."""

    digest: str
    verify: str | None
    files: Folder | None = None
    place: str | None = None
    """The folder that the files were read from."""
    tree: str | None = None
    patterns: tuple[str, ...] | None = None
    """The files that verify it, where the task names them."""
    later: str | None = None
    """The tree whose tests verify it, in place of its own."""
    harbor: HarborTask | None = None


@dataclass(frozen=True, eq=False)
class Task:
    id: str
    input: Any
    split: Split
    group: str
    """Tasks of one group share a split, and the gate counts them as one."""
    expected: Any = None
    family: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    must_pass: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the user's own. They may hold answers, so only the scorer gets them."""
    workspace: TaskWorkspace | None = None

    def for_harness(self, seed: int) -> dict[str, Any]:
        return {"id": self.id, "input": self.input, "metadata": dict(self.metadata), "seed": seed}

    def for_scorer(self) -> dict[str, Any]:
        return {**self.extra, **{name: getattr(self, name) for name in KEYS}}

    @cached_property
    def digest(self) -> str:
        return digest(self.for_scorer(), *self.surroundings)

    @property
    def surroundings(self) -> tuple[str, ...]:
        """What a rollout depends on beside what the harness is told."""
        return (self.workspace.digest,) if self.workspace else ()


@dataclass(frozen=True)
class TaskRow:
    """A task, and what its row says."""

    task: Task
    place: str
    written: Split | None
    """The split that its own row gives. A twin in an earlier split overrules it."""
    question: str
    """The same for twins."""


@dataclass(frozen=True)
class TaskSet:
    file: str
    tasks: tuple[Task, ...]
    notes: tuple[str, ...] = ()
    """How the file was read, where that is not plain from it."""
    warnings: tuple[str, ...] = ()
    """What the file says and sgpo does not follow."""
    scoring: Mapping[str, Any] = field(default_factory=dict)
    """The options of [score] that the file's own assertions call for."""
    ungraded: tuple[str, ...] = ()
    """The kinds of its assertions that no scorer of sgpo's can grade."""
    held_out: bool = True
    """False if the splits share inputs, because one would be empty otherwise."""

    def split(self, name: Split) -> tuple[Task, ...]:
        return tuple(task for task in self.tasks if task.split == name)

    def digest(self, name: Split) -> str:
        """Names a split's contents, whatever their order in the file."""
        return digest(sorted(task.digest for task in self.split(name)))

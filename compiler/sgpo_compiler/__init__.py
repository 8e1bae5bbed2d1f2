"""The compiler: files in, files out. It reads a harness, writes typed edits and checks any edit."""

from .checker.leak import copied_tasks
from .checker.protection import protected_changes
from .checker.size import Size, edit_size
from .checker.verdict import CheckResult, check_edit
from .compilation import compile_edit, coordinates_of, feasible
from .coordinates import COORDINATES, Coordinate
from .dialects import Dialect
from .errors import EditRefused, RequestError, Violation, suggest
from .files import LFS_POINTER, MAX_SOURCE_BYTES, OVERSIZED, FileEntry, Files, Patch
from .formats.yaml_bounds import yaml_excess
from .names import normalize_name
from .operations import OPERATIONS, Operation, categories
from .prose import examples_in, holds_passage, passages, placeholders, without_examples
from .reading.discovery import discover
from .reading.graph import Agent, Fault, Graph, HarnessObject, Skipped
from .removals import Passage, removed_passages, restorable, restore, reworded
from .request import Request, coordinated, parse_request
from .settings import OBJECT_PREFIXES, Constructor, Hook, Prompts, Scorer, Settings

__all__ = [
    "COORDINATES",
    "LFS_POINTER",
    "MAX_SOURCE_BYTES",
    "OBJECT_PREFIXES",
    "OPERATIONS",
    "OVERSIZED",
    "Agent",
    "CheckResult",
    "Constructor",
    "Coordinate",
    "Dialect",
    "EditRefused",
    "Fault",
    "FileEntry",
    "Files",
    "Graph",
    "HarnessObject",
    "Hook",
    "Operation",
    "Passage",
    "Patch",
    "Prompts",
    "Request",
    "RequestError",
    "Scorer",
    "Settings",
    "Size",
    "Skipped",
    "Violation",
    "categories",
    "check_edit",
    "compile_edit",
    "coordinated",
    "coordinates_of",
    "copied_tasks",
    "discover",
    "edit_size",
    "examples_in",
    "feasible",
    "holds_passage",
    "normalize_name",
    "parse_request",
    "passages",
    "placeholders",
    "protected_changes",
    "removed_passages",
    "restorable",
    "restore",
    "reworded",
    "suggest",
    "without_examples",
    "yaml_excess",
]

"""The compiler: files in, files out. It reads a harness, writes typed edits and checks any edit."""

from .checker.protection import protected_changes
from .checker.size import Size, edit_size
from .checker.verdict import CheckResult, check_edit
from .compilation import compile_edit, feasible
from .coordinates import COORDINATES, Coordinate
from .dialects import Dialect
from .discovery import discover
from .errors import EditRefused, RequestError, Violation, suggest
from .files import Entry, Files, Patch
from .graph import Agent, Fault, Graph, HarnessObject, Skipped
from .names import normalize_name
from .operations import CATEGORIES, OPERATIONS, Operation
from .prose import passages, placeholders, without_examples
from .request import Request, parse_request
from .settings import Constructor, Prompts, Settings

__all__ = [
    "CATEGORIES",
    "COORDINATES",
    "OPERATIONS",
    "Agent",
    "CheckResult",
    "Constructor",
    "Coordinate",
    "Dialect",
    "EditRefused",
    "Entry",
    "Fault",
    "Files",
    "Graph",
    "HarnessObject",
    "Operation",
    "Patch",
    "Prompts",
    "Request",
    "RequestError",
    "Settings",
    "Size",
    "Skipped",
    "Violation",
    "check_edit",
    "compile_edit",
    "discover",
    "edit_size",
    "feasible",
    "normalize_name",
    "parse_request",
    "passages",
    "placeholders",
    "protected_changes",
    "suggest",
    "without_examples",
]

"""The static commands, which run none of the user's code: inspect, edit and check."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sgpo.disclosure import Disclosure
from sgpo.errors import InputError
from sgpo.ledger.journal import workspace_journal
from sgpo.ledger.messages import request_message
from sgpo.ledger.records import Frozen
from sgpo.project.config import ConfigFile, find_config
from sgpo.project.exposure import fixture_folders
from sgpo.project.project import Directory, Workspace, read_file, withholding_reason
from sgpo.project.secrets import Secrets
from sgpo.project.snapshots import compiler_settings, folder_files, require_named_objects, snapshot_files
from sgpo.project.tasks import Task, read_task_set, read_tasks
from sgpo.project.tasks.folders import FolderReader
from sgpo.project.tasks.workspaces import folder_document, with_workspaces
from sgpo.text import decode, json_problem, strings_in
from sgpo_archive import Repository, RepositoryError, Snapshot, commit_tree, write_tree
from sgpo_compiler import (
    OBJECT_PREFIXES,
    OPERATIONS,
    Agent,
    CheckResult,
    EditRefused,
    Fault,
    HarnessObject,
    Request,
    RequestError,
    Settings,
    Skipped,
    Violation,
    check_edit,
    compile_edit,
    discover,
    parse_request,
)

RequestLike = Request | Mapping[str, Any]


class Inspection(Frozen):
    agents: tuple[Agent, ...]
    edges: tuple[tuple[str, str], ...]
    entries: tuple[str, ...]
    faults: tuple[Fault, ...]
    skipped: tuple[Skipped, ...]
    objects: tuple[HarnessObject, ...] = ()
    left_out: tuple[str, ...] = ()


class EditResult(Frozen):
    ok: bool
    commit: str | None = None
    violations: tuple[Violation, ...] = ()
    changed: tuple[str, ...] = ()
    diff: str = ""


def inspect(path: Directory = ".") -> Inspection:
    """The harness graph of a folder, or of one file, as it is on disk."""
    place = Path(path).resolve()
    if not place.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    folder = place if place.is_dir() else place.parent
    files = folder_files(folder)
    source = find_config(lambda name: read_file(folder / name))
    settings = replace(compiler_settings(source, files.entries), former_guesses=_edited_prompts(folder))
    settings = replace(settings, fixtures=_fixtures(source, folder))
    alone = replace(settings, paths=(place.name,), prompts=(), hooks=())
    graph = discover(files, settings if place.is_dir() else alone)
    require_named_objects(source if place.is_dir() else None, graph)
    return Inspection(
        agents=graph.agents,
        edges=graph.edges,
        entries=graph.entries,
        faults=graph.faults,
        skipped=graph.skipped,
        objects=graph.objects,
        left_out=graph.left_out,
    )


def _fixtures(source: ConfigFile | None, root: Path) -> tuple[str, ...]:
    """The folders that the tasks on disk work in. A task file that cannot be read is for other commands to report."""
    if (
        source is None
        or source.config.tasks.file is None
        or not (source.config.replay.cli or source.config.score.kind == "verify")
    ):
        return ()
    name, folders = source.resolve(source.config.tasks.file), FolderReader(root)
    try:
        rows = read_file(root / name) or folder_document(source, folders)
        tasks = rows and with_workspaces(
            read_task_set(rows, name, source.config.tasks), source, Repository.discover(root), folders
        )
    except (InputError, RepositoryError):
        return ()
    return fixture_folders(tasks) if tasks else ()


def _edited_prompts(folder: Path) -> frozenset[str]:
    """Their keys as seen from the folder, which may be in no repository."""
    try:
        workspace = Workspace.at(folder)
        keys = workspace_journal(workspace).edited_prompts
    except (InputError, RepositoryError):
        return frozenset()
    above = "" if workspace.folder == "." else f"{workspace.folder}/"
    return frozenset(key.removeprefix(above) for key in keys if key.startswith(above))


def edit(request: RequestLike, directory: Directory = ".", *, base: str = "HEAD") -> EditResult:
    """Compile and check one edit into a commit on top of `base`. No branch moves."""
    workspace, typed = Workspace.at(directory), _parsed(request)
    repository = workspace.repository
    parent = repository.snapshot(base)
    settings, disclosure = _rules(workspace, parent)
    try:
        patch = compile_edit(snapshot_files(repository, parent.tree), typed, settings)
    except EditRefused as refused:
        return EditResult(ok=False, violations=refused.violations)
    except RequestError as error:
        raise InputError(str(error)) from None
    tree = write_tree(repository, parent.tree, patch)
    result = check_trees(repository, parent.tree, tree, typed, settings, disclosure)
    if not result.ok:
        return EditResult(ok=False, violations=result.violations, changed=result.changed)
    commit = commit_tree(repository, tree, [parent.commit], request_message(typed)).commit
    diff = repository.diff(parent.tree, tree).decode(errors="replace")
    return EditResult(ok=True, commit=commit, changed=result.changed, diff=diff)


def check(base: str, head: str, request: RequestLike, directory: Directory = ".") -> CheckResult:
    """Whether `head` is `base` plus the requested edit, within the caps, and nothing else."""
    workspace, typed = Workspace.at(directory), _parsed(request)
    old, new = workspace.repository.snapshot(base), workspace.repository.snapshot(head)
    return check_trees(workspace.repository, old.tree, new.tree, typed, *_rules(workspace, old))


def check_trees(
    repository: Repository, old: str, new: str, request: Request, settings: Settings, disclosure: Disclosure
) -> CheckResult:
    quotes = any(OPERATIONS[step.operation].quotes_tasks for step in request.steps)
    quotable = [[task.input, task.expected] for task in disclosure.tasks if task.split == "optimization" and quotes]
    result = check_edit(
        snapshot_files(repository, old),
        snapshot_files(repository, new),
        request,
        settings,
        diff=repository.diff(old, new),
        task_texts=_texts(disclosure.tasks),
        allowed_texts=[text for values in quotable for text in strings_in(_with_hidden(values, disclosure.secrets))],
    )
    # Other violations could quote what is disclosed.
    disclosed = disclosure.violations(repository, old, new)
    return replace(result, ok=False, violations=tuple(disclosed)) if disclosed else result


def _with_hidden(values: object, secrets: Secrets) -> object:
    """An example shows a task that holds a credential with `[secret]` in its place."""
    found = secrets.found_in(values)
    return [values, secrets.with_values(found).hide_in(values)] if found else values


def read_request(path: Path) -> Request:
    data = read_file(path)
    if data is None:
        raise InputError(f"{path} is not a file. Name a JSON file that holds the request.")
    return request_from(data, str(path))


def request_from(data: bytes, name: str) -> Request:
    try:
        return parse_request(json.loads(decode(data, name), strict=False))
    except json.JSONDecodeError as error:
        raise InputError(f"{name}:{error.lineno}: {json_problem(error)}") from None
    except RecursionError:
        raise InputError(f"{name}: values are nested too deeply to read. Flatten them.") from None
    except (RequestError, ValueError) as error:
        raise InputError(f"{name}: {error}") from None


def _parsed(request: RequestLike) -> Request:
    try:
        return parse_request(request)
    except RequestError as error:
        raise InputError(str(error)) from None


def _rules(workspace: Workspace, base: Snapshot) -> tuple[Settings, Disclosure]:
    """The base's own protection, caps and tasks, as far as it has any."""
    read = workspace.reader(base)
    source = workspace.config(read)
    settings = compiler_settings(source, workspace.repository.entries(base.tree))
    settings = replace(settings, former_guesses=_edited_prompts(workspace.repository.root))
    settings = replace(settings, fixtures=_fixtures(source, workspace.repository.root))
    named = settings.hooks or settings.keep or settings.guards or settings.editable_guards
    if named or any(pattern.startswith(OBJECT_PREFIXES) for pattern in settings.protected):
        require_named_objects(source, discover(snapshot_files(workspace.repository, base.tree), settings))
    name = source and source.config.tasks.file and source.resolve(source.config.tasks.file)
    data = read(name) if name else None
    folders = FolderReader(workspace.repository.root, (workspace.repository, base.tree))
    rows = folder_document(source, folders) if source and name and data is None else data
    if not source or not name or rows is None:
        return settings, Disclosure(workspace.secrets(), (), None)
    tasks = read_tasks(rows, name, source.config.tasks)
    return settings, Disclosure(workspace.secrets(), tasks, withholding_reason(workspace.repository, base, source))


def _texts(tasks: Sequence[Task]) -> list[str]:
    """Inputs, and answers that belong to one task. An answer that many share is a label, which a prompt may name."""
    inputs = [text for task in tasks for text in strings_in(task.input)]
    answers = Counter(text for task in tasks for text in set(strings_in(task.expected)))
    return inputs + [text for text, count in answers.items() if count == 1 and " " in text.strip()]

"""Which files of a snapshot are its harness, and which belong to tasks and so are kept from rollouts and proposers."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from sgpo.project.config import ConfigFile
from sgpo.project.tasks import TaskSet
from sgpo.project.tasks.workspaces import field_of, places_of
from sgpo_compiler import Graph
from sgpo_compiler.assistants import SKILL, is_assistants, skill_folders
from sgpo_compiler.reading.bystanders import is_fixture


def harness_files(graph: Graph) -> frozenset[str]:
    """Those of the graph, all of each skill's folder, and a coding agent's settings and links."""
    own, project = graph.files(), graph.harness.project
    skills = tuple(folder for path in own if posixpath.basename(path) == SKILL for folder in skill_folders(path))
    fixtures = project.settings.fixtures
    beside = (path for path in project.files.entries if path.startswith(skills) or is_for_the_agent(path, graph))
    return own | {path for path in beside if not path.startswith(fixtures)}


def is_for_the_agent(path: str, graph: Graph) -> bool:
    """Whether a coding agent reads this file by its name, and it is no test's data."""
    project = graph.harness.project
    settings = project.settings
    return is_assistants(path) and not (
        is_fixture(project, path) or settings.is_test(path) or settings.is_vendored(path)
    )


def fixture_folders(tasks: TaskSet) -> tuple[str, ...]:
    """The folders of the repository that hold tasks or their workspaces, each with a final slash."""
    places = {task.workspace.place for task in tasks.tasks if task.workspace and task.workspace.place}
    if any(task.workspace and task.workspace.harbor for task in tasks.tasks):
        places.add(tasks.file)
    return tuple(sorted(f"{place}/" for place in places))


def works_on_the_repository(tasks: TaskSet) -> bool:
    """Whether some task's workspace is a commit or the snapshot, so that main shows its tests or solution."""
    return any(task.workspace and task.workspace.files is None for task in tasks.tasks)


def named_by_held_out(tasks: TaskSet, source: ConfigFile, paths: Collection[str]) -> set[str]:
    """The files below what a held-out task calls its `workspace`, where a runner of the user's makes use of that."""
    held_out = (task for task in tasks.tasks if task.split != "optimization" and not task.workspace)
    names = {
        name
        for task in held_out
        for name in (field_of(task, "workspace"), task.metadata.get("workspace"))
        if isinstance(name, str)
    }
    places = {place for name in names for place in places_of(name, source, tasks.file)} - {source.resolve()}
    folders = tuple(f"{place}/" for place in places)
    return {path for path in paths if path.startswith(folders)} if folders else set()

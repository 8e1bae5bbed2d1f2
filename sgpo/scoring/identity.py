"""A name for the scorer, so that a report can tell when it has changed."""

from __future__ import annotations

from sgpo.digests import digest
from sgpo.harness import module_paths
from sgpo.project import Project
from sgpo.scoring import Scorer


def scorer_name(project: Project, scorer: Scorer) -> str:
    """Narrower than the cache's key, which holds all that a Python scorer might import and moves with main."""
    score, entries = project.config.score, project.repository.entries(project.base.tree)
    paths = module_paths(project.source, score.entrypoint) if score.entrypoint else []
    code = [entries[path].id for path in paths if path in entries]
    return digest(score.model_dump(exclude_defaults=True), scorer.fingerprint, code)

"""One run of the program: the evidence laid out, the brief on stdin, and what it leaves behind."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from sgpo.budget import Usage
from sgpo.digests import digest
from sgpo.model.retries import retry_outages
from sgpo.replay.exports.export import Folder
from sgpo.runtime import Runtime
from sgpo.search.propose.agent.briefing import Briefing
from sgpo.search.propose.agent.cli import CliProposer
from sgpo.search.propose.agent.notes import Notes, read_notes
from sgpo.search.propose.program import edit_export, run_command
from sgpo.text import one_line
from sgpo_compiler import MAX_SOURCE_BYTES

_LAST_LINES, _LAST_BYTES = 5, 100_000


class Work(BaseModel):
    """What the program did, with the secrets in its words hidden."""

    tree: str
    said: str
    """The last lines of its stdout."""
    notes: Notes
    usage: Usage = Usage()


class Sessions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._config = runtime, runtime.project.config.proposer
        self._cli = CliProposer(runtime, self._config.cli) if self._config.cli else None

    def work(self, parent: str, briefing: Briefing, seed: object) -> Work:
        """Raises NothingWritten. A round that is resumed after a kill does not pay for finished work again."""
        runtime, project, config = self._runtime, self._runtime.project, self._config
        key = digest(
            "agent", config.command or [config.cli, config.cli_args], parent, briefing.brief, briefing.files, seed
        )
        if (cached := runtime.cache.get(key)) and project.repository.has(cached.value["tree"]):
            work, unpaid = Work.model_validate(cached.value), runtime.meter.owes(key, cached.payer)
        else:
            work = retry_outages(partial(self._run, parent, briefing), project.config.replay, runtime.supervisor.check)
            runtime.cache.put(key, work.model_dump(), runtime.meter.payer)
            unpaid = True
        if unpaid and self._cli:
            self._cli.charge(key, work.usage)
        return work

    def _run(self, parent: str, briefing: Briefing) -> Work:
        runtime, project = self._runtime, self._runtime.project
        folder = Path(tempfile.mkdtemp(prefix="evidence-", dir=runtime.supervisor.folder))
        try:
            for path, text in briefing.files.items():
                (folder / path).parent.mkdir(exist_ok=True)
                (folder / path).write_bytes(f"{text}\n".encode(errors="replace"))
            # An agent that has no shell cannot look the variable up.
            brief = f"{briefing.brief}\n\n$SGPO_EVIDENCE is {folder}\n"
            tree, (said, usage) = edit_export(runtime, parent, partial(self._edit, parent, brief, folder))
            notes = read_notes(folder, runtime.progress)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        lines = project.secrets.hide(said).strip().splitlines()
        return Work(
            tree=tree,
            said=one_line(" ".join(lines[-_LAST_LINES:]), 600),
            notes=Notes.model_validate(project.secrets.hide_in(notes.model_dump())),
            usage=usage,
        )

    def _edit(self, parent: str, brief: str, evidence: Path, export: Folder) -> tuple[str, Usage]:
        """What the program said, and what it used."""
        export = replace(export, env=export.env | {"SGPO_EVIDENCE": str(evidence)})
        if self._cli:
            said, usage = self._cli.run(export, brief, evidence)
        else:
            stdout = run_command(self._runtime, brief.encode(errors="replace"), export)
            said, usage = stdout[-_LAST_BYTES:].decode(errors="replace"), Usage()
        _tidy(self._runtime.project.repository.entries(parent), export.root)
        return said, usage


def _tidy(tracked: Collection[str], root: Path) -> None:
    """Remove what git cannot or should not take in: repositories, installed packages and huge new files."""
    known = {str(folder) for path in tracked for folder in Path(path).parents}
    for parent, folders, files in os.walk(root):
        here = Path(parent)
        foreign = here.name in (".git", "node_modules") or "pyvenv.cfg" in files
        if foreign and str(here.relative_to(root)) not in known:
            folders.clear()
            shutil.rmtree(here, ignore_errors=True)
        for path in (here / name for name in files):
            with suppress(OSError):
                huge = path.lstat().st_size > MAX_SOURCE_BYTES and str(path.relative_to(root)) not in tracked
                if huge or path.name == ".git":
                    path.unlink()

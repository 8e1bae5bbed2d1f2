"""Edits that a person has said no to. They leave the incumbent and the elites, and do not come back."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sgpo.ledger.journal import Journal
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Candidate, Settled, Standing, Vetoed
from sgpo.ledger.standing.carrying import rebase_standing
from sgpo.text import one_line
from sgpo_archive import Repository, Snapshot
from sgpo_compiler import passages

DiffLine = tuple[str, bytes]
"""A file, and a line of its diff with the + or the -."""


def veto(journal: Journal, edits: Iterable[str], reason: str, main: Snapshot, progress: Progress) -> None:
    """Add the veto, and the standing that follows from it, to the journal."""
    if vetoed := tuple(edits):
        journal.add(Vetoed(edits=vetoed, reason=one_line(reason, 1500)))
    update_standing(journal, main, progress)


def update_standing(journal: Journal, main: Snapshot, progress: Progress) -> None:
    """Record the standing that follows from today's main and the vetoes, if it has changed."""
    if journal.standing is None:
        return
    base = journal.standing.base.snapshot
    if journal.repository.is_ancestor(main.commit, base.commit):
        main = base  # This clone's main is behind, and edits that build on the newer one must not be dropped.
    _veto_duplicates(journal, journal.standing, main)
    standing, _ = rebase_standing(journal, journal.standing, main, progress)
    if standing != journal.standing:
        journal.add(Settled(standing=standing))


def _veto_duplicates(journal: Journal, standing: Standing, main: Snapshot) -> None:
    """Veto the kept edits that repeat a vetoed one under another id."""
    held = {*standing.incumbent.edits, *(id for elite in standing.elites.slots.values() for id in elite.edits)}
    for id in sorted(held - journal.vetoes.keys() - journal.delivered(held, main.commit)):
        edit = journal.candidates[id]
        same_lines = edit.tree and repeated_veto(journal, edit.parent.tree, edit.tree)
        if original := same_lines or vetoed_original(journal, edit):
            journal.add(Vetoed(edits=(id,), reason=journal.vetoes[original]))


def vetoed_original(journal: Journal, edit: Candidate) -> str | None:
    """The vetoed edit with the same request and content. On another parent, those may change other lines."""
    if edit.author == "command":
        return None  # Its edit comes as files, and its request has no content to compare.
    return next((other.id for other in _vetoed(journal) if edit.repeats(other)), None)


def repeated_veto(journal: Journal, parent: str, tree: str) -> str | None:
    """The id of the vetoed edit that the change from `parent` to `tree` makes again, alone or as a part of more."""
    repository = journal.repository
    lines = changed_lines(repository, parent, tree) if journal.vetoes else set()
    for candidate in _vetoed(journal):
        if candidate.tree and set() < changed_lines(repository, candidate.parent.tree, candidate.tree) <= lines:
            return candidate.id
    for record in journal.all(Vetoed):
        standing = [id for id in record.edits if id in journal.vetoes]
        if standing and record.change and all(map(repository.has, record.change)):
            # It may have been several edits, and which sentence was whose is not known.
            vetoed = changed_lines(repository, *(repository.snapshot(commit).tree for commit in record.change))
            if _changed_sentences(vetoed) & _changed_sentences(lines):
                return standing[0]
    return None


def vetoed_duplicates(journal: Journal, id: str) -> list[str]:
    """The vetoed edits that change the same lines as this one."""
    edit, repository = journal.candidates.get(id), journal.repository
    if edit is None or edit.tree is None:
        return []
    lines = changed_lines(repository, edit.parent.tree, edit.tree)
    others = (other for other in _vetoed(journal) if other.tree and other.id != id)
    return [o.id for o in others if edit.repeats(o) or changed_lines(repository, o.parent.tree, o.tree or "") == lines]


def changed_lines(repository: Repository, old: str, new: str) -> set[DiffLine]:
    """The lines that differ between two trees.

    A file with no changed line, such as a binary one, is represented by its diff header.
    """
    lines: set[DiffLine] = set()
    for section in (b"\n" + repository.diff(old, new)).split(b"\ndiff --git ")[1:]:
        header, _, body = section.partition(b"\n@@")
        file = header.partition(b"\n")[0].rpartition(b" b/")[2].decode(errors="replace")
        changed = {(file, line.rstrip()) for line in body.split(b"\n") if line.startswith((b"+", b"-"))}
        lines |= changed or {(file, header)}
    return lines


def _vetoed(journal: Journal) -> list[Candidate]:
    return [journal.candidates[id] for id in journal.vetoes if id in journal.candidates]


def _changed_sentences(lines: set[DiffLine]) -> set[tuple[str, bool, str]]:
    """Each sentence that a diff adds or removes, with its file and whether it is added."""
    found = {
        (file, line.startswith(b"+"), " ".join(words))
        for file, line in lines
        for text in [line[1:].decode(errors="replace")]
        for sentence in passages(text) or [text]
        if (words := re.findall(r"\w+", sentence))
    }
    return {(file, added, sentence) for file, added, sentence in found if (file, not added, sentence) not in found}

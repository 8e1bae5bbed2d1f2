"""Joining an edit that helped one snapshot to another snapshot that lacks it, with no model call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sgpo.ledger.records import Candidate, Standing, Version
from sgpo.search.context import Search
from sgpo.search.propose.permissions import enabled, owners, permits
from sgpo.search.propose.protocols import Proposal
from sgpo_archive import TIE, carry_change
from sgpo_compiler import OPERATIONS, EditRefused, Request, RequestError, compile_edit


@dataclass(frozen=True)
class Join:
    host: Version
    donor: Candidate
    proposal: Proposal


def best_join(search: Search, standing: Standing, level: int) -> Join | None:
    """The untried join with the best prospects, if the two gains together would be admitted."""
    incumbent, journal = standing.incumbent, search.journal
    hosts = [incumbent, *(Version.of(e) for e in standing.elites.slots.values() if e.tree != incumbent.tree)]
    bar = (incumbent.score or 0) + search.least_gain(standing) + TIE
    pairs = [
        (host, donor)
        for donor in _donors(search, standing, level)
        for host in hosts
        if host.score is not None and host.score + donor.improvement > bar and host.tree != donor.parent.tree
    ]
    # The incumbent goes first as a host: an elite's lead over it may be luck, and its other edits idle.
    pairs.sort(key=lambda pair: (pair[0] is not incumbent, -(pair[0].score or 0) - pair[1].improvement))
    tried = {(c.parent.tree, c.targets, c.content_digest) for c in journal.all(Candidate)}
    for host, donor in pairs:
        own = [journal.candidates[id] for id in host.edits if id not in donor.parent.edits]
        if (host.tree, donor.targets, donor.content_digest) in tried or any(map(donor.repeats, own)):
            continue
        if proposal := _proposal(search, host, donor, own):
            return Join(host, donor, proposal)
    return None


def _donors(search: Search, standing: Standing, level: int) -> Iterator[Candidate]:
    """The elites' own edits, and those that gained in the last rounds but lost to a sibling."""
    journal = search.journal
    rounds = journal.rounds_like(standing)
    recent, main = rounds[-3:], standing.base.score or 0
    # A gain measured under other tasks or another scorer counts only if its elite, rescored, still beats main.
    elites = {
        elite.candidate
        for elite in standing.elites.slots.values()
        if elite.score is not None
        and elite.candidate in elite.edits  # Otherwise main has it.
        and (journal.candidates[elite.candidate].round in rounds or elite.score > main + TIE)
    }
    # A veto may name a join alone, and on another host the same edit can change other lines.
    vetoed = [journal.candidates[id] for id in journal.vetoes if id in journal.candidates]
    for candidate in journal.all(Candidate):
        held = candidate.id in elites or (candidate.round in recent and candidate.status == "rejected")
        helped = held and candidate.improvement > TIE and journal.vetoes.keys().isdisjoint(candidate.edits)
        if helped and not any(map(candidate.repeats, vetoed)):
            request, graph = candidate.request, search.runtime.project.graph(standing.incumbent.tree)
            designated = search.config.designated or owners(request.targets[0], graph)[0]
            if enabled(request, search.config) and permits(level, request, designated, graph):
                yield candidate


def _proposal(search: Search, host: Version, donor: Candidate, own: Sequence[Candidate]) -> Proposal | None:
    """`own` are the host's edits that the donor's parent lacked."""
    request, compilable = donor.request, bool(donor.content) and donor.author != "command"
    if rivals := [edit for edit in own if set(edit.changed) & set(donor.changed)]:
        operation = OPERATIONS[donor.operation]
        replaces = operation.supersedes and any(edit.operation == donor.operation for edit in rivals)
        return _recompiled(search, host, request) if compilable and operation.in_place and not replaces else None
    merged = carry_change(search.runtime.project.repository, donor.parent.tree, donor.tree or "", host.tree)
    if merged.conflicts:
        return _recompiled(search, host, request) if compilable else None
    return Proposal(request, "join", merged.tree) if merged.tree != host.tree else None


def _recompiled(search: Search, host: Version, request: Request) -> Proposal | None:
    """A round has one join, which is not spent on an edit that the host already has or cannot take."""
    project = search.runtime.project
    try:
        compile_edit(project.files(host.tree), request, project.settings)
    except (EditRefused, RequestError):
        return None
    return Proposal(request, "join")

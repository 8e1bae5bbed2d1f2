"""Round after round, until there is a reason to stop."""

from __future__ import annotations

from collections.abc import Callable

from sgpo.budget import BudgetExhausted
from sgpo.ledger.progress import RoundStatus
from sgpo.ledger.records import RoundPlayed, Standing
from sgpo.ledger.standing.vetoes import update_standing
from sgpo.search.context import Search
from sgpo.search.opening import too_small
from sgpo.search.propose.protocols import Planner
from sgpo.search.round import play_round
from sgpo_archive import TIE

_PATIENCE = 3
"""Rounds in a row with nothing to try, or nothing written, after which more are not paid for."""


def play_rounds(
    search: Search, planner: Planner, planned: int, reserve: Callable[[Standing], int]
) -> tuple[Standing, str]:
    """Play rounds until there is a reason to stop, and return where the search stands and that reason.

    `reserve` gives the rollouts to set aside for what follows the search.
    """
    journal, meter = search.journal, search.runtime.meter
    assert journal.standing is not None
    standing = journal.standing
    try:
        while len(search.rounds_played()) < planned:
            number = len(journal.all(RoundPlayed)) + 1
            meter.payer, meter.reserved = f"round {number}", reserve(standing)
            standing = search.marked(standing)
            if reason := _futile(search, standing):
                return standing, reason
            round = play_round(search, standing, planner, number)
            played, candidates = round.played, round.candidates
            if candidates or not round.exhausted:
                standing = played.standing
                journal.add(*filter(None, [round.review]), *candidates, played)
                journal.write(f"Round {number}: " + (f"admit {played.admitted}" if played.admitted else "no admission"))
                _report(search, played, planned)
            if journal.vetoes:  # Pushing the round may have brought one from another clone.
                update_standing(journal, search.runtime.project.base, search.runtime.progress)
                journal.write("Apply a veto")
                standing = journal.standing
            if round.exhausted:
                raise round.exhausted
    except BudgetExhausted as exhausted:
        if all(candidate.status == "unscored" for candidate in search.candidates()):
            search.runtime.progress.warn(str(too_small(search.runtime.project, exhausted)))
        return standing, f"search.{exhausted} leaves no room for more"
    return standing, "all rounds were played"


def _futile(search: Search, standing: Standing) -> str | None:
    score, objective = standing.incumbent.score or 0, search.objective
    if standing.migration and _is_repaired(search, standing):
        return f"the harness is as good on {standing.migration.new} as it was"
    if not objective.unit and score + search.least_gain(standing) + TIE >= objective.highest:
        return "the validation score is within epsilon of the top of its range"
    recent = {played.round: played for played in search.rounds_played()[-_PATIENCE:]}
    if len(recent) < _PATIENCE or any(played.admitted for played in recent.values()):
        return None
    if objective.unit and any(c.valid for c in search.candidates() if c.round in recent):
        return f"{_PATIENCE} rounds in a row found no further saving"
    # A model that keeps abstaining is not paid for the sake of the exploratory requests beside it.
    planned = all(played.planner == "model" for played in recent.values())
    asked = [c for c in search.candidates() if c.round in recent and (c.author == "model" or not planned)]
    if any(candidate.status != "unwritten" for candidate in asked):
        return None
    failed = any(candidate.violations[-1].kind != "declined" for candidate in asked)
    return "the proposer keeps failing" if failed else "the proposer has nothing left to try"


def _is_repaired(search: Search, standing: Standing) -> bool:
    """Whether a migration has closed its gap on the validation tasks, and no gate has found otherwise."""
    main, repository = standing.base.score or 0, search.runtime.project.repository
    gates = (gated.result for gated in search.journal.current_gates() if gated.result.migration)
    refused = (repository.find(gate.head) for gate in gates if gate.verdict != "pass")
    close = (standing.incumbent.score or 0) >= main - search.objective.tolerated_loss(main) / 2 - TIE
    return close and not any(head and head.tree == standing.incumbent.tree for head in refused)


def _report(search: Search, played: RoundPlayed, planned: int) -> None:
    done, meter = len(search.rounds_played()), search.runtime.meter
    status = RoundStatus(
        round=done,
        rounds=planned,
        base_score=played.standing.base.score or 0,
        score=played.standing.incumbent.score or 0,
        spend=played.spend,
        seconds_left=max(0, min(played.spend.seconds / done * (planned - done), meter.seconds_left())),
        level=played.level,
        unit=search.config.unit,
        base_usage=played.standing.base.usage,
        usage=played.standing.incumbent.usage,
        parent=played.parent,
        candidates=tuple(candidate for candidate in search.candidates() if candidate.round == played.round),
    )
    search.runtime.progress.round_finished(status)

"""Which new criteria enter the pool, and how one moves between probation, active, dormant and retired.

Seeded criteria skip the birth check. Thin or repeated evidence ages nothing: a round does not count if an earlier one
had the same traces and outcomes, or if the criterion has fewer than four labels. Where the traces that a criterion
applies to all failed or all passed, its validity is 0 whatever its worth, so that round is not held against it.
"""

from __future__ import annotations

from fractions import Fraction

from sgpo.ledger.records import Life, Table
from sgpo.rubric.statistics import inapplicable_rate, label_count, one_sided, share, trigger_rate, validity

_INAPPLICABLE, _EVERYWHERE, _RARE, _WEAK, _AWAKE = (Fraction(percent, 100) for percent in (80, 90, 5, 10, 15))
_IDLE_ROUNDS, _ACTIVE_ROUNDS, _DORMANT_ROUNDS = 4, 3, 4
_ENOUGH_LABELS = 4


def entry_rejection(table: Table) -> str | None:
    """Why a new criterion may not enter the pool, or None if it may."""
    if not label_count(table):
        return "the judge gave it no label"
    if inapplicable_rate(table) > _INAPPLICABLE:
        return "over 80% of its labels are n/a"
    if not table.a:
        return "no failed trace violates it"
    if min(trigger_rate(table), share(table.b, table.b + table.d + table.na_passed)) > _EVERYWHERE:
        return "over 90% of all traces violate it, and of the passed ones too"
    return None


def next_life(life: Life, table: Table, *, counts: bool = True) -> Life:
    """A criterion's state after a round.

    A round that does not count, or has few labels, can activate a criterion but does not age it.
    """
    rate = trigger_rate(table)
    if life.state == "probation" and validity(table) > 0:
        return Life(state="active", reason="it predicts failure")
    if life.state == "dormant" and rate >= _AWAKE:
        return Life(state="active", reason="it is violated again")
    if life.state == "retired" or not counts or label_count(table) < _ENOUGH_LABELS:
        return life
    if life.state == "probation":
        life = life.model_copy(update={"idle": 0 if rate else life.idle + 1})
        return Life(state="retired", reason="not violated for 4 rounds") if life.idle >= _IDLE_ROUNDS else life
    if life.state == "dormant":
        life = life.model_copy(update={"asleep": life.asleep + 1})
        return Life(state="retired", reason="dormant for 4 rounds") if life.asleep >= _DORMANT_ROUNDS else life
    return _age_active(life, table)


def _age_active(life: Life, table: Table) -> Life:
    rare = life.rare + 1 if trigger_rate(table) < _RARE else 0
    drifting = life.drifting + 1 if inapplicable_rate(table) > _INAPPLICABLE else 0
    weak = life.weak if one_sided(table) else life.weak + 1 if validity(table) < _WEAK else 0
    if rare >= _ACTIVE_ROUNDS:
        return Life(state="dormant", reason="violated on under 5% of traces for 3 rounds")
    if drifting >= _ACTIVE_ROUNDS:
        return Life(state="dormant", reason="n/a on over 80% of traces for 3 rounds")
    if weak >= _ACTIVE_ROUNDS:
        return Life(state="retired", reason="predictive validity under 0.10 for 3 rounds")
    return life.model_copy(update={"rare": rare, "drifting": drifting, "weak": weak})

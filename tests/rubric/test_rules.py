"""The statistics, the birth check, the lifecycle and the frontier, on both sides of every threshold."""

import pytest

from sgpo.ledger.records import Criterion, Life, Measure, Table
from sgpo.project.config.rubric import Weights
from sgpo.rubric import statistics
from sgpo.rubric.lifecycle import entry_rejection, next_life
from sgpo.rubric.pool import Member, capped_pool, frontier_of

EXAMPLE = Table(a=12, b=2, c=4, d=22, na_failed=4)
GOOD, SILENT = Table(a=5, d=5), Table(c=5, d=5)


def measure(table, seed=0, **weights):
    return statistics.measure(table, 0.25, 0.5, Weights(**weights), seed)


def states(state, *tables, counts=True):
    life, seen = Life(state=state), []
    for table in tables:
        life = next_life(life, table, counts=counts)
        seen.append(life.state)
    return seen


def test_the_worked_example():
    rates = (statistics.discrimination, statistics.coverage, statistics.validity)
    assert [round(float(rate(EXAMPLE)), 3) for rate in rates] == [0.667, 0.600, 0.457]
    assert measure(EXAMPLE).utility == pytest.approx(0.667 + 0.600 + 0.457 + 0.25 - 0.5, abs=0.001)
    assert measure(EXAMPLE, coverage=2, redundancy=0).utility == pytest.approx(0.667 + 1.2 + 0.457 + 0.25, abs=0.001)
    assert [rate(Table()) for rate in rates] == [0, 0, 0]


def test_the_bound_is_the_posteriors_fifth_part():
    # With no n/a, coverage alone is Beta(a + 0.5, c + 0.5), whose 0.2 quantile for 0.5 and 0.5 is sin²(π/10).
    alone = dict.fromkeys(("discrimination", "validity", "novelty", "redundancy"), 0)
    assert measure(Table(d=9), **alone).bound == pytest.approx(0.0955, abs=0.02)
    assert measure(EXAMPLE) == measure(EXAMPLE) != measure(EXAMPLE, seed=1)
    lucky, proven = measure(Table(a=1, d=1)), measure(Table(a=18, b=2, c=2, d=18))
    assert (lucky.utility > proven.utility, lucky.bound < proven.bound) == (True, True)


def test_novelty_and_redundancy_leave_out_missing_labels():
    v, s = "violated", "satisfied"
    pool = {"wide": dict(enumerate([v, v, v, s, v])), "narrow": dict(enumerate([v, s, s, s, s])), "none": {}}
    measures = statistics.measure_all(pool, {0, 1, 2, 3}, Weights(), 0)
    assert {id: (m.novelty, m.redundancy) for id, m in measures.items()} == {"wide": (0.5, 0.25), "narrow": (0, 0.25)}
    partial = statistics.measure_all(pool | {"narrow": {0: v, 1: s}}, {0, 1, 2, 3}, Weights(), 0)
    assert partial["wide"].redundancy == 0.5


@pytest.mark.parametrize(
    ("table", "refused"),
    [
        (Table(a=20, na_passed=80), None),
        (Table(a=19, na_failed=1, na_passed=80), "n/a"),
        (Table(a=1, b=5, c=5, d=5), None),
        (Table(b=5, c=5, d=5), "no failed trace"),
        (Table(a=100, b=91, d=9), "over 90%"),
        (Table(a=100, b=90, d=10), None),
        (Table(a=41, b=50, c=9), "over 90%"),
        (Table(a=40, b=50, c=10), None),
        (Table(a=10), None),
        (Table(), "no label"),
    ],
)
def test_the_birth_check(table, refused):
    assert refused in entry_rejection(table) if refused else entry_rejection(table) is None


@pytest.mark.parametrize(
    ("state", "table", "rounds", "then"),
    [
        ("probation", Table(a=51, b=50, c=49, d=50), 1, "active"),
        ("probation", Table(a=50, b=50, c=50, d=50), 9, "probation"),
        ("probation", SILENT, 4, "retired"),
        ("probation", Table(b=1, c=50, d=49), 9, "probation"),
        ("active", Table(a=4, c=46, d=50), 3, "dormant"),
        ("active", Table(a=5, c=45, d=50), 9, "active"),
        ("active", Table(a=10, d=9, na_passed=81), 3, "dormant"),
        ("active", Table(a=10, d=10, na_passed=80), 9, "active"),
        ("active", Table(a=59, b=41, c=41, d=59), 3, "retired"),
        ("active", Table(a=60, b=40, c=40, d=60), 9, "active"),
        ("active", SILENT, 3, "dormant"),
        ("dormant", Table(b=15, d=85), 1, "active"),
        ("dormant", Table(b=14, d=86), 4, "retired"),
        ("retired", GOOD, 9, "retired"),
        ("active", Table(c=2, d=2), 3, "dormant"),
        ("active", Table(c=2, d=1), 9, "active"),
        ("active", Table(a=5, c=5), 9, "active"),
    ],
)
def test_a_state_changes_in_exactly_this_round(state, table, rounds, then):
    assert states(state, *[table] * rounds) == [*[state] * (rounds - 1), then]


@pytest.mark.parametrize(
    ("state", "bad", "good", "rounds"),
    [
        ("probation", SILENT, Table(b=5, c=5), 3),
        ("active", SILENT, GOOD, 2),
        ("active", Table(a=10, d=9, na_passed=81), GOOD, 2),
        ("active", Table(a=5, b=5, c=5, d=5), GOOD, 2),
    ],
)
def test_rounds_must_be_in_a_row(state, bad, good, rounds):
    assert set(states(state, *[bad] * rounds, good, *[bad] * rounds)) == {state}


def test_a_round_that_does_not_count_ages_nothing():
    for state in ("probation", "active", "dormant"):
        assert set(states(state, *[SILENT] * 9, counts=False)) == {state}


def test_the_frontier_is_the_ten_best_active_by_their_bound_and_a_full_pool_drops_its_last():
    def member(n, state):
        return Member(Criterion(id=f"c{n}", origin="model"), Life(state=state), Measure(utility=-n, bound=n))

    members = [*(member(n, "active") for n in range(11)), member(20, "probation"), member(21, "dormant")]
    pool = {member.id: member for member in members}
    assert [member.id for member in frontier_of(pool)] == [f"c{n}" for n in range(10, 0, -1)]
    dropped = [[id for id, member in capped_pool(pool, size).items() if not member.alive] for size in (13, 12, 10)]
    assert dropped == [[], ["c21"], ["c0", "c20", "c21"]]

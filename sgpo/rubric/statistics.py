"""From labels to the five statistics, and to the bound by which criteria are ranked.

Of the traces that a criterion applies to, `a` violate it and failed, `b` violate it and passed, `c` satisfy it and
failed, and `d` satisfy it and passed. A zero denominator gives 0, and a missing label counts nowhere.

Utility is the weighted sum of discrimination, coverage, validity and novelty, less redundancy (the largest Jaccard
index of its violations with another criterion's). The bound is the 0.2 quantile of the utility over 2,000 seeded draws
from the Dirichlet distribution of the four cells plus 0.5, so that a few lucky labels do not win. The confidence is the
share of those draws in which discrimination is positive.

Rates are fractions, so that one which lies on a threshold is not pushed across it by rounding.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Any, Literal

from sgpo.digests import derive_seed
from sgpo.ledger.records import Measure, Table
from sgpo.project.config.rubric import Weights

Label = Literal["violated", "satisfied", "n/a"]
Labels = Mapping[int, Label]
"""One criterion's, by the trace's place in the round. A missing label has no key."""

_PRIOR, _DRAWS, _QUANTILE = 0.5, 2000, 0.2
_TELLING = 0.85


def tabulate(labels: Labels, failed: Collection[int]) -> Table:
    """Count a criterion's labels against the traces' outcomes."""
    count = Counter((label, trace in failed) for trace, label in labels.items())
    return Table(
        a=count["violated", True],
        b=count["violated", False],
        c=count["satisfied", True],
        d=count["satisfied", False],
        na_failed=count["n/a", True],
        na_passed=count["n/a", False],
    )


def share(part: int, whole: int) -> Fraction:
    return Fraction(part, whole) if whole else Fraction(0)


def label_count(t: Table) -> int:
    return t.a + t.b + t.c + t.d + t.na_failed + t.na_passed


def trigger_rate(t: Table) -> Fraction:
    """The share of labelled traces that violate the criterion."""
    return share(t.a + t.b, label_count(t))


def inapplicable_rate(t: Table) -> Fraction:
    return share(t.na_failed + t.na_passed, label_count(t))


def discrimination(t: Table) -> Fraction:
    """How much more often failed traces violate it than passed ones."""
    return share(t.a, t.a + t.c) - share(t.b, t.b + t.d)


def coverage(t: Table) -> Fraction:
    """The share of failed traces that violate it."""
    return share(t.a, t.a + t.c + t.na_failed)


def validity(t: Table) -> Fraction:
    """How much likelier a trace is to fail if it violates the criterion."""
    return share(t.a, t.a + t.b) - share(t.a + t.c, t.a + t.b + t.c + t.d)


def one_sided(t: Table) -> bool:
    """Whether all traces that it applies to have the same outcome. Its validity is then 0, however good it is."""
    return not (t.a + t.c and t.b + t.d)


def predicts_failure(measure: Measure | None) -> bool:
    """Whether its labels show, with enough confidence, that a violation goes with failure."""
    return measure is not None and measure.confidence >= _TELLING and not one_sided(measure.table)


def violations(labels: Labels) -> set[int]:
    return {trace for trace, label in labels.items() if label == "violated"}


def measure_all(pool: Mapping[str, Labels], failed: set[int], weights: Weights, seed: int) -> dict[str, Measure]:
    """Measure each criterion that has a label. Two are compared on the traces for which both have one."""
    flagged = {id: violations(labels) for id, labels in pool.items()}
    measures = {}
    for id, labels in pool.items():
        if not labels:
            continue
        own, others = flagged[id], [other for other in pool if other != id]
        alone = (own & failed).difference(*(flagged[other] for other in others))
        overlaps = (
            share(len(own & flagged[other]), len((own | flagged[other]) & labels.keys() & pool[other].keys()))
            for other in others
        )
        novelty, redundancy = share(len(alone), len(failed & labels.keys())), max(overlaps, default=0)
        measures[id] = measure(tabulate(labels, failed), float(novelty), float(redundancy), weights, seed)
    return measures


def measure(table: Table, novelty: float, redundancy: float, weights: Weights, seed: int) -> Measure:
    """A criterion's utility, with its lower bound and confidence from a Dirichlet posterior."""
    import numpy

    def utility(d: Any, c: Any, p: Any) -> Any:
        drawn = weights.discrimination * d + weights.coverage * c + weights.validity * p
        return drawn + weights.novelty * novelty - weights.redundancy * redundancy

    cells = numpy.array([table.a, table.b, table.c, table.d]) + _PRIOR
    # The draws follow from the table alone, so that equal evidence ranks equally in any round.
    a, b, c, d = numpy.random.default_rng(derive_seed("posterior", seed)).dirichlet(cells, _DRAWS).T
    gaps = a / (a + c) - b / (b + d)
    draws = utility(gaps, a / (a + c + table.na_failed / cells.sum()), a / (a + b) - (a + c))
    return Measure(
        table=table,
        novelty=round(novelty, 4),
        redundancy=round(redundancy, 4),
        utility=round(utility(*(float(rate(table)) for rate in (discrimination, coverage, validity))), 4),
        bound=round(float(numpy.quantile(draws, _QUANTILE)), 4),
        confidence=round(float((gaps > 0).mean()), 3),
    )

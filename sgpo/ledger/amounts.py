"""A rollout's usage in words."""

from __future__ import annotations

from decimal import Decimal

from sgpo.ledger.records import GateResult, MeanUsage, Migration
from sgpo.text import score

UNKNOWN = "unknown"
_NOTICEABLE_SECONDS = 0.05


def figure_of(usage: MeanUsage, unit: str) -> str:
    value = getattr(usage, unit)
    if value is None:
        return UNKNOWN
    if unit == "tokens" or value >= 100:
        return f"{value:,.0f}"
    return format(Decimal(f"{value:.3g}"), "f")


def amount(usage: MeanUsage, unit: str) -> str:
    figure = figure_of(usage, unit)
    return f"a cost of {figure}" if unit == "cost" else f"{figure} {unit}"


def change_of(before: MeanUsage, after: MeanUsage, unit: str) -> str:
    """As a signed share, or nothing."""
    old, new = getattr(before, unit), getattr(after, unit)
    if not old or new is None or (unit == "seconds" and max(old, new) < _NOTICEABLE_SECONDS):
        return ""
    return f"{round(new / old - 1, 2) + 0.0:+.0%}"


def usage_change(before: MeanUsage, after: MeanUsage, *units: str) -> str:
    """Such as "tokens 1,200 to 300 (-75%)", for each of the units that is known on both sides."""
    known = [unit for unit in units or MeanUsage.model_fields if change_of(before, after, unit)]
    return ", ".join(
        f"{unit} {figure_of(before, unit)} to {figure_of(after, unit)} ({change_of(before, after, unit)})"
        for unit in known
    )


def usage_table(gate: GateResult) -> list[tuple[str, ...]]:
    """With a header: what a rollout uses before and after, or for a migration all three harnesses."""
    before, after = gate.base_usage, gate.head_usage
    if gate.migration:
        return migration_table(gate.migration, (gate.base_score, before), (gate.head_score, after))
    rows = [(u, figure_of(before, u), figure_of(after, u), change_of(before, after, u)) for u in MeanUsage.model_fields]
    return [("a rollout", "before", "after", "change"), *rows]


def migration_table(
    migration: Migration, main: tuple[float, MeanUsage], repaired: tuple[float, MeanUsage]
) -> list[tuple[str, ...]]:
    """With a header: the score and usage on the old model, on the new one as it is, and on the new one repaired."""
    columns = (main, (migration.score, migration.usage), repaired)
    return [
        ("", migration.old, f"{migration.new} as it is", f"{migration.new} repaired"),
        ("score", *(UNKNOWN if own is None else score(own) for own, _ in columns)),
        *((f"{unit} a rollout", *(figure_of(usage, unit) for _, usage in columns)) for unit in MeanUsage.model_fields),
    ]


def steady_units(objective: str) -> tuple[str, ...]:
    """Seconds vary with the machine's load, so they are quoted in short only where they are the aim."""
    return ("tokens", "cost", "seconds") if objective == "latency" else ("tokens", "cost")

"""The results as the tables of docs/benchmarks/overhead.md."""

from __future__ import annotations

from benchmarks.measuring import Results, Row, table

_MOST_MEGABYTES = 500


def tables(results: Results) -> str:
    busiest = max(row["load"] for row in results.rows())
    sections = [
        f"{results.origin()} The load average was at most {busiest:g}.",
        table(
            ["gate of 1,800 rollouts", "seconds", "ideal", "ratio", "aim"],
            [
                [
                    f"{row['rollout_seconds'] * 1000:,.0f} ms, concurrency {row['concurrency']}, importing "
                    + row["imports"],
                    f"{row['seconds']:.1f}",
                    f"{row['ideal']:.1f}",
                    *_against_aim(row),
                ]
                for row in results.rows(part="gates")
            ],
        ),
        table(
            ["ten times as much", "seconds", "ratio", "aim", "peak MB"],
            [
                [
                    f"`sgpo {row['command']}`, {row['sizes'][0]:,} and {row['sizes'][1]:,} {unit}",
                    "{:.1f} and {:.1f}".format(*row["seconds"]),
                    *_against_aim(row),
                    "{} and {}".format(*row["megabytes"])
                    + (f" ({_MOST_MEGABYTES}, missed)" if row["megabytes"][1] >= _MOST_MEGABYTES else ""),
                ]
                for part, unit in (("tasks", "tasks"), ("ledger", "rounds"))
                for row in results.rows(part=part)
            ],
        ),
        *map(_start_up, results.rows(part="help")),
        *map(_workers, results.rows(part="workers")),
        *map(_cluster, results.rows(part="cluster")),
    ]
    return "\n\n".join(sections) + "\n"


def _against_aim(row: Row) -> tuple[str, str]:
    return f"{row['ratio']:.2f}", f"{row['aim']:g}, {'met' if row['ratio'] <= row['aim'] else 'missed'}"


def _start_up(row: Row) -> str:
    ratio, aim = _against_aim(row)
    return f"`sgpo --help` takes {row['seconds'] * 1000:.0f} ms, {ratio} times `import click` (aim: {aim})."


def _workers(row: Row) -> str:
    return (
        f"With `preload = {str(row['preload']).lower()}`, an Agents SDK candidate loads in "
        f"{row['seconds'] * 1000:,.0f} ms, at {row['megabytes'] / row['processes']:.0f} MB per process."
    )


def _cluster(row: Row) -> str:
    return (
        f"On Dask, with a worker killed at rollout {row['killed_at']} of {row['rollouts'][1]}, a search made "
        f"**{'the same' if row['same'] else 'other'} decisions** as locally, "
        f"in {row['seconds'][1]:.1f} s against {row['seconds'][0]:.1f} s."
    )

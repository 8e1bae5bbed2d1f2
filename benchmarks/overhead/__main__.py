"""python -m benchmarks.overhead [PART]...: measure again, and rewrite the result file and the page's tables."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from benchmarks.measuring import Results, Row, commit, hardware
from benchmarks.measuring.provenance import ROOT
from benchmarks.overhead import cluster, growth, pace, page, warmth
from benchmarks.overhead.subjects import ENVIRONMENT

_PARTS: dict[str, Callable[[Path], Iterable[Row]]] = {
    "help": pace.help_text,
    "gates": pace.gates,
    "tasks": growth.tasks,
    "ledger": growth.ledger,
    "workers": warmth.candidates,
    "cluster": lambda folder: [cluster.same_decisions(folder, rounds=5)],
}
_RESULTS = Results(Path(__file__).with_name("results.jsonl"))
_PAGE, _HEADING = ROOT / "docs/benchmarks/overhead.md", "## Results\n\n"
_IMPORTS = "import agents, git, sgpo.cli, sgpo.display.live, sgpo.display.results, sgpo.search.run"


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
def main(parts: tuple[str, ...]) -> None:
    # Bytecode is written once, as `pip install` would have.
    subprocess.run([sys.executable, "-c", _IMPORTS], env=ENVIRONMENT, check=True)
    for part in parts or _PARTS:
        origin = {"part": part, "commit": commit(), "hardware": hardware(), "load": round(os.getloadavg()[0], 1)}
        with tempfile.TemporaryDirectory() as folder:
            rows = [origin | row for row in _PARTS[part](Path(folder))]
        click.echo("\n".join(map(json.dumps, rows)), err=True)
        rows = [row for row in _RESULTS.rows() if row["part"] != part] + rows
        _RESULTS.path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    tables = page.tables(_RESULTS)
    before, _, rest = _PAGE.read_text(encoding="utf-8").partition(_HEADING)
    _PAGE.write_text(before + _HEADING + tables + rest[rest.index("\n## ") :], encoding="utf-8")
    click.echo(tables)


main()

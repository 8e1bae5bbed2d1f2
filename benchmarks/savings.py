"""What `--objective tokens` and `migrate` do with real models, on the contest's snips or banking tasks.

uv run python -m benchmarks.savings tokens --data DATA --folder ../savings --model NAME URL
uv run python -m benchmarks.savings migrate --data DATA --folder ../savings --old NAME URL --new NAME URL
"""

from __future__ import annotations

import json
import os
import random
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import click

import sgpo
from benchmarks.contest.chain_work import ChainWork
from benchmarks.contest.wrapper import Model, wrapped
from benchmarks.measuring import Results, Row
from sgpo.display import live, results
from sgpo_archive import Repository, commit_tree, refs, write_tree

RESULTS = Results(Path(__file__).with_suffix(".jsonl"))
_EXAMPLES_OF_A_LABEL = 4
_RUNNER = """\
import json, os
from pathlib import Path
from openai import OpenAI

MODEL = "{model}"
client = OpenAI(base_url=json.loads(os.environ["ENDPOINTS"])[MODEL], api_key="none", timeout=3600)

def run(task):
    instruction = Path("agents/router.md").read_text().split("---\\n", 2)[2].strip()
    messages = [{{"role": "system", "content": instruction}}, {{"role": "user", "content": task["input"]}}]
    reply = client.chat.completions.create(model=MODEL, messages=messages, temperature=0, max_tokens=12)
    return reply.choices[0].message.content
"""
_CONFIG = """\
[tasks]
file = "evals/tasks.jsonl"
[replay]
entrypoint = "evals.run:run"
timeout = 3600
[score]
kind = "python"
entrypoint = "evals.score:score"
"""
_Command = TypeVar("_Command", bound=Callable[..., object])
_Served = tuple[str, str]
"""A model's name, and the base URL of its server."""


def long_few_shot(work: ChainWork) -> str:
    """The plain order, and four optimization tasks of each label."""
    tasks, seen, lines = work.split("optimization"), Counter[str](), [work.ordered()["router"], "Examples:"]
    for task in random.Random(0).sample(tasks, len(tasks)):
        seen[task["label"]] += 1
        if seen[task["label"]] <= _EXAMPLES_OF_A_LABEL:
            lines.append(f"Message: {task['input']}\nQueue: {task['label']}")
    return "\n\n".join(lines)


@contextmanager
def prepared(folder: Path, work: ChainWork, prompt: str, models: Sequence[_Served], config: str = "") -> Iterator[Path]:
    """A new repository whose harness is on the first model. Replies are remembered beside it."""
    files = {
        **work.files({"router": prompt}),
        "evals/run.py": _RUNNER.format(model=models[0][0]),
        "evals/score.py": (Path(__file__).parent / "contest/evals/score.py").read_text(encoding="utf-8"),
        "evals/tasks.jsonl": "".join(json.dumps(task) + "\n" for task in work.tasks),
        "sgpo.toml": _CONFIG + config,
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    repository = Repository.create(folder)
    tree = write_tree(repository, None, {name: text.encode() for name, text in files.items()})
    refs.start_branch(repository, commit_tree(repository, tree, [], "Start\n").commit)
    with ExitStack() as stack:
        memo = folder.parent / "replies.sqlite"
        urls = {name: stack.enter_context(wrapped(Model(url, name, memo))).url for name, url in models}
        os.environ["ENDPOINTS"] = json.dumps(urls)
        yield folder


def figures(result: sgpo.RunResult) -> Row:
    """Seconds are left out, since remembered replies take none."""
    results.run(result)
    gate = result.delivery.gate if result.delivery else None
    kept = {"verdict", "split", "base_score", "head_score", "interval", "groups", "rollouts", "saving"}
    gated = gate and gate.model_dump(include=kept) | {
        "tokens": [gate.base_usage.tokens, gate.head_usage.tokens],
        "unrepaired": gate.migration and [gate.migration.score, gate.migration.usage.tokens],
    }
    return {
        "validation": [result.base_score, result.score],
        "tokens": [result.base_usage.tokens, result.usage.tokens],
        "rounds": result.rounds,
        "rollouts": result.rollouts,
        "gate": gated,
    }


def _common(command: _Command) -> _Command:
    folder = click.Path(file_okay=False, path_type=Path)
    command = click.option("--data", type=folder, required=True, help="As for the contest.")(command)
    command = click.option("--folder", type=folder, required=True, help="For replies and repositories.")(command)
    command = click.option("--rounds", default=3, show_default=True)(command)
    return click.option("--work", type=click.Choice(["snips", "banking"]), default="snips", show_default=True)(command)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_common
@click.option("--model", nargs=2, required=True, metavar="NAME URL")
@click.option("--margin", type=float, help="Instead of sgpo's default.")
def tokens(data: Path, folder: Path, rounds: int, work: str, model: _Served, margin: float | None) -> None:
    """Shorten a long few-shot prompt."""
    given, config = ChainWork.load(work, data), f"[gate]\nmargin = {margin}\n" if margin else ""

    def search() -> Row:
        with (
            prepared(folder / "tokens", given, long_few_shot(given), [model], config) as path,
            live.progress() as shown,
        ):
            return figures(sgpo.optimize(path, objective="tokens", rounds=rounds, merge=True, progress=shown))

    click.echo(RESULTS.measure(search, aim="tokens", work=work, model=model[0], margin=margin))


@main.command()
@_common
@click.option("--old", nargs=2, required=True, metavar="NAME URL")
@click.option("--new", nargs=2, required=True, metavar="NAME URL")
def migrate(data: Path, folder: Path, rounds: int, work: str, old: _Served, new: _Served) -> None:
    """Move a prompt with a plain order and no examples to another model."""
    given = ChainWork.load(work, data)

    def search() -> Row:
        with (
            prepared(folder / "migrate", given, given.ordered()["router"], [old, new]) as path,
            live.progress() as shown,
        ):
            return figures(sgpo.migrate(old[0], new[0], path, rounds=rounds, merge=True, progress=shown))

    click.echo(RESULTS.measure(search, aim="migrate", work=work, old=old[0], new=new[0]))


if __name__ == "__main__":
    main()

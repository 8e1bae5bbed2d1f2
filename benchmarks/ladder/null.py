"""The default search and then the gate, on a harness whose edits change nothing but its luck."""

from __future__ import annotations

from typing import Any

from benchmarks.ladder.searches import Arm, prepared
from benchmarks.ladder.world import VARIANTS, replaced
from sgpo import optimize

ROUNDS = 4
_SCORER = b"""
def score(task, result):
    return {"score": 1} if result["output"] else {"score": 0, "feedback": "The answer is wrong."}
"""


def null_search(seed: int, *, deterministic: bool) -> dict[str, Any]:
    """A coin decides each rollout. It is tossed anew for each snapshot, and for each seed or only for each task."""
    files = VARIANTS["fixture"].files()
    coin = f"random.Random(str([{seed}, task['{'id' if deterministic else 'seed'}'], agents])).random() < 0.5"
    run = replaced(files["evals/run.py"], '"output": output,', f'"output": {coin},')
    files |= {"evals/run.py": replaced(run, "import re\n", "import random\nimport re\n"), "evals/score.py": _SCORER}
    with prepared(Arm(), files) as repository:
        result = optimize(repository.root, rounds=ROUNDS, seed=seed, merge=True)
    return {"admitted": result.admitted, "verdict": result.delivery and result.delivery.verdict}

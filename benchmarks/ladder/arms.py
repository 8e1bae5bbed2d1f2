"""The searches that are compared, by name."""

from __future__ import annotations

from dataclasses import replace

from benchmarks.ladder.knowledge import ON_INSTRUCTIONS
from benchmarks.ladder.proposer import Manner
from benchmarks.ladder.searches import Arm

SEEDS = range(5)

_PAPER: dict[str, object] = {"preset": "paper"}
_NO_ARCHIVE = _PAPER | {"archive": "none"}
_FREE = Manner(requested=False, typed=False)

ARMS = {
    "free": Arm(_NO_ARCHIVE, _FREE, exact_targets=False),
    "free instructions": Arm(_NO_ARCHIVE, replace(_FREE, operations=ON_INSTRUCTIONS), exact_targets=False),
    "request": Arm(_NO_ARCHIVE, Manner(typed=False), exact_targets=False),
    "constrained": Arm(_NO_ARCHIVE, Manner(typed=False)),
    "structured": Arm(_NO_ARCHIVE),
    "paper": Arm(_PAPER),
    **{f"paper {schedule}": Arm(_PAPER | {"schedule": schedule}) for schedule in ("periodic", "reverse", "shuffle")},
    **{f"paper {variant}": Arm(_PAPER, variant=variant) for variant in ("noisy", "deterministic")},
}
SHIFTS = {
    "shift free": ARMS["free"],
    **{f"shift paper {policy}": Arm(_PAPER | {"archive": policy}) for policy in ("category", "random", "none")},
}

"""The searches that are compared, by name."""

from __future__ import annotations

from dataclasses import replace

from benchmarks.ladder.knowledge import ON_INSTRUCTIONS
from benchmarks.ladder.proposer import Manner
from benchmarks.ladder.searches import Arm

SEEDS = range(5)
NULL_SEEDS = range(30)

_PAPER: dict[str, object] = {"preset": "paper"}
_NO_ARCHIVE = _PAPER | {"archive": "none"}
_POLICIES = ("category", "random", "none")
_FREE = Manner(requested=False, typed=False)

ARMS = {
    "free": Arm(_NO_ARCHIVE, _FREE, exact_targets=False),
    "free instructions": Arm(_NO_ARCHIVE, replace(_FREE, operations=ON_INSTRUCTIONS), exact_targets=False),
    "request": Arm(_NO_ARCHIVE, Manner(typed=False), exact_targets=False),
    "constrained": Arm(_NO_ARCHIVE, Manner(typed=False)),
    "structured": Arm(_NO_ARCHIVE),
    "paper": Arm(_PAPER),
    **{f"paper {schedule}": Arm(_PAPER | {"schedule": schedule}) for schedule in ("periodic", "reverse", "shuffle")},
    "paper noisy": Arm(_PAPER, variant="noisy"),
    "paper offline": Arm(_PAPER, manner=None),
    "default": Arm(),
    **{f"default {variant}": Arm(variant=variant) for variant in ("noisy", "deterministic")},
    "default offline": Arm(manner=None),
    "default fixed": Arm({"schedule": "fixed"}),
    "default no racing": Arm({"racing": False}),
    "default no batches": Arm({"diagnosis_batch": 0}),
    "default no joins": Arm({"join": False}),
    "default no archive": Arm({"archive": "none"}),
    "default deterministic undetected": Arm({"detect_determinism": False}, variant="deterministic"),
}
SHIFTS = {
    **{f"shift paper {policy}": Arm(_PAPER | {"archive": policy}) for policy in _POLICIES},
    **{f"shift default {policy}": Arm({"archive": policy}) for policy in _POLICIES},
}

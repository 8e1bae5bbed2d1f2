"""sgpo improves the harness of an LLM agent system by measurement, in the git repository where it lives.

Each command is also a function here. They are imported on first use, so that the command line starts quickly.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from sgpo.errors import InputError, OutageError, SgpoError

if TYPE_CHECKING:
    from sgpo.curation.checking import TaskCheck, check_tasks
    from sgpo.curation.deriving import Derivation, derive_tasks
    from sgpo.curation.history import HistoryDerivation, derive_tasks_from_history
    from sgpo.curation.splitting import TaskSplit, split_tasks
    from sgpo.delivery.gating import gate
    from sgpo.delivery.merging import merge
    from sgpo.delivery.offers import Delivery
    from sgpo.delivery.publishing import publish_gate
    from sgpo.delivery.pulls import pr
    from sgpo.delivery.rejecting import Allowance, Rejection, allow, reject
    from sgpo.delivery.rollback import Rollback, rollback
    from sgpo.delivery.verifying import Verification, verify
    from sgpo.editing import EditResult, Inspection, check, edit, inspect
    from sgpo.ledger.progress import Progress
    from sgpo.ledger.records import GateResult
    from sgpo.ledger.views import elites, log, status
    from sgpo.onboarding.demo import demo
    from sgpo.onboarding.doctor import DoctorResult, doctor
    from sgpo.onboarding.init import InitResult, init
    from sgpo.replay.comparison.show import show
    from sgpo.reporting.page import ReportResult, report
    from sgpo.rubric.views import RubricView, criteria
    from sgpo.search.result import RunResult
    from sgpo.search.run import migrate, optimize
    from sgpo_archive import RepositoryError
    from sgpo_compiler import CheckResult, Request

_HOMES = {
    "sgpo.delivery.gating": ("gate",),
    "sgpo.delivery.merging": ("merge",),
    "sgpo.delivery.offers": ("Delivery",),
    "sgpo.delivery.publishing": ("publish_gate",),
    "sgpo.delivery.pulls": ("pr",),
    "sgpo.delivery.rejecting": ("Allowance", "Rejection", "allow", "reject"),
    "sgpo.delivery.rollback": ("Rollback", "rollback"),
    "sgpo.delivery.verifying": ("Verification", "verify"),
    "sgpo.editing": ("EditResult", "Inspection", "check", "edit", "inspect"),
    "sgpo.ledger.records": ("GateResult",),
    "sgpo.ledger.views": ("elites", "log", "status"),
    "sgpo.onboarding.demo": ("demo",),
    "sgpo.onboarding.doctor": ("DoctorResult", "doctor"),
    "sgpo.onboarding.init": ("InitResult", "init"),
    "sgpo.ledger.progress": ("Progress",),
    "sgpo.replay.comparison.show": ("show",),
    "sgpo.reporting.page": ("ReportResult", "report"),
    "sgpo.search.result": ("RunResult",),
    "sgpo.search.run": ("migrate", "optimize"),
    "sgpo.rubric.views": ("RubricView", "criteria"),
    "sgpo.curation.checking": ("TaskCheck", "check_tasks"),
    "sgpo.curation.deriving": ("Derivation", "derive_tasks"),
    "sgpo.curation.history": ("HistoryDerivation", "derive_tasks_from_history"),
    "sgpo.curation.splitting": ("TaskSplit", "split_tasks"),
    "sgpo_archive": ("RepositoryError",),
    "sgpo_compiler": ("CheckResult", "Request"),
}

__all__ = [
    "Allowance",
    "CheckResult",
    "Delivery",
    "Derivation",
    "DoctorResult",
    "EditResult",
    "GateResult",
    "HistoryDerivation",
    "InitResult",
    "InputError",
    "Inspection",
    "OutageError",
    "Progress",
    "Rejection",
    "ReportResult",
    "RepositoryError",
    "Request",
    "Rollback",
    "RubricView",
    "RunResult",
    "SgpoError",
    "TaskCheck",
    "TaskSplit",
    "Verification",
    "allow",
    "check",
    "check_tasks",
    "criteria",
    "demo",
    "derive_tasks",
    "derive_tasks_from_history",
    "doctor",
    "edit",
    "elites",
    "gate",
    "init",
    "inspect",
    "log",
    "merge",
    "migrate",
    "optimize",
    "pr",
    "publish_gate",
    "reject",
    "report",
    "rollback",
    "show",
    "split_tasks",
    "status",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'sgpo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""What a run has spent, and whether it may spend more."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

# What a rollout uses is known only once it has run, so each is planned at this multiple of the dearest one so far.
_HEADROOM = 2

Account = Literal["proposer", "rubric"]


class BudgetExhausted(Exception):
    """The next step would not fit. The argument is the config key of the limit."""


class Usage(BaseModel):
    """The tokens and the cost of some work."""

    model_config = ConfigDict(frozen=True)

    tokens: int = 0
    cost: float = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(tokens=self.tokens + other.tokens, cost=self.cost + other.cost)

    def __mul__(self, count: int) -> Usage:
        return Usage(tokens=self.tokens * count, cost=self.cost * count)


class Spend(BaseModel):
    """The totals of what a run has used."""

    model_config = ConfigDict(frozen=True)

    rollouts: int = 0
    tokens: int = 0
    """Of rollouts, the judge, the proposer and the rubric together."""
    proposer_tokens: int = 0
    rubric_tokens: int = 0
    cost: float = 0
    seconds: float = 0
    replay_seconds: float = 0
    dearest: Usage = Usage()
    """The most that one rollout has used, scoring included."""
    wasted: Usage = Usage()
    """The part that went on attempts which left no result."""

    def plus_waste_of(self, later: Spend) -> Spend:
        """This spend, plus what was wasted between it and `later`."""
        tokens, cost = later.wasted.tokens - self.wasted.tokens, later.wasted.cost - self.wasted.cost
        return self.model_copy(
            update={"tokens": self.tokens + tokens, "cost": self.cost + cost, "wasted": later.wasted}
        )


@dataclass(frozen=True)
class Limits:
    max_rollouts: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    max_minutes: float | None = None

    def after(self, spend: Spend) -> Limits:
        """The limits that remain after `spend`."""
        return Limits(
            max_rollouts=None if self.max_rollouts is None else self.max_rollouts - spend.rollouts,
            max_tokens=None if self.max_tokens is None else self.max_tokens - spend.tokens,
            max_cost=None if self.max_cost is None else self.max_cost - spend.cost,
            max_minutes=None if self.max_minutes is None else self.max_minutes - spend.seconds / 60,
        )


class Meter:
    """Approves work before it starts and charges it after. Safe to share between threads."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.reserved = 0
        """Rollouts set aside for the gate, with the tokens, cost and time that they will take."""
        self.payer = ""
        self._lock = threading.Lock()
        self._spend = Spend()
        self._started = time.monotonic()
        self._charged: set[str] = set()

    @property
    def spend(self) -> Spend:
        return self._spend.model_copy(update={"seconds": round(time.monotonic() - self._started, 3)})

    @property
    def meters_usage(self) -> bool:
        """Whether there is a limit on tokens or cost."""
        return self.limits.max_tokens is not None or self.limits.max_cost is not None

    @contextmanager
    def reserving(self, rollouts: int) -> Iterator[None]:
        """Set aside `rollouts` while the block runs, with the tokens, cost and time that they will take."""
        self.reserved += rollouts
        try:
            yield
        finally:
            self.reserved -= rollouts

    def resume(self, spend: Spend) -> None:
        self._spend = spend
        self._started = time.monotonic() - spend.seconds

    def owes(self, key: str, payer: str) -> bool:
        """Whether a cached result was paid for by an interrupted attempt at the present step, and not yet counted."""
        return payer == self.payer and key not in self._charged

    def has_charged(self, key: str) -> bool:
        return key in self._charged

    def seconds_left(self) -> float:
        if self.limits.max_minutes is None:
            return math.inf
        pace = self._spend.replay_seconds / max(self._spend.rollouts, 1)
        return self.limits.max_minutes * 60 - self.spend.seconds - 1.25 * pace * self.reserved

    def capacity(self) -> float:
        """How many rollouts the whole budget pays for, if they are like the ones so far."""
        limits, spend = self.limits, self._spend
        minutes = spend.replay_seconds / max(spend.rollouts, 1) / 60
        shares = (
            (limits.max_rollouts, 1),
            (limits.max_tokens, spend.dearest.tokens),
            (limits.max_cost, spend.dearest.cost),
            (limits.max_minutes, minutes),
        )
        return min((limit / each for limit, each in shares if limit is not None and each), default=math.inf)

    def approve_rollouts(self, count: int) -> None:
        """Raise unless `count` more rollouts fit."""
        limit = self.limits.max_rollouts
        if limit is not None and self._spend.rollouts + count + self.reserved > limit:
            raise BudgetExhausted("max_rollouts")
        self.approve_usage(Usage())

    def approve_usage(self, most: Usage) -> None:
        """Raise unless something that uses at most this much fits."""
        self.check_time()
        for key, room, needed in self._usage_limits(most):
            if needed > room:
                raise BudgetExhausted(key)

    def may_start(self, in_flight: int) -> bool:
        """Whether one more rollout fits beside those in flight. Raises if it would not fit even alone."""
        dearest, share = self._spend.dearest, _HEADROOM * (in_flight + 1)
        try:
            self.approve_usage(dearest * share)
        except BudgetExhausted:
            if not in_flight:
                raise
            return False
        return True

    def check_time(self) -> None:
        if self.seconds_left() <= 0:
            raise BudgetExhausted("max_minutes")

    def take_rollout(self, pending: int) -> None:
        """Count one unplanned rollout, if it fits beside the `pending` ones that were approved."""
        with self._lock:
            self.approve_rollouts(pending + 1)
            self._add(Usage(), rollouts=1)

    def charge_rollout(self, key: str, usage: Usage, *, rollouts: int) -> None:
        with self._lock:
            self._charged.add(key)
            old = self._spend.dearest
            dearest = Usage(tokens=max(old.tokens, usage.tokens), cost=max(old.cost, usage.cost))
            self._spend = self._spend.model_copy(update={"dearest": dearest})
            self._add(usage, rollouts=rollouts)

    def charge_waste(self, usage: Usage) -> None:
        with self._lock:
            self._spend = self._spend.model_copy(update={"wasted": self._spend.wasted + usage})
            self._add(usage)

    def charge_model(self, key: str, usage: Usage, account: Account) -> None:
        with self._lock:
            self._charged.add(key)
            self._add(usage, **{f"{account}_tokens": usage.tokens})

    def charge_replay_time(self, seconds: float) -> None:
        with self._lock:
            self._add(Usage(), replay_seconds=round(seconds, 3))

    def _add(self, usage: Usage, **more: float) -> None:
        amounts = {"tokens": usage.tokens, "cost": usage.cost, **more}
        totals = {name: round(getattr(self._spend, name) + amount, 9) for name, amount in amounts.items()}
        self._spend = self._spend.model_copy(update=totals)

    def _usage_limits(self, usage: Usage) -> list[tuple[str, float, float]]:
        """For each limit on usage: its key, what is left beside the reserve, and what `usage` needs of it."""
        held = self.reserved + _HEADROOM if self.reserved else 0
        spend, rooms = self._spend, []
        for unit in ("tokens", "cost"):
            if (limit := getattr(self.limits, f"max_{unit}")) is not None:
                room = limit - getattr(spend, unit) - held * getattr(spend.dearest, unit)
                rooms.append((f"max_{unit}", room, getattr(usage, unit)))
        return rooms

"""The simulated harness: four agents that settle refund tickets. It is copied into the repository under search.

Each part of a refund has a chain of three weaknesses. A ticket is hard in one part, to a depth of none to three links.
The first lapse hides the rest of its chain, so mending it uncovers the next.
"""

from __future__ import annotations

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from .language import JOBS, PARTS, PRACTICES, Practice

CHAIN = 3
DECOYS = 2
"""For each part: lapses that look as bad as a weakness, and do no harm."""
DECOY_RATE = 0.5
EASY_RATE = 0.4
"""How often a practice comes up in a form that the agent gets right untold."""
UNTOLD, SHOWN, TOLD = 0.15, 0.3, 0.95
"""The chance to get a hard form right: with no help, with a worked example of it, and with a rule."""
DILUTION = 0.04 / 1000
"""What each character of an instruction takes from that chance, as a share."""
LUCK, MISHAP = 0.1, 0.05
"""A harmful lapse does no harm after all; a ticket fails for no reason that its trace shows."""


@dataclass(frozen=True)
class World:
    chains: Mapping[str, tuple[Practice, ...]]
    decoys: tuple[Practice, ...]

    @property
    def weaknesses(self) -> list[Practice]:
        return [practice for chain in self.chains.values() for practice in chain]


@dataclass(frozen=True)
class Agent:
    instruction: str
    handoffs: tuple[str, ...]


@cache
def world_of(seed: int, decoys: int = DECOYS) -> World:
    rng, chains = random.Random(f"world {seed}"), {}
    harmless = [practice for practice in PRACTICES if practice.part is None]
    for part in PARTS:
        own = [practice for practice in PRACTICES if practice.part == part]
        drawn = rng.sample(own, len(own))
        chains[part] = tuple(practice for practice in own if practice in drawn[:CHAIN])
        harmless += drawn[CHAIN : CHAIN + decoys]
    return World(chains, tuple(harmless))


def read_agents(files: Mapping[str, str]) -> dict[str, Agent]:
    agents = {}
    for text in files.values():
        _, header, instruction = text.split("---\n", 2)
        values = dict(re.findall(r"(?m)^(\w+):(.*(?:\n[ \t]*-.*)*)", header))
        agents[values["name"].strip()] = Agent(instruction, tuple(re.findall(r"\w[\w-]*", values.get("handoffs", ""))))
    return agents


def briefings(agents: Mapping[str, Agent]) -> dict[str, str]:
    """The agents that run, in order, with what each is told. An added agent also checks the one before it."""
    order = ["intake"] if "intake" in agents else []
    for name in order:
        order += [target for target in agents[name].handoffs if target in agents and target not in order]
    told = {name: agents[name].instruction for name in order}
    for name in order:
        told[name] += "".join(agents[to].instruction for to in agents[name].handoffs if to in told and to not in JOBS)
    return told


def refund(number: int) -> dict[str, str]:
    return {
        "amount": f"{20 + number * 37 % 400} EUR",
        "recipient": f"C{number * 91 % 997}",
        "date": f"May {number % 28 + 1}",
    }


def settle(agents: Mapping[str, Agent], ticket: Mapping[str, int], seed: int) -> dict[str, Any]:
    world, number, told = world_of(ticket["world"], ticket["decoys"]), ticket["number"], briefings(agents)
    hard, easy = _occasions(ticket["world"], ticket["decoys"], number)
    spoiled: set[str | None] = set()
    derailed: set[str | None] = set()
    trace = []
    for name, instruction in told.items():
        # As with a real model, any change to an instruction changes that agent's luck.
        rng, notes = random.Random(f"{number} {seed} {instruction}"), []
        for practice in (practice for practice in (*hard, *easy) if practice.agent == name):
            harmful = practice not in world.decoys
            if harmful and practice.part in derailed:
                continue
            kept = practice in easy or rng.random() < _chance(practice, instruction)
            notes.append(practice.kept if kept else practice.lapse)
            if harmful and not kept:
                derailed.add(practice.part)
                spoiled |= set() if rng.random() < LUCK else {practice.part}
        rng.shuffle(notes)
        trace.append({"agent": name, "output": " ".join([*notes, "Passed the work on."])})
    rng = random.Random(f"{number} {seed}")
    if rng.random() < MISHAP:
        spoiled.add(rng.choice(PARTS))
    if [name for name in told if name in JOBS and JOBS[name] in told[name]] != list(JOBS):
        spoiled.update(PARTS)
    output = {part: refund(number + (part in spoiled))[part] for part in PARTS}
    # Each agent is sent its instruction and the whole trace, at four characters a token.
    return {"output": output, "trace": trace, "tokens": sum(len(text) + len(str(trace)) for text in told.values()) // 4}


@cache
def _occasions(seed: int, decoys: int, number: int) -> tuple[list[Practice], list[Practice]]:
    """The practices that a ticket calls for in a hard form, and in an easy one."""
    world, rng = world_of(seed, decoys), random.Random(f"ticket {seed} {number}")
    depth, part = divmod(number % ((CHAIN + 1) * len(PARTS)), len(PARTS))
    draws = {practice: (rng.random(), rng.random()) for practice in PRACTICES}
    hard = [*world.chains[PARTS[part]][:depth], *(decoy for decoy in world.decoys if draws[decoy][0] < DECOY_RATE)]
    return hard, [p for p in (*world.weaknesses, *world.decoys) if p not in hard and draws[p][1] < EASY_RATE]


def _chance(practice: Practice, instruction: str) -> float:
    chance = TOLD if practice.rule in instruction else SHOWN if practice.kept in instruction else UNTOLD
    return chance * (1 - DILUTION * len(instruction))


@cache
def _exported() -> dict[str, Agent]:
    return read_agents({path.name: path.read_text(encoding="utf-8") for path in Path("agents").glob("*.md")})


def run(task: dict[str, Any]) -> dict[str, Any]:
    return settle(_exported(), task["metadata"], task["seed"])


def score(task: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    """Pass or fail. The feedback names the symptom, never the cause."""
    wrong = [part for part in PARTS if result["output"][part] != task["expected"][part]]
    return {"score": float(not wrong), "feedback": " ".join(f"The {part} is wrong." for part in wrong)}

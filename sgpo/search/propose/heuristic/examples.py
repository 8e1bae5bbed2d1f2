"""Choosing worked examples from the optimization tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from sgpo.digests import derive_random
from sgpo.project.config import Config
from sgpo.project.secrets import HIDDEN
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agent_of, agents_in
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.answers import gives_final_answer
from sgpo.search.propose.heuristic.vocabulary import Example, Vocabulary
from sgpo.text import as_text
from sgpo.turns import in_turns
from sgpo_compiler import Request, examples_in, without_examples

_SETS = 6
"""The selections that are tried on one parent."""
_FREE_FORM = 4
"""How many examples to show when the answers are neither a few labels nor structured."""
_FRAME = 200
"""About the characters that open and close a block."""
_GROWTH = 4
"""A block grows to this many for each label, or this many times the free-form number, and is then chosen anew."""


def example_sets(request: Request, evidence: Evidence, config: Config, seed: object = 0) -> Iterator[list[Example]]:
    """Different selections that fit the caps. Each covers as many different answers, or keys and labels, as it can.

    For an agent that has examples, the first keeps them and adds cases that still fail. Unless the answers are free
    in form it does so for half of the seeds only, since another draw of examples often gains more.
    """
    if sum(c.parent.tree == evidence.parent.tree for c in evidence.attempts(request)) >= _SETS:
        return
    known = _examples_by_task(request.targets[0], evidence, config)
    failing = [known[rollout.task.id] for rollout in evidence.failures if rollout.task.id in known]
    examples = list(known.values())
    kinds = len({example["output"] for example in examples})
    labelled = kinds * 2 <= len(examples)
    vocabulary = None if labelled else Vocabulary.of(examples)
    free_form = not (labelled or vocabulary)
    size = kinds if labelled else vocabulary.examples_needed(examples) if vocabulary else _FREE_FORM
    instruction = evidence.graph.agent(request.targets[0]).instruction or ""
    held, rng = _existing_examples(instruction), derive_random("examples", seed)
    fitting = partial(_within_caps, config=config, kept=len(without_examples(instruction)))
    rng.shuffle(failing)
    if held and (free_form or rng.random() < 0.5):
        inputs, outputs = ({example[key] for example in held} for key in ("input", "output"))
        uncovered = {e["output"]: e for e in examples if labelled and e["output"] not in outputs}
        new = {e["input"]: e for e in (*uncovered.values(), *_alternating_answers(failing)) if e["input"] not in inputs}
        if added := fitting(list(new.values()), min(size, _GROWTH * size - len(held)), kept=len(instruction)):
            yield [*held, *added]
    for _ in range(_SETS):
        rng.shuffle(examples)
        if free_form:
            chosen = fitting(_alternating_answers(sorted(examples, key=lambda example: example not in failing)), size)
        elif vocabulary:
            # The best of all would be much the same every time, so each draw chooses from two thirds.
            pool = examples[: max(2 * size, 2 * len(examples) // 3)]
            chosen = fitting(list(islice(vocabulary.covering(pool), 4 * size)), 2 * size)
        else:
            chosen = fitting(_alternating_answers(examples), 2 * size)
        if labelled and len({example["output"] for example in chosen}) < kinds:
            shortest = _alternating_answers(sorted(examples, key=lambda example: len(example["input"])))
            chosen = fitting(shortest, kinds, share=0.5 if held else 0.85)
        if chosen:
            rng.shuffle(chosen)
            yield chosen


def _existing_examples(instruction: str) -> list[Example]:
    pairs = examples_in(instruction).strip().rpartition("\n\n")[0].split("\n\nInput: ")[1:]
    parts = (pair.partition("\nReply: ") for pair in pairs)
    return [{"input": given, "output": reply} for given, _, reply in parts if given.strip() and reply.strip()]


def _alternating_answers(examples: Sequence[Example]) -> list[Example]:
    by_answer = defaultdict(list)
    for example in examples:
        by_answer[example["output"]].append(example)
    return in_turns(by_answer.values())


def _examples_by_task(target: str, evidence: Evidence, config: Config) -> dict[str, Example]:
    """A worked example for each task that can give one.

    A task that was not replayed can, if the target gave the final answer in all that were.
    """
    rollouts = {rollout.task.id: rollout for rollout in (*evidence.successes, *evidence.failures)}
    final = gives_final_answer(target, evidence)
    found = {}
    replayed = [rollout.task for rollout in (*evidence.failures, *evidence.successes)]
    for task in {task.id: task for task in (*replayed, *evidence.tasks)}.values():
        rollout = rollouts.get(task.id)
        expected = evidence.replies.get(task.id) if final else None
        answer = _answer(rollout, target, evidence, config) if rollout else expected
        if answer and HIDDEN not in answer and (given := as_text(task.input).strip()):
            found[task.id] = {"input": given, "output": answer}
    return found


def _answer(rollout: Rollout, target: str, evidence: Evidence, config: Config) -> str | None:
    """What the target should have said: the expected answer if it speaks last, else what it said when all went well."""
    passed = rollout.grade.score >= config.score.passing
    acted = agents_in(rollout.trace, evidence.graph)
    if acted and acted[-1] != target:
        said = [step.output for step in rollout.trace if step.output and agent_of(step, evidence.graph) == target]
        return as_text(said[-1]).strip() if passed and said else None
    return evidence.replies.get(rollout.task.id) or (as_text(rollout.outcome.answer.output).strip() if passed else None)


def _within_caps(
    examples: Sequence[Example], wanted: int, config: Config, kept: int, share: float = 0.5
) -> list[Example]:
    """Up to `wanted` examples that fit the caps, beside the `kept` characters of an instruction.

    What `share` leaves of the line cap is for removing an earlier block, and for quotes and indentation.
    """
    lines, characters = config.search.max_changed_lines * share - 6, config.search.max_added_characters * 0.6
    if longest := config.search.max_instruction_characters:
        characters = min(characters, longest - kept - _FRAME)
    chosen: list[Example] = []
    for example in examples:
        text = example["input"] + example["output"]
        if len(chosen) < wanted and text.count("\n") + 3 <= lines and len(text) + 30 <= characters:
            lines, characters = lines - text.count("\n") - 3, characters - len(text) - 30
            chosen.append(example)
    return chosen

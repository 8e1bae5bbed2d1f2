"""examples: one block of worked examples, in place of an earlier one."""

from __future__ import annotations

from pydantic import Field

from ..editing.draft import Draft
from ..prose import EXAMPLES_END, EXAMPLES_START, with_examples, with_rule, without_examples
from .base import Content, Operation, Prose, only_adds


class Example(Content):
    input: Prose
    output: Prose


class ExamplesContent(Content):
    examples: tuple[Example, ...] = Field(min_length=1)
    rule: Prose | None = None


class Examples(Operation[ExamplesContent]):
    name = "examples"
    content = ExamplesContent
    quotes_tasks = True
    in_place = True
    supersedes = True
    can_save = True
    summary = "Give {first} worked examples"
    purpose = (
        "Ends an instruction with a block of worked examples, in place of any earlier block. It alone may quote the "
        'tasks. Each example takes three lines: "Input: …", "Reply: …" and a blank one. sgpo puts '
        f'"{EXAMPLES_START}" before them and "{EXAMPLES_END}" after them, which takes four lines more.'
    )
    ask = (
        "Give all the examples of the new block, in order. Each takes three lines, and one more for each line break "
        "in it. The block's opening and closing take four. An input is what this very agent is sent, and an output "
        "exactly what it should reply. You may copy a task whole or make one up, but not alter one slightly. "
        '"rule" is a sentence to add before the block, or null.'
    )
    example = '{"examples": [{"input": "Where is my parcel?", "output": "shipping"}], "rule": null}'

    def apply(self, draft: Draft, targets: tuple[str, ...], content: ExamplesContent) -> None:
        key = draft.key(targets[0])
        text = draft.text(key)
        if content.rule and content.rule.strip() not in text:
            text = with_rule(text, content.rule)
        draft.set_text(key, with_examples(text, ((pair.input, pair.output) for pair in content.examples)))

    def broken_rule(self, old: str, new: str, position: int) -> str | None:
        return None if only_adds(without_examples(old), new) else "keep the text around the examples"

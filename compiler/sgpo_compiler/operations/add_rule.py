"""add-rule: one more rule at the end of an instruction."""

from __future__ import annotations

from ..editing.draft import Draft
from ..errors import refusal
from ..prose import passages, with_rule
from .base import Content, Operation, Prose, only_adds


class RuleContent(Content):
    rule: Prose


class AddRule(Operation[RuleContent]):
    name = "add-rule"
    content = RuleContent
    in_place = True
    can_save = True
    summary = "Add a rule to {first}"
    purpose = "Adds a rule at the end of an instruction, and leaves the rest."
    ask = "Give the rule, which speaks to the agent and may be several sentences."
    example = '{"rule": "Confirm the amount before you refund it."}'

    def apply(self, draft: Draft, targets: tuple[str, ...], content: RuleContent) -> None:
        key = draft.key(targets[0])
        text = draft.text(key)
        parts = passages(content.rule)
        if content.rule.strip() in text and parts and set(parts) <= set(passages(text)):
            raise refusal("no-change", f"{targets[0]} already has this rule.")
        draft.set_text(key, with_rule(text, content.rule))

    def broken_rule(self, old: str, new: str, position: int) -> str | None:
        return None if only_adds(old, new) else "keep the existing text"

"""Pairing the steps of two traces, and cutting long texts."""

import pytest

from sgpo.replay.comparison.alignment import align
from sgpo.replay.comparison.excerpts import excerpts
from sgpo.replay.rollout import Step


def call(name, result="done", **arguments):
    return Step(agent="desk", kind="tool", name=name, input=arguments, output=result)


def reply(text, system="Be kind.", model="big"):
    return Step(agent="desk", kind="model", name=model, input=[{"role": "system", "content": system}], output=text)


def differences(before, after):
    return [step.difference for step in align(before, after)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([call("find", a=1, b=2), reply("Hi")], [call("find", b=2, a=1), reply("Hi")], [None, None]),
        ([call("find", room=1), reply("Hi")], [call("find", room=2), reply("Hi")], ["arguments", None]),
        ([call("find", "one"), reply("Hi")], [call("find", "two"), reply("Ho")], ["result", "result"]),
        ([call("find"), reply("Hi")], [call("book"), reply("Hi")], ["step", None]),
        ([call("book"), reply("Hi")], [call("ask"), call("book"), reply("Hi")], ["step", None, None]),
        ([call("find", room=1), call("find", room=2)], [call("find", room=2)], ["step", None]),
        ([call("a"), call("b")], [call("a"), call("x"), call("a"), call("b")], [None, "step", "step", None]),
        ([call("find")], [], ["step"]),
    ],
)
def test_only_the_steps_that_changed_differ(before, after, expected):
    assert differences(before, after) == differences(after, before) == expected


@pytest.mark.parametrize(
    "told",
    [
        lambda text: reply("Hi", system=text),
        lambda text: reply("Hi", model=text),
        lambda text: Step(kind="input", input=[text, "Hello"]),
        lambda text: Step(agent="desk", input=text, output="Hi"),
        lambda text: Step(kind="generation", name="chat", input=[{"role": "system", "content": text}]),
    ],
)
def test_another_prompt_or_model_is_the_edit_and_no_difference(told):
    assert differences([told("old"), call("find")], [told("new"), call("book")]) == [None, "step"]


def test_an_observed_handoff_is_one_step():
    (step,) = align([reply(""), call("transfer_to_billing")], [])
    assert (step.before.kind, step.before.name, step.before.arguments) == ("handoff", "billing", None)


@pytest.mark.parametrize("limit", range(100, 110))
def test_excerpts_of_two_texts_keep_their_difference_and_whole_words(limit):
    before, after = excerpts(*(f"{'identical ' * 200}{word}{' remainder' * 200}" for word in ("Oslo", "Lima")), limit)
    assert len(before) <= limit
    assert set(before.split()) == {"…", "identical", "Oslo", "remainder"}
    assert after == before.replace("Oslo", "Lima")

"""What a text can do without."""

import pytest

from sgpo_compiler import Files, Passage, discover
from sgpo_compiler.prose import with_examples
from sgpo_compiler.shortening.examples import frames, without, without_examples_of_any_form, worked_examples
from sgpo_compiler.shortening.repeats import repeats, without_repeats
from sgpo_compiler.shortening.requirements import Doubt, doubts

RULE = "Never promise a refund."


def doubted(old, new, exercised="billing shipping"):
    graphs = (discover(Files.of({"agents/a.md": f"---\nname: a\ndescription: A.\n---\n{t}\n"})) for t in (old, new))
    return [doubt.passage.text for doubt in doubts(*graphs, exercised)]


@pytest.mark.parametrize(
    "block",
    [
        "## Examples\n\nUser: My bill is wrong\nAssistant: billing\n\nUser: Where is it?\nAssistant: shipping",
        'Here are some examples:\n- "My bill is wrong" -> billing\n- "Where is it?" => shipping',
        'Example 1: "My bill is wrong" -> billing\nExample 2: "Where is it?" -> shipping',
        "Examples:\nInput:\nMy bill is wrong\nOutput:\nbilling\n\nInput:\nWhere is it?\nOutput:\nshipping",
        "Example 1:\nQ: My bill is wrong\nA: billing\n\nExample 2:\nQ: Where is it?\nA: shipping",
        "<example>\nMy bill is wrong\nbilling\n</example>\n<example><in>Where?</in><out>shipping</out></example>",
        "Examples:\n**Ticket:** My bill\nis wrong\n**Queue:** billing\n**Ticket:** Where is it?\n**Queue:** shipping",
        with_examples("", [("My bill\nis wrong", "billing"), ("Where is it?", "shipping")]),
    ],
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_examples_are_found_and_the_rule_after_them_is_none(block, gap):
    text = f"You route.\n\n{block}{gap}{RULE}"
    found = worked_examples(text)
    assert [example.reply for example in found] == ["billing", "shipping"]
    short = without(text, {*((e.start, e.end) for e in found), *frames(text)})
    assert short.split() == f"You route. {RULE}".split()
    assert doubted(text, short) == []
    assert doubted(text, "You route.") == [RULE]


@pytest.mark.parametrize(
    "text",
    [
        "## FAQ\nQ: When do you open?\nA: At nine.\nQ: Do you ship abroad?\nA: No.\nQ: Why?\nA: Tax.",
        "Routes:\n- refund requests -> billing\n- lost parcels -> shipping",
        "Examples:\n## Policy\nIf: it is late\nThen: refund\nIf: it is lost\nThen: resend",
        "Examples of what you must not do:\n- Swear.\n- Promise a refund.",
        "Classify this.\nInput: {text}\nOutput:",
    ],
)
def test_facts_and_rules_in_the_form_of_pairs_are_not_examples(text):
    assert worked_examples(text) == []


@pytest.mark.parametrize("reply", ["I cannot help with that, as it could hurt someone.", "fraud"])
def test_the_only_example_of_an_untested_reply_is_a_requirement(reply):
    usual = "You route.\nExamples:\n" + "".join(f"Input: case {n}\nOutput: billing\n" for n in range(3))
    assert doubted(f"{usual}Input: a rare case\nOutput: {reply}", usual) == [f"Input: a rare case\nOutput: {reply}"]


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("Be kind. Be brief. Be kind. Be brief.\nBe kind.", "Be kind. Be brief."),
        ("Rules:\n- Be kind.\n- Be kind.\n\nRules:\n- Be kind.\n\nEnd it.", None),
        ("# Late\nAsk why.\n# Lost\nAsk why.", "# Late\nAsk why.\n# Lost\nAsk why."),
        ("1. Save it.\n2. Edit it.\n3. Save it.", "1. Save it.\n2. Edit it.\n3. Save it."),
        ("Use {name}.\nUse {name}.", "Use {name}.\nUse {name}."),
    ],
)
def test_only_a_true_repeat_goes(text, short):
    left = without_repeats(text, repeats(text))
    assert left == short if short else left.count("Be kind.") == 1
    assert doubted(text, left) == []


@pytest.mark.parametrize(
    ("new", "lost"),
    [
        ("Always greet customer by name.", False),
        ("Greet the customer by name.", True),
        ("Never greet the customer by name.", True),
    ],
)
def test_without_a_model_only_the_same_words_count_as_a_rewording(new, lost):
    assert bool(doubted("Please make sure to always greet the customer by name.", new)) == lost


PAIRS = "Input: a\nOutput: billing\n\nInput: b\nOutput: billing\n\nInput: c\nOutput: shipping\n"


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ('Rules:\n- "chest pain" -> tell them to call an ambulance', "call an ambulance"),
        ('Examples:\n"twice" -> billing\n\nIf they are hurt -> give the line', "give the line"),
        ("Examples of what to avoid:\n- A large refund -> ask a person about it first", "ask a person"),
        (
            f"Examples:\n{PAIRS}\nIMPORTANT: Hide cards.\nNote: Be fair.\nIMPORTANT: Be calm.\nNote: Be quick.",
            "Be fair",
        ),
        ("Examples:\nInput: a\nOutput:\nbilling\n\nInput: b\nOutput:\nshipping\nHide card numbers.", "Hide card"),
        (f"Reply in small letters, like these examples:\n{PAIRS}", "small letters"),
        (f"Examples:\n{PAIRS}\nInput: I will sue\nOutput: LEGAL_HOLD", "LEGAL_HOLD"),
        (f"Examples:\n{PAIRS}\nInput: I am in danger\nOutput: Please ring the crisis line right now.", "crisis line"),
    ],
)
def test_a_rule_among_examples_does_not_go_with_them(text, rule):
    bare = without_examples_of_any_form(f"You route.\n{text}")
    assert rule in bare or any(rule in passage for passage in doubted(f"You route.\n{text}", bare))


@pytest.mark.parametrize(
    "text",
    [
        "If it is a refund, look it up. Ask a person.\nIf they will sue, say sorry. Ask a person.",
        "If it is a refund, look it up.\nAsk a person.\nIf they will sue, say sorry.\nAsk a person.",
        "- Large refunds\n  - Ask a person.\n- Deleted accounts\n  - Ask a person.",
        "Q: Can I return a hat?\nA: Ask a person.\nQ: And a ring\nA: Ask a person.",
    ],
)
def test_the_same_words_about_another_case_are_no_repeat(text):
    assert repeats(text) == []
    assert doubted(text, text[: text.rindex("Ask a person.")].rstrip(" -A:\n")) != []


@pytest.mark.parametrize(
    ("quote", "met"),
    [("No medical advice.", True), ("Never use emoji.", False), ("Always give medical advice.", False)],
)
def test_a_rewording_has_the_same_subject_and_sense(quote, met):
    assert Doubt(Passage("a", "Never give medical advice."), quote).is_met_by(quote) == met

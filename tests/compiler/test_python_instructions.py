import pytest

from benchmarks.sweep import sweep
from sgpo_compiler import Files, Settings, discover, feasible
from tests.compiler.edits import edited, refused, replaced, request
from tests.compiler.harnesses import DESK

HEAD = (
    "import inspect, json, os, yaml\nfrom pathlib import Path\nfrom textwrap import dedent\nfrom agents import Agent\n"
)
TEXT = "One.\nTwo."
STORES = {
    "app/prompts.py": 'P = "One.\\nTwo."\nclass Texts:\n    P = P\n',
    "app/p.txt": "One.\nTwo.\n",
    "app/p.json": '{"a": "One.\\nTwo."}',
    "app/p.yaml": "# keep\na:\n  block: |\n    One.\n    Two.\n"
    "  folded: >-\n    One.\n    Two.\n  plain: One. Two. # too\n",
}
YAML = 'C = yaml.safe_load(open("p.yaml"))'


def app(setup, expression):
    return {**STORES, "app/main.py": f'{HEAD}{setup}\na = Agent(name="a", instructions={expression})\n'}


@pytest.mark.parametrize(
    ("setup", "expression", "text", "file"),
    [
        ("", "'One.\\n' \"Two.\"", TEXT, "main.py"),
        ('D = {"a": "One.\\nTwo."}\nD["b"] = "y"', 'D["a"]', TEXT, "main.py"),
        ("", 'r"One \\d. Two."', "One \\d. Two.", "main.py"),
        ("", '"""\\\nOne.\nTw\\x6f."""', TEXT, "main.py"),
        ('A = "One.\\n"\nA += "Two."', "A", TEXT, "main.py"),
        ('A = "One.\\n"', 'A + "Two."', TEXT, "main.py"),
        ("", 'os.sep + " One. Two. " + os.name', "{os.sep} One. Two. {os.name}", "main.py"),
        (
            "n = 1",
            "f\"One {n:>3} {{}}. Two {os.environ['X']}. Go. On.\"",
            "One {n} {}. Two {os_environ}. Go. On.",
            "main.py",
        ),
        ('T = "One {n} {{}}. Two. Go."', "T.format(n=1)", "One {n} {}. Two. Go.", "main.py"),
        ("", 'dedent("""\n    One.\n    Two.\n    """).strip()', TEXT, "main.py"),
        ("", 'inspect.cleandoc("""One.\n    Two.\n    """)', TEXT, "main.py"),
        ('def f(context, agent):\n    text = "One.\\nTwo."\n    return text', "f", TEXT, "main.py"),
        ("", 'lambda context, agent: "One.\\nTwo."', TEXT, "main.py"),
        ('def framed(prompt):\n    return f"Hi. {prompt}"', 'framed("One.\\nTwo.")', TEXT, "main.py"),
        ('D = {"a": "One.\\nTwo."}', 'D["a"]', TEXT, "main.py"),
        ("", '"\\n".join(["One.", \'Two.\'])', TEXT, "main.py"),
        (
            'L = (\n    "One.",\n    f"Two {os.sep}.",\n    "Go.",\n)',
            '" ".join(L)',
            "One. Two {os.sep}. Go.",
            "main.py",
        ),
        ("", '"".join(["One.\\n", "Two."])', TEXT, "main.py"),
        ("", '"One %s, %3d%%. Two. Go." % (os.sep, 1)', "One {os.sep}, {value_1}%. Two. Go.", "main.py"),
        ("", '"One %(n)s. Two. Go." % {"n": 1}', "One {n}. Two. Go.", "main.py"),
        ('class C:\n    def text(self):\n        return "One.\\nTwo."', "C().text()", TEXT, "main.py"),
        ('P = ""\ntry:\n    P = open("p.txt").read()\nexcept OSError:\n    P = "x"', "P", TEXT, "p.txt"),
        ('def f():\n  try:\n    return open("p.txt").read()\n  except OSError:\n    return ""', "f()", TEXT, "p.txt"),
        ("from .prompts import P as Q", "Q", TEXT, "prompts.py"),
        ("from . import prompts", "prompts.Texts.P", TEXT, "prompts.py"),
        ("import app.prompts", "app.prompts.P", TEXT, "prompts.py"),
        ("from prompts import *", "P", TEXT, "prompts.py"),
        ("", '(Path(__file__).resolve().parent / "p.txt").read_text()', TEXT, "p.txt"),
        ("", 'Path("app/p.txt").read_text() + "Go."', "One.\nTwo.\nGo.", "p.txt"),
        ('with open(os.path.join(os.path.dirname(__file__), "p.txt")) as f:\n    P = f.read()', "P", TEXT, "p.txt"),
        ('def load(name):\n    return Path(__file__).with_name(f"{name}.txt").read_text()', 'load("p")', TEXT, "p.txt"),
        (YAML, 'C["a"]["block"]', TEXT, "p.yaml"),
        (YAML, 'C["a"].get("folded")', "One. Two.", "p.yaml"),
        (YAML, 'C["a"]["plain"]', "One. Two.", "p.yaml"),
        ("", 'json.loads(Path("p.json").read_text())["a"]', TEXT, "p.json"),
    ],
)
def test_an_instruction_is_followed_and_edited_where_it_lives(setup, expression, text, file):
    files = Files.of(app(setup, expression))
    agent = discover(files).agent("a")
    assert (agent.instruction, agent.instruction_file, agent.reason) == (text, f"app/{file}", None)
    assert sweep(files)["single-rewrite"] == 1


@pytest.mark.parametrize(
    ("setup", "expression", "reason"),
    [
        ("", '"x" if os.name else "y"', "run time"),
        ("", 'os.getenv("P", "x")', "os.getenv"),
        ("from elsewhere import P", "P", "outside this repository"),
        ('P = "x"\nif os.name:\n    P = "y"', "P", "no one definition"),
        ('def f(c, a):\n    if c:\n        return "x"\n    return "y"', "f", "exactly one return"),
        ('L = ["x"]\nL.append("y")', '" ".join(L)', "collected at run time"),
        ("", '" ".join(["x", os.sep])', "more than string literals"),
        ("", '"%s and %s" % os.uname()', "%"),
        ('class C(dict):\n    P = "x"', "C().P", "no one definition"),
        ("def f():\n    return f()", "f()", "itself"),
        ("", '("{} and " + "{}").format(1, 2)', "format"),
        ("", '"x")\na.instructions = ("y"', "overwritten at app/main.py:7"),
        ('D = {"a": "x"}\nD["a"] = "y"', 'D["a"]', "overwritten at app/main.py:6"),
        ('D = {"a": "x"}\nD.update(a="y")', 'D["a"]', "overwritten"),
        (f'{YAML}\nC["a"]["block"] = "y"', 'C["a"]["block"]', "overwritten"),
        ('import prompts\nprompts.P = "y"', "prompts.P", "overwritten"),
        ("def reset(context, agent):\n    agent.instructions = 'y'", '"x", hooks=reset', "overwritten"),
    ],
)
def test_what_is_not_understood_is_not_editable(setup, expression, reason):
    files = app(setup, expression)
    assert reason in discover(Files.of(files)).agent("a").reason
    assert refused(files, request("add-rule", "a", rule="Go.")).violations[0].kind == "not-editable"


@pytest.mark.parametrize(
    ("text", "written"),
    [("Take {value_0} of {value_1} {}.", "Take {} of {:d} {{}}."), ("Of {value_1}, {value_0}.", "Of {1:d}, {0}.")],
)
def test_fields_without_names_get_numbers_only_if_their_order_changes(text, written):
    files = app("", '"Give {} of {:d}.".format(1, 2)')
    changed = edited(files, request("rewrite", "a", instructions={"a": text}))
    assert changed == replaced(files, ("Give {} of {:d}.", written))


def test_only_the_changed_words_are_written():
    files = edited(DESK, request("rewrite", "triage", instructions={"triage": "Route the message.\nBe very brief."}))
    assert files == replaced(DESK, ("Be brief.", "Be very brief."))


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("block", "|\n    One.\n    Two.", "|\n    One.\n    Three: 3."),
        ("folded", ">-\n    One.\n    Two.", ">-\n    One.\n    Three: 3."),
        ("plain", "One. Two. #", '"One. Three: 3." #'),
    ],
)
def test_yaml_keeps_comments_and_style(key, old, new):
    files = app(YAML, f'C["a"]["{key}"]')
    text = discover(Files.of(files)).agent("a").instruction.replace("Two.", "Three: 3.")
    assert edited(files, request("rewrite", "a", instructions={"a": text})) == replaced(files, (old, new))


def test_a_placeholder_in_an_example_is_literal():
    edit = request("examples", "a", examples=[{"input": "{n}", "output": "{x}"}])
    code = edited(app("n = 1", 'f"""Count to {n}."""'), edit)["app/main.py"]
    assert "Count to {n}." in code
    assert "Input: {{n}}\nReply: {{x}}" in code


SHARED = f'{HEAD}P = "One. Two."\na = Agent(name="a", instructions=P)\nb = Agent(name="b", instructions=%s)\n'


@pytest.mark.parametrize("use", ["P", 'f"{P} More."', 'P + "More."'])
def test_a_shared_constant_is_not_edited_for_one_agent(use):
    files = {"m.py": SHARED % use}
    assert "b changed" in str(refused(files, request("add-rule", "a", rule="Go.")))
    assert request("add-rule", "a") not in feasible(discover(Files.of(files)))


def test_a_shared_constant_is_edited_for_both():
    files = edited({"m.py": SHARED % "P"}, request("rewrite", "a", "b", instructions={"a": "Go.", "b": "Go."}))
    assert 'P = "Go."' in files["m.py"]


def test_a_protected_file_decides_by_where_the_text_is():
    files = Files.of(app("from .prompts import P", "P"))
    assert discover(files, Settings(protected=("main.py",))).agent("a").editable
    assert "app/prompts.py" in discover(files, Settings(protected=("prompts.py",))).agent("a").reason


def test_a_joined_list_gets_an_element_for_a_new_line():
    files = app("", "\"\\n\".join([\n    'One.',\n    'Two.',\n])")
    assert "    'Two.',\n    'Go.',\n])" in edited(files, request("add-rule", "a", rule="Go."))["app/main.py"]


def test_values_that_are_filled_by_position_keep_their_order():
    files = app("x = y = 1", '"%s, %s" % (x, y)')
    assert '"%s, %s: 5%%"' in edited(files, request("rewrite", "a", instructions={"a": "{x}, {y}: 5%"}))["app/main.py"]
    assert "by position" in str(refused(files, request("rewrite", "a", instructions={"a": "{y}, {x}"})))


def test_a_folder_that_imports_itself_by_its_own_name_is_followed():
    main = "from agents import Agent\nfrom desk.prompts import P\nfrom kit.prompts import Q\n"
    main += 'a = Agent(name="a", instructions=P)\nb = Agent(name="b", instructions=Q)\n'
    files = {"main.py": main, "prompts.py": 'P = "One."\n'}
    assert edited(files, request("rewrite", "a", instructions={"a": "Two."})) == replaced(files, ("One.", "Two."))
    assert "outside this repository" in discover(Files.of(files)).agent("b").reason

"""Which mentions of a model's name declare it."""

import pytest

from sgpo_compiler import Files, Scorer, Settings, discover
from sgpo_compiler.model_names import namings, renamed

AGENT = {"agents/a.md": "---\nname: a\ndescription: Helps.\n---\nYou help.\n"}


def migrated(files, settings=None, runners=()):
    harness = discover(Files.of(AGENT | files), settings or Settings()).harness
    places = [naming for naming in namings(harness, "gpt-4o", runners) if not naming.left]
    return {path: data.decode() for path, data in renamed(harness, places, "NEW").items()}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app.py", 'agent = make(name="a", model="gpt-4o")'),
        ("app.py", "MODEL: str = 'openai:gpt-4o'  # the default\r\n"),
        ("app.py", 'llm = init_chat_model("openai/gpt-4o", temperature=0)'),
        ("app.py", 'name = os.getenv(\n    "MODEL",\n    "gpt-4o",\n)'),
        ("app.py", 'name = os.getenv("MODEL") or "gpt-4o"'),
        ("app.py", 'body = {"model": "gpt-4o", "n": 1}'),
        ("app.py", 'MODEL = (\n    "gpt-4o"\n)'),
        ("app.ts", "const model = openai(`gpt-4o`);"),
        ("app.ts", 'const name = fast ? "gpt-4o" : other;'),
        ("app.ts", 'const name = process.env.MODEL ?? "gpt-4o";'),
        ("main.go", 'request := Request{Model: "gpt-4o"}'),
        ("config/agents.yaml", "writer:\n  llm: openai/gpt-4o # fast\n"),
        ("config.yaml", "model:\n  name: gpt-4o\n"),
        ("config.toml", '[llm]\nname = "gpt-4o"\n'),
        ("config.toml", '[judge]\nn = 1\n[agent]\nmodel = "gpt-4o"\n'),
        ("app.py", 'RETRIEVAL_MODEL = "gpt-4o"'),
        ("config.json", '{"model": "gpt-4o"}'),
        ("run.sh", "agent --model gpt-4o --quiet"),
        ("agents/b.md", "---\nname: b\ndescription: Helps.\nmodel: gpt-4o\n---\nYou help.\n"),
    ],
)
def test_a_declaration_is_changed_and_nothing_beside_it(path, text):
    assert migrated({path: text}) == {path: text.replace("gpt-4o", "NEW")}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app.py", 'model = "gpt-4o-mini"\nother = "chatgpt-4o"\ndated = "gpt-4o.1"'),
        ("app.py", '# model = "gpt-4o"\nx = 1  # was model="gpt-4o"'),
        ("app.py", 'PRICES = {"gpt-4o": 2.5}\ncost = PRICES["gpt-4o"]'),
        ("app.py", 'if model == "gpt-4o" or model in ("a", "gpt-4o"):\n    pass'),
        ("app.py", 'KNOWN = [\n    "gpt-4o",\n    "other",\n]'),
        ("app.py", 'encoding = tiktoken.encoding_for_model("gpt-4o")'),
        ("app.py", 'help = "The default is gpt-4o"'),
        ("app.py", 'JUDGE_MODEL = "gpt-4o"'),
        ("app.py", 'JUDGE = dict(\n    n=1,\n    model="gpt-4o",\n)'),
        ("config.yaml", "judge:\n  llm:\n    model: gpt-4o\nsimulated_user:\n  model: gpt-4o\n"),
        ("config.yaml", "prices:\n  - model: gpt-4o\n    input: 2.5\n"),
        ("config.toml", '[judge]\nmodel = "gpt-4o"\n'),
        ("config.json", '{\n  "judge": {\n    "model": "gpt-4o"\n  }\n}'),
        ("tests/test_app.py", 'model = "gpt-4o"'),
        ("evals/grade.py", 'model = "gpt-4o"'),
        (".github/workflows/ci.yml", "env:\n  MODEL: gpt-4o\n"),
        ("README.md", "model: gpt-4o\n"),
        ("prices.yaml", "gpt-4o:\n  input: 2.5\nsupported:\n  - gpt-4o\n"),
        ("agents/b.md", "---\nname: b\ndescription: Helps.\n---\nYour facts:\nmodel: gpt-4o\n"),
    ],
)
def test_any_other_mention_stays(path, text):
    assert migrated({path: text}) == {}


def test_in_a_file_with_the_runner_and_the_scorer_only_the_runners_changes():
    text = (
        'A = "gpt-4o"\nB = "gpt-4o"\n\ndef run(task):\n    return ask(A)\n\n'
        "def verdict():\n    return ask(B)\n\ndef score(task, result):\n    return verdict()\n"
    )
    settings = Settings(protected=("/evals/run.py",), scorer=Scorer(("evals/run.py",), "score"))
    assert migrated({"evals/run.py": text}, settings, ["evals/run.py"]) == {
        "evals/run.py": text.replace("gpt-4o", "NEW", 1)
    }

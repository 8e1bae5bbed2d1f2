"""`init` gets the harness and the task file right, or asks."""

import asyncio
import os
import pty
import runpy
import subprocess
import sys
import tomllib

import pytest

import sgpo
from tests.support.repos import ECHO, echo_tasks, jsonl

CLIENT = 'from openai import OpenAI\n\nSYSTEM = "You sort the messages of a parcel shop into billing and shipping."\n'
CALL = """
def complete(system, text):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content
"""
ANSWER = "\ndef answer(question):\n    return complete(SYSTEM, question)\n"
APP = CLIENT + CALL + ANSWER
SKILL = "---\nname: changelog\ndescription: Writes the changelog.\n---\nList each change on a line of its own.\n"
SDK = "from agents import Agent, Runner\n"
TASKS = jsonl(echo_tasks())


def refusal_of(repo, **options):
    with pytest.raises(sgpo.InputError) as raised:
        sgpo.init(repo.path, **options)
    assert repo.git("status", "--porcelain") == ""
    return str(raised.value)


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ({"app.py": APP}, "app.py:answer"),
        ({"app.py": APP, ".claude/skills/changelog/SKILL.md": SKILL, "skills/log/SKILL.md": SKILL}, "app.py:answer"),
        ({"app.py": APP, "examples/toy.py": SDK + "toy = Agent(name='toy')"}, "app.py:answer"),
        ({"app.py": APP, "tests/test_app.py": "from app import answer\ndef test(x):\n    answer(x)"}, "app.py:answer"),
        (
            {"app.py": APP + "if __name__ == '__main__':\n    print(answer('Where on earth is my parcel today?'))"},
            "app.py:answer",
        ),
        (
            {
                "src/shop/llm.py": "from openai import OpenAI\n" + CALL,
                "src/shop/desk.py": CLIENT + "from .llm import complete\n" + ANSWER,
                "src/shop/web.py": "from . import desk\n@app.post('/')\ndef ask(b):\n    return desk.answer(b.q)",
            },
            "src/shop/desk.py:answer",
        ),
        (
            {"bot.py": CLIENT + CALL + "class Bot:\n    def reply(self, text):\n        return complete(SYSTEM, text)"},
            "bot.py:Bot.reply",
        ),
    ],
)
def test_it_finds_the_function_that_answers(make_repo, files, entry):
    assert sgpo.init(make_repo(files).path).entry == entry


@pytest.mark.parametrize(
    ("files", "offered"),
    [
        (
            {"app.py": APP + "def translate(text):\n    return complete('Put this text into French, please.', text)"},
            ["--function app.py:answer", "--function app.py:translate"],
        ),
        (
            {"app.py": APP + "def main():\n    print(answer(f'Be kind to this customer: {input()}'))"},
            ["--function app.py:answer", "--function app.py:main"],
        ),
        ({"app.py": CLIENT + CALL + "def main():\n    complete(SYSTEM, input())"}, ["--function app.py:complete"]),
        ({"main.go": "package main", "skills/log/SKILL.md": SKILL}, ["--agent changelog", "--command"]),
        ({"app.ts": f'const SYSTEM_PROMPT = "{"Sort each message. " * 6}";', "AGENTS.md": "Work."}, ["--cli"]),
        ({"app.py": APP, "agents/echo.md": ECHO}, ["--function app.py:answer", "--agent echo"]),
        (
            {"app.py": APP, "labs/team.py": SDK + "lab = Agent(name='lab')"},
            ["--function app.py:answer", "--agent lab"],
        ),
        (
            {"a/team.py": SDK + "a = Agent(name='a')", "b/team.py": SDK + "b = Agent(name='b')"},
            ["--agent a", "--agent b"],
        ),
        (
            {
                "team.py": SDK + "plan = Agent(name='plan')\nwrite = Agent(name='write')\nasync def report(topic):\n"
                "    return await Runner.run(write, (await Runner.run(plan, topic)).final_output)"
            },
            ["--function team.py:report", "--agent plan", "--agent write"],
        ),
    ],
)
def test_where_it_cannot_tell_it_writes_nothing_and_lists_the_options(make_repo, files, offered):
    message = refusal_of(make_repo(files))
    assert [option for option in offered if option not in message] == []


def test_a_guard_is_no_second_harness(make_repo):
    files = {"a/team.py": SDK + "a = Agent(name='a')", "b/guard.py": SDK + "b = Agent(name='Jailbreak Guardrail')"}
    assert sgpo.init(make_repo(files).path).entry == "a"


def test_it_asks_on_a_terminal_and_fails_without_one(make_repo):
    repo = make_repo({"app.py": APP, "agents/echo.md": ECHO, "tasks.jsonl": TASKS})
    alone = repo.sgpo("init")
    assert (alone.status, "--function app.py:answer" in alone.err) == (2, True)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n9\n3\n\n\n")
    done = subprocess.run(repo.command("init"), stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, check=True)
    assert b"3. echo: markdown, in agents/echo.md" in os.read(keyboard, 10_000)
    assert b"echo gets the tasks of tasks.jsonl" in done.stdout
    os.close(keyboard)
    os.close(terminal)


def test_another_command_can_be_given_in_answer(make_repo):
    repo, answers = make_repo({"main.go": "package main"}), iter(["other", "go run .", "evals/tasks.jsonl", ""])
    sgpo.init(repo.path, ask=lambda *_: next(answers))
    assert tomllib.loads(repo.read("sgpo.toml"))["replay"] == {"command": "go run .", "repeats": 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"function": "answer"}, "names no Python file"),
        ({"function": "app.py:anser"}, "Did you mean 'answer'"),
        ({"function": "my-app.py:answer"}, "cannot import my-app.py"),
        ({"function": "app:answer", "command": "x"}, "Give one of them"),
        ({"command": ""}, "replay.command"),
    ],
)
def test_a_bad_choice_is_refused(make_repo, options, message):
    assert message in refusal_of(make_repo({"app.py": APP, "my-app.py": APP}), **options)


@pytest.mark.parametrize(
    ("source", "name", "given", "output"),
    [
        ("def run(text):\n    return text * 2", "run", "a", "aa"),
        ("def f(*, text, loud=False):\n    return text", "f", "a", "a"),
        ("def f(city, day):\n    return city + day", "f", {"day": "b", "city": "a"}, "ab"),
        ("def f(messages):\n    return messages", "f", "a", [{"role": "user", "content": "a"}]),
        ("def f(text):\n    yield text\n    yield '!'", "f", "a", "a!"),
        ("async def f(text):\n    yield text\n    yield '!'", "f", "a", "a!"),
        ("class B:\n    async def f(self, text):\n        return text", "B.f", "a", "a"),
        ("class B:\n    @staticmethod\n    def f(text):\n        return text", "B.f", "a", "a"),
    ],
)
def test_the_runner_calls_a_function_as_it_is_written(make_repo, monkeypatch, source, name, given, output):
    repo = make_repo({"plain_shop.py": source})
    sgpo.init(repo.path, function=f"plain_shop:{name}")
    monkeypatch.syspath_prepend(repo.path)
    result = runpy.run_path(str(repo.path / "sgpo_runner.py"))["run"]({"input": given})
    del sys.modules["plain_shop"]
    assert (asyncio.run(result) if asyncio.iscoroutine(result) else result) == output


def test_it_says_what_a_runner_still_lacks(make_repo):
    source = "class B:\n    def __init__(self, db): ...\n    def f(self, text): ...\ndef g(text): ...\nprint(g('a'))"
    assert "give B() its arguments" in sgpo.init(make_repo({"b.py": source}).path, function="b.py:B.f").to_do[-1]
    assert "when it is imported" in sgpo.init(make_repo({"b.py": source}).path, function="b.py:g").to_do[-1]


@pytest.mark.parametrize(
    ("paths", "chosen"),
    [
        (["tests/fixtures/tasks.jsonl"], "evals/tasks.jsonl"),
        (["tests/data/eval_cases.jsonl", "data/questions.jsonl"], "data/questions.jsonl"),
        (["prompts/examples.jsonl", "data/few_shot.jsonl"], "evals/tasks.jsonl"),
        (["skills/log/evals/evals.jsonl", "evals/results.jsonl"], "evals/tasks.jsonl"),
        (["data/questions.jsonl", "evals/set.jsonl"], "evals/set.jsonl"),
    ],
)
def test_a_fixture_is_never_the_task_file(make_repo, paths, chosen):
    result = sgpo.init(make_repo({"app.py": APP} | dict.fromkeys(paths, TASKS)).path)
    assert result.tasks == chosen
    assert chosen in paths or paths[0] in result.notes[0]


def test_of_several_task_files_it_picks_none(make_repo):
    repo = make_repo({"app.py": APP, "evals/a.jsonl": TASKS, "evals/b.jsonl": TASKS})
    assert "--tasks evals/b.jsonl  (18 tasks, 18 with answers)" in refusal_of(repo)
    assert "Write evals/tasks.jsonl" in sgpo.init(repo.path, tasks="evals/tasks.jsonl").to_do[0]

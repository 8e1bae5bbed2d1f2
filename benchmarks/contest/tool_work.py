"""Work for an OpenAI Agents SDK app that must call the right tool, and whose tools start with no descriptions."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.contest.app_source import Tool, app_source, signature
from benchmarks.contest.evals.score_call import score
from benchmarks.contest.work import FILES, ROLLOUTS_AT_ONCE, Harness, Result, Task, Texts, Work, read_rows

APP = "app.py"
INSTRUCTION = "instruction"
_START = "You are a helpful assistant. Use the tools to handle the user's request."
_TOOLS = (
    "An assistant answers each request with one call of one of these tools:\n```python\n{signatures}\n```\n\n"
    "It calls them by its API's own function calling. The JSON below is only how a call is shown to you, "
    "and a reply that spells such JSON out as text is no call.\n\n"
)
"""sgpo's proposer can read all this in the repository. GEPA's would otherwise order the assistant to reply in JSON."""
_DOCSTRING = (
    "The instructions below are the docstring of `{name}`, and your new instructions replace that docstring alone. "
    "The assistant sees it as the tool's description, and an `Args:` section as the descriptions of its arguments.\n\n"
)


@dataclass(frozen=True)
class ToolWork(Work):
    """Its texts are the instruction and each tool's docstring, and its harness is the app's source."""

    tools: list[Tool]

    runner = "run_app"
    scorer = "score_call"

    @classmethod
    def load(cls, name: str, data: Path) -> ToolWork:
        calls, definitions = (data / file for file in FILES[name])
        tools = json.loads(definitions.read_text(encoding="utf-8"))
        tasks = [
            {key: row[key] for key in ("id", "split", "input")}
            | {"expected": _right_call(row["expected"]), "accepted": row["expected"]["arguments"]}
            for row in read_rows(calls)
        ]
        return cls(tasks, {INSTRUCTION: _START} | {tool["name"]: "" for tool in tools}, tools)

    def harness(self, texts: Texts) -> Harness:
        return {APP: app_source(self.tools, texts[INSTRUCTION], texts)}

    def files(self, harness: Harness) -> dict[str, str]:
        return harness

    def read(self, files: Mapping[str, str]) -> Harness:
        return {APP: files[APP]}

    def replay(self, harness: Harness, tasks: Sequence[Task], endpoint: str) -> list[Result]:
        # The SDK takes seconds to import, and the other work does without it.
        from benchmarks.contest.evals.run_app import play

        async def play_one(task: Task, slots: asyncio.Semaphore) -> Result:
            async with slots:
                result = await play(agent, task["input"], endpoint)
            return result | score(task, result)

        async def play_all() -> list[Result]:
            slots = asyncio.Semaphore(ROLLOUTS_AT_ONCE)
            return await asyncio.gather(*(play_one(task, slots) for task in tasks))

        agent = load_agent(harness)
        return asyncio.run(play_all())

    def exchanges(self, name: str, task: Task, result: Result) -> list[tuple[str, str]]:
        """A rollout bears on a tool's docstring if that tool was called or should have been."""
        output = result["output"]
        called = output["tool"] if isinstance(output, dict) else None
        if name not in (INSTRUCTION, called, task["expected"]["tool"]):
            return []
        return [(task["input"], json.dumps(output, ensure_ascii=False) if called else output)]

    def preface(self, name: str) -> str:
        tools = _TOOLS.format(signatures="\n".join(f"{signature(tool)} ..." for tool in self.tools))
        return tools if name == INSTRUCTION else tools + _DOCSTRING.format(name=name)


def load_agent(harness: Harness) -> Any:
    module: dict[str, Any] = {"__name__": "app"}
    exec(compile(harness[APP], APP, "exec", dont_inherit=True), module)
    return module["agent"]


def _right_call(expected: Mapping[str, Any]) -> dict[str, Any]:
    """The shortest call that is right."""
    needed = {name: values[0] for name, values in expected["arguments"].items() if "" not in values}
    return {"tool": expected["tool"], "arguments": needed}

"""Edited crews, loaded by CrewAI itself."""

import pytest

from tests.compiler.crews import NEWSROOM, SCRIPT
from tests.compiler.edits import request
from tests.frameworks.environment import run_with, write_variants

pytestmark = pytest.mark.slow

LOAD = """
import importlib, json, os, sys

found = {}
for variant in sorted(name for name in os.listdir() if name.startswith("v_")):
    sys.path.insert(0, os.path.abspath(variant))
    plain = os.path.exists(f"{variant}/script.py")
    module = importlib.import_module("script" if plain else "news.crew")
    crew = module.crew if plain else module.Newsroom().crew()
    crew._interpolate_inputs({"topic": "tides", "due-date": "noon", "place": "Oslo"})
    found[variant[2:]] = {
        task.agent.role.strip(): {
            "backstory": task.agent.backstory.strip(),
            "model": task.agent.llm.model,
            "member": task.agent in crew.agents,
            "expected": task.expected_output,
            "fields": list(task.output_pydantic.model_fields) if task.output_pydantic else [],
            "context": [t.agent.role.strip() for t in task.context] if isinstance(task.context, list) else None,
        }
        for task in crew.tasks
    }
    sys.path.pop(0)
    for name in [name for name in sys.modules if name.split(".")[0] in ("news", "script")]:
        del sys.modules[name]
print(json.dumps(found))
"""
TEXT = 'Cover {topic}: say "no" # always.\n\n  Reply as {"a": 1}.'
VARIANTS = {
    "rewrite": (NEWSROOM, request("rewrite", "reporter", instructions={"reporter": TEXT})),
    "examples": (NEWSROOM, request("examples", "writer", examples=[{"input": "{name}", "output": "yes"}])),
    "add": (NEWSROOM, request("add-agent", "checker", instruction="Check it.", after="reporter", before="writer")),
    "remove": (NEWSROOM, request("remove-agent", "writer")),
    "route": (NEWSROOM, request("route", "reporter", "editor", connect=True)),
    "prose": (NEWSROOM, request("align", "reporter", "writer", fields=["source"])),
    "typed": (NEWSROOM, request("align", "writer", "editor", fields=["source"])),
    "plain_add": (SCRIPT, request("add-agent", "checker", instruction="Check it.", after="scout")),
    "plain_remove": (SCRIPT, request("remove-agent", "judge")),
}


def test_crewai_sees_every_edit(tmp_path):
    write_variants(tmp_path, VARIANTS)
    found = run_with("crewai", LOAD, tmp_path)

    assert found["rewrite"]["Reporter"]["backstory"] == TEXT.replace("{topic}", "tides")
    assert "by noon" in found["examples"]["Writer"]["backstory"]
    assert "Input: { name}" in found["examples"]["Writer"]["backstory"]
    assert list(found["add"]) == ["Reporter", "Checker", "Writer", "Editor"]
    for checker in (found["add"]["Checker"], found["plain_add"]["Checker"]):
        assert (checker["backstory"], checker["model"], checker["member"]) == ("Check it.", "gpt-4o-mini", True)
    assert list(found["remove"]) == ["Reporter", "Editor"]
    assert found["remove"]["Editor"]["context"] == ["Reporter"]
    assert found["route"]["Editor"]["context"] == ["Writer", "Reporter"]
    assert "`source`" in found["prose"]["Reporter"]["expected"]
    assert found["typed"]["Writer"]["fields"] == ["title", "source"]
    assert found["plain_add"]["Judge"]["context"] == ["Checker"]
    assert list(found["plain_remove"]) == ["Scout", "Clerk"]

"""Edited files, loaded into the real library. No model is called."""

import importlib
import sys

import pytest

from benchmarks.sweep import AWKWARD
from tests.compiler.edits import edited, request
from tests.compiler.harnesses import DESK, PACKAGE


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")

    def load(files, module):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(text.encode())
        monkeypatch.syspath_prepend(tmp_path / "src" if "." in module else tmp_path)
        return importlib.import_module(module)

    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] in ("desk", "shop")]:
        del sys.modules[name]


def routes(agent):
    return [getattr(route, "agent_name", None) or route.name for route in agent.handoffs]


def test_rewrite(load):
    desk = load(edited(DESK, request("rewrite", "refunds", instructions={"refunds": "{MODEL}\n" + AWKWARD})), "desk")
    assert desk.refunds.instructions == "small\n" + AWKWARD


def test_add_agent(load):
    edit = request("add-agent", "audit", instruction=AWKWARD, after="triage", before="refunds", outputs=["risk"])
    [audit] = load(edited(DESK, edit), "desk").triage.handoffs
    assert (audit.name, audit.instructions, audit.model, routes(audit)) == ("audit", AWKWARD, "small", ["refunds"])
    assert list(audit.output_type.model_fields) == ["risk"]


def test_remove_agent(load):
    desk = load(edited(DESK, request("remove-agent", "refunds")), "desk")
    assert routes(desk.triage) == ["billing"]
    assert not hasattr(desk, "refunds")


def test_route_to_an_agent_that_is_defined_later(load):
    assert routes(load(edited(DESK, request("route", "billing", "triage", connect=True)), "desk").billing) == ["triage"]


def test_routes_between_modules_without_a_circular_import(load):
    files = edited(PACKAGE, request("route", "stock", "front", connect=True))
    front = load(edited(files, request("route", "front", "extra", connect=True)), "shop.front").agent
    assert routes(front) == ["stock", "extra"]
    assert routes(front.handoffs[0]) == ["front"]


def test_align(load):
    desk = load(edited(DESK, request("align", "refunds", "billing", fields=[{"name": "why", "type": "int"}])), "desk")
    assert desk.refunds.output_type.model_fields["why"].annotation is int
    assert "why" in desk.refunds.handoffs[0].input_json_schema["properties"]
    assert "`why`" in desk.billing.instructions

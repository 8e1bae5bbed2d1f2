"""Where LangChain's middleware, which deepagents runs, takes functions and values."""

from __future__ import annotations

import ast

from ...coordinates import Coordinate
from ...python.analysis.functions import Function
from ...python.objects.controls import Controls, Placement
from ...python.objects.knobs import Knob
from ...values import LIMIT, Values


def _around_tool(function: Function) -> Coordinate:
    """The coordinate of a `wrap_tool_call` hook.

    One that hands back the tool's result untouched can only vet or shape the call.
    """
    handler = function.args.args[-1].arg if function.args.args else ""
    returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    passed_on = {value.value if isinstance(value, ast.Await) else value for value in returned}
    calls = (n for n in ast.walk(function) if isinstance(n, ast.Call) and getattr(n.func, "id", "") == handler)
    return "action" if all(call in passed_on for call in calls) else "observation"


def _after_model(function: Function) -> Coordinate:
    return "action" if "tool_call" in ast.unparse(function) else "completion"


_STEPS: dict[str, Placement] = {
    "before_agent": "context",
    "before_model": "context",
    "wrap_model_call": "context",
    "after_model": _after_model,
    "wrap_tool_call": _around_tool,
    "after_agent": "completion",
}
_SUMMARY = {
    "trigger": "summary_trigger",
    "keep": "summary_keep",
    "max_tokens_before_summary": "",
    "messages_to_keep": "",
    "trim_tokens_to_summarize": "",
}
_COUNT = Values(int)

CONTROLS = Controls(
    packages=("deepagents", "langchain", "langchain_core", "langgraph"),
    carriers=frozenset({"middleware", "config", "edits"}),
    runs=frozenset({"with_config", "invoke", "ainvoke", "stream", "astream", "astream_events"}),
    keywords={"on_error": "observation", "aon_error": "observation"},
    wrappers={**_STEPS, "dynamic_prompt": "instruction"},
    bases=("Middleware",),
    methods={prefix + name: place for name, place in _STEPS.items() for prefix in ("", "a")},
    knobs={
        "recursion_limit": Knob("completion", LIMIT),
        **{
            f"{kind.title()}CallLimitMiddleware.{key}": Knob("completion", LIMIT, f"{kind}_{key}")
            for kind in ("model", "tool")
            for key in ("run_limit", "thread_limit")
        },
        **{f"SummarizationMiddleware.{key}": Knob("context", LIMIT, label) for key, label in _SUMMARY.items()},
        "ClearToolUsesEdit.trigger": Knob("context", LIMIT, "clear_tool_uses_trigger"),
        "ClearToolUsesEdit.keep": Knob("context", _COUNT, "clear_tool_uses_keep"),
        "FilesystemMiddleware.tool_token_limit_before_evict": Knob("observation", LIMIT),
        "ToolRetryMiddleware.max_retries": Knob("action", _COUNT, "tool_retries"),
        "LLMToolSelectorMiddleware.max_tools": Knob("resources", LIMIT),
    },
)

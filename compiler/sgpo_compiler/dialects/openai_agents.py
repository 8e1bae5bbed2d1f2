"""The OpenAI Agents SDK."""

from __future__ import annotations

from dataclasses import replace

from ..project import Project
from ..python.analysis.sites import AgentSite
from ..python.dialect import PythonDialect
from ..python.framework import Framework, ToolStyle
from ..python.objects.controls import Controls
from ..python.objects.knobs import Knob
from ..values import LIMIT, SWITCH, Values

_TOOL_MAKERS = {
    *(f"agents.{module}{name}" for module in ("", "tool.") for name in ("function_tool", "FunctionTool")),
    *("agents.decorators.function_tool", "agents.decorators.tool"),
}
_MODEL_SETTINGS = {
    "tool_choice": Knob("action", Values(str, choices=("auto", "required", "none")), names_tools=True),
    "parallel_tool_calls": Knob("action", SWITCH),
    "temperature": Knob("action", Values(float, 0, 2)),
    "top_p": Knob("action", Values(float, 0, 1)),
    "truncation": Knob("context", Values(str, choices=("auto", "disabled"))),
    "max_tokens": Knob("completion", LIMIT),
    "verbosity": Knob("completion", Values(str, choices=("low", "medium", "high"))),
}
_CONTROLS = Controls(
    packages=("agents",),
    carriers=frozenset({"model_settings", "hooks", "run_config"}),
    runs=frozenset({"run", "run_sync", "run_streamed"}),
    keywords={
        **dict.fromkeys(("input_guardrails", "tool_input_guardrails"), "action"),
        **dict.fromkeys(("on_handoff", "is_enabled", "needs_approval", "input_builder"), "action"),
        **dict.fromkeys(("tool_output_guardrails", "custom_output_extractor", "tool_error_formatter"), "observation"),
        **dict.fromkeys(("failure_error_function", "timeout_error_function"), "observation"),
        **dict.fromkeys(("input_filter", "handoff_input_filter", "handoff_history_mapper"), "context"),
        **dict.fromkeys(("call_model_input_filter", "session_input_callback"), "context"),
        **dict.fromkeys(("output_guardrails", "tool_use_behavior", "error_handlers"), "completion"),
    },
    wrappers={
        **dict.fromkeys(("input_guardrail", "InputGuardrail", "tool_input_guardrail", "ToolInputGuardrail"), "action"),
        **dict.fromkeys(("tool_output_guardrail", "ToolOutputGuardrail"), "observation"),
        **dict.fromkeys(("output_guardrail", "OutputGuardrail"), "completion"),
    },
    bases=("Hooks", "HooksBase"),
    methods={
        **dict.fromkeys(("on_start", "on_agent_start", "on_llm_start"), "context"),
        **dict.fromkeys(("on_llm_end", "on_handoff", "on_tool_start"), "action"),
        "on_tool_end": "observation",
        **dict.fromkeys(("on_end", "on_agent_end"), "completion"),
    },
    knobs={
        "max_turns": Knob("completion", LIMIT),
        "tool_use_behavior": Knob("completion", Values(str, choices=("run_llm_again", "stop_on_first_tool"))),
        "stop_at_tool_names": Knob("completion", Values(list), names_tools=True),
        "reset_tool_choice": Knob("action", SWITCH),
        "nest_handoff_history": Knob("context", SWITCH),
        **{key: replace(knob, run_wins=True) for key, knob in _MODEL_SETTINGS.items()},
    },
)


class OpenAIAgents(PythonDialect):
    name = "openai-agents"
    framework = Framework(
        constructors=frozenset(
            {
                "agents.Agent",
                "agents.agent.Agent",
                "agents.realtime.RealtimeAgent",
                "agents.realtime.agent.RealtimeAgent",
                "agents.sandbox.SandboxAgent",
            }
        ),
        positional=("name",),
        instruction_keys=("instructions",),
        description_key="handoff_description",
        output_key="output_type",
        copied_keys=("model_settings",),
        tool_style=ToolStyle(frozenset(_TOOL_MAKERS), ("description_override", "description"), "agents.function_tool"),
        route_key="handoffs",
        appendable=True,
        route_wrappers={
            "agents.handoff": "agent",
            "agents.handoffs.handoff": "agent",
            "agents.realtime.realtime_handoff": "agent",
        },
        route_methods=("as_tool",),
        route_input_keys=("input_type", "parameters"),
        copy_methods=("clone",),
        prompt_helpers=frozenset({"agents.extensions.handoff_prompt.prompt_with_handoff_instructions"}),
    )
    controls = _CONTROLS

    def tools_are_optional(self, project: Project, site: AgentSite) -> bool:
        return True


DIALECT = OpenAIAgents()

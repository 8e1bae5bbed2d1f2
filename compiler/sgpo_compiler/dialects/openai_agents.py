"""The OpenAI Agents SDK."""

from __future__ import annotations

from ..python.dialect import PythonDialect
from ..python.framework import Framework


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


DIALECT = OpenAIAgents()

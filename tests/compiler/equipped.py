"""Harnesses with an object of every kind. Both load in the real frameworks."""

from tests.compiler.edits import source

SHOP = {
    "kit.py": source('''
        from agents import function_tool

        STOCK_HELP = "Counts stock."


        @function_tool
        def lookup(order: str) -> str:
            """Finds an order.

            Args:
                order: Its number.
            """
            return f"order {order} is late"


        @function_tool(description_override=STOCK_HELP)
        def stock(item: str) -> int:
            """Not shown to the model."""
            return 3


        @function_tool
        def refund(order: str) -> str:
            return "refunded"
    '''),
    "store.py": source('''
        from agents import Agent, AgentHooks, GuardrailFunctionOutput, ModelSettings, RunConfig, Runner
        from agents import handoff, input_guardrail, output_guardrail

        from kit import lookup, stock

        MAX_TURNS = 2


        @input_guardrail
        def on_topic(context, agent, text) -> GuardrailFunctionOutput:
            return GuardrailFunctionOutput(None, tripwire_triggered=False)


        @output_guardrail
        async def polite(context, agent, output):
            # Nothing is rude yet.
            return GuardrailFunctionOutput(None, tripwire_triggered=False)


        def forget(data):
            return data


        def trim(data):
            return data.model_data


        class Audit(AgentHooks):
            seen = []

            async def on_tool_end(self, context, agent, tool, result):
                """Keeps each result,
                in order."""
                self.seen.append(result)

            def report(self):
                return self.seen


        billing = Agent(name="billing", instructions="Settle bills.")
        triage = Agent(
            name="triage",
            instructions="Help the customer.",
            tools=[lookup, stock],
            handoffs=[handoff(billing, input_filter=forget)],
            input_guardrails=[on_topic],
            output_guardrails=[polite],
            hooks=Audit(),
            model_settings=ModelSettings(tool_choice="auto", temperature=0),
        )


        def answer(text, model=None):
            config = RunConfig(model=model, call_model_input_filter=trim)
            return Runner.run_sync(triage, text, max_turns=MAX_TURNS, run_config=config)
    '''),
}

LAB = {
    "AGENTS.md": "# Notes\n\nCite sources.\n",
    "skills/base/search/SKILL.md": "---\nname: search\ndescription: The bundled way\n---\n\nSearch once.\n",
    "skills/base/write/SKILL.md": "---\nname: write\ndescription: How to write # short\nlicense: MIT\n---\nWrite.\n",
    "skills/user/search/SKILL.md": "---\nname: search\ndescription: The user's way\n---\n\nSearch twice.\n",
    "lab.py": source('''
        from pathlib import Path

        from deepagents import create_deep_agent
        from deepagents.backends import FilesystemBackend
        from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware, SummarizationMiddleware
        from langchain.agents.middleware import wrap_tool_call
        from langchain_core.tools import tool


        def fetch(url: str) -> str:
            """Gets a page."""
            return "a long page"


        @tool
        def count(text: str) -> int:
            """Counts words."""
            return len(text.split())


        @wrap_tool_call
        def shorten(request, handler):
            result = handler(request)
            return result


        class Guard(AgentMiddleware):
            def wrap_tool_call(self, request, handler):
                return handler(request)

            def before_model(self, state, runtime):
                return None

            def after_agent(self, state, runtime):
                return None


        critic = {"name": "critic", "description": "Reviews.", "system_prompt": "Review."}
        editor = {"name": "editor", "description": "Edits.", "system_prompt": "Edit.", "tools": [count]}


        def build(model):
            lab = create_deep_agent(
                model=model,
                system_prompt="Research.",
                tools=[fetch],
                subagents=[critic, editor],
                skills=["/skills/base/", "/skills/user/"],
                memory=["/AGENTS.md"],
                backend=FilesystemBackend(root_dir=Path(__file__).parent, virtual_mode=True),
                middleware=[
                    shorten,
                    Guard(),
                    ModelCallLimitMiddleware(run_limit=5),
                    SummarizationMiddleware(model, trigger=("tokens", 4000), keep=("messages", 20)),
                ],
            )
            return lab.with_config({"recursion_limit": 100})
    '''),
}

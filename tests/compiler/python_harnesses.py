"""Google ADK and Pydantic AI harnesses, for the quick tests and for those with the real libraries."""

from tests.compiler.edits import source

PRESS = {
    "press/__init__.py": "",
    "press/prompt.py": source('''
        """Prompts."""

        DESK_PROMPT = """Run the desk for {user:name?}.
        Reply as {"to": "press"}."""
    '''),
    "press/facts.py": source('''
        # A licence.
        """Checks facts."""

        from google.adk import Agent

        # The checker
        facts = Agent(model="gemini-2.5-flash", name="facts", instruction="Check the claim. Be strict.")
    '''),
    "press/agent.py": source("""
        from google.adk.agents import LlmAgent, SequentialAgent
        from google.adk.tools.agent_tool import AgentTool
        from pydantic import BaseModel

        from . import prompt
        from .facts import facts

        MODEL = "gemini-2.5-flash"


        class Review(BaseModel):
            verdict: str


        outline = LlmAgent(name="outline", model=MODEL, instruction="Outline it. Be brief.")
        write = LlmAgent(
            name="write",
            model=MODEL,
            instruction="Write the story. Be vivid.",
            output_key="draft",
        )
        review = LlmAgent(name="review", model=MODEL, instruction="Judge {{draft}}. Be fair.", output_schema=Review)
        pipeline = SequentialAgent(
            name="pipeline",
            sub_agents=[
                outline,
                # The long step.
                write,
                review,
            ],
        )
        root_agent = LlmAgent(
            name="desk",
            model=MODEL,
            instruction=prompt.DESK_PROMPT,
            sub_agents=[pipeline],
            tools=[AgentTool(agent=facts)],
        )
    """),
}

BANK = {
    "bank.py": source('''
        from dataclasses import dataclass

        from pydantic import BaseModel
        from pydantic_ai import Agent, RunContext


        @dataclass
        class Deps:
            name: str


        class Advice(BaseModel):
            text: str


        rates = Agent("test", instructions=["Quote a rate.", "Be exact."])
        cards = Agent("test", deps_type=Deps)


        @cards.instructions
        def card_prompt(ctx: RunContext[Deps]) -> str:
            return f"Block cards for {ctx.deps.name}. Be calm. Be quick."


        support = Agent[Deps, Advice](
            "test",
            deps_type=Deps,
            output_type=Advice,
            system_prompt="Support the customer. Be kind.",
        )


        @support.tool
        async def balance(ctx: RunContext[Deps]) -> float:
            return 1.0


        @support.tool_plain
        async def get_rate(question: str) -> str:
            """Look up a rate."""
            print(question)
            return (await rates.run(question)).output
    ''')
}

"""Small harnesses that several test files share."""

from tests.compiler.edits import markdown, source

TEAM = {
    "agents/lead.md": markdown(
        "lead", "\nPlan work on {topic}.\n\n- Be fair.\n- Be quick. Be kind.\n", inputs="[topic]", handoffs="[idea]"
    ),
    "agents/idea.md": markdown("idea", outputs="[idea]", handoffs="[validate]", tools="Read, Grep", model="small"),
    "agents/validate.md": markdown("validate", inputs="[idea, source]"),
    "README.md": "# A team\n",
}

DESK = {
    "desk.py": source('''
        """A support desk."""

        from pydantic import BaseModel

        from agents import Agent, handoff

        MODEL = "small"
        BILLING = "Settle bills. Never guess."


        class Ticket(BaseModel):
            order: str


        class Refund(BaseModel):
            amount: float


        def note(context, ticket):
            return None


        billing = Agent(name="billing", instructions=BILLING, model=MODEL)

        # Money leaves the company here.
        refunds = Agent(
            name="refunds",
            instructions=f"Refund with {MODEL}. Be exact.",
            output_type=Refund,
            handoffs=[handoff(billing, on_handoff=note, input_type=Ticket)],
        )

        triage = Agent(
            name="triage",
            model=MODEL,
            instructions=(
                "Route the message.\\n"  # the main job
                "Be brief."
            ),
            handoffs=[refunds],
        )
    ''')
}

PACKAGE = {
    "src/shop/__init__.py": "",
    "src/shop/prompts.py": 'FRONT = """Greet.\nThen route."""\n\nSTOCK = "Count stock. Report it."\n',
    "src/shop/tools.py": "from agents import function_tool\n\n\n@function_tool\ndef count() -> int:\n    return 1\n",
    "src/shop/stock.py": source("""
        from agents import Agent

        from .prompts import STOCK
        from .tools import count

        stock_agent = Agent(name="stock", instructions=STOCK, tools=[count])
    """),
    "src/shop/extra.py": 'from agents import Agent\n\nagent = Agent(name="extra", instructions="Spare. Idle.")\n',
    "src/shop/front.py": source("""
        from agents import Agent

        from shop import prompts
        from shop.stock import stock_agent

        agent = Agent(name="front", instructions=prompts.FRONT, handoffs=[stock_agent])
    """),
}

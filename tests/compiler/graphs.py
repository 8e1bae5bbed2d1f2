"""LangGraph projects for the tests."""

from tests.compiler.edits import source

GRAPH, PROMPTS = "desk/graph.py", "desk/prompts.py"

HELPDESK = {
    "desk/__init__.py": "",
    PROMPTS: source('''
        SORT = """Sort the message for {team}.
        Answer as {{"queue": "..."}}."""

        POLISH = "Polish the reply. Keep it short."
    '''),
    GRAPH: source("""
        from langchain.chat_models import init_chat_model
        from langchain_core.messages import SystemMessage
        from langchain_core.prompts import ChatPromptTemplate
        from langgraph.graph import END, START, MessagesState, StateGraph
        from pydantic import BaseModel

        from desk.prompts import POLISH, SORT

        llm = init_chat_model("openai:gpt-4o-mini")


        class State(MessagesState):
            queue: str


        class Sorted(BaseModel):
            queue: str


        def sort(state: State):
            prompt = SORT.format(team="support")
            result = llm.with_structured_output(Sorted).invoke([SystemMessage(content=prompt), *state["messages"]])
            return {"queue": result.queue}


        def answer(state: State):
            prompt = ChatPromptTemplate.from_messages([("system", "Answer for {queue}. Be kind."), ("user", "Go.")])
            return {"messages": [(prompt | llm).invoke({"queue": state["queue"]})]}


        def polish(state: State):
            return {"messages": [llm.invoke([{"role": "system", "content": POLISH}, *state["messages"]])]}


        def log(state: State):
            return {}


        builder = StateGraph(State)
        builder.add_node("sort", sort)
        builder.add_node(answer)
        builder.add_node("polish", polish)
        builder.add_node("log", log)

        builder.add_edge(START, "sort")
        builder.add_conditional_edges("sort", lambda state: state["queue"] == "spam", {True: "log", False: "answer"})
        builder.add_edge("answer", "polish")
        builder.add_edge("polish", END)
        graph = builder.compile()
    """),
}

SUPERVISED = {
    "team.py": source("""
        from langchain.agents import create_agent
        from langchain_core.messages import SystemMessage
        from langgraph.prebuilt import create_react_agent
        from langgraph_supervisor import create_supervisor

        MODEL = "openai:gpt-4o-mini"

        maths = create_react_agent(MODEL, [], prompt=SystemMessage("Do sums. Show your work."), name="maths")
        facts = create_agent(model=MODEL, system_prompt="Look it up.", name="facts").with_config(tags=["quiet"])
        spare = create_agent(model=MODEL, system_prompt="Stand by.", name="spare")
        lead = create_supervisor([maths, facts], model=MODEL, prompt="Hand out the work.")
    """)
}

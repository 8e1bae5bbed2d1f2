"""CrewAI projects for the tests."""

from tests.compiler.edits import source

CREW, AGENTS, TASKS = "news/crew.py", "news/config/agents.yaml", "news/config/tasks.yaml"

NEWSROOM = {
    "news/__init__.py": "",
    CREW: source('''
        from crewai import Agent, Crew, Task
        from crewai.project import CrewBase, agent, crew, task
        from pydantic import BaseModel


        class Draft(BaseModel):
            title: str


        @CrewBase
        class Newsroom:
            """Writes a story."""

            @agent
            def reporter(self) -> Agent:
                return Agent(config=self.agents_config["field_reporter"], verbose=False)

            @agent
            def writer(self) -> Agent:
                return Agent(config=self.agents_config["writer"])

            @agent
            def editor(self) -> Agent:
                return Agent(config=self.agents_config["editor"])

            @task
            def research(self) -> Task:
                return Task(config=self.tasks_config["research_task"])

            @task
            def write(self) -> Task:
                return Task(
                    config=self.tasks_config["write"],
                    agent=self.writer(),
                    output_pydantic=Draft,
                )

            @task
            def edit(self) -> Task:
                return Task(config=self.tasks_config["edit"])

            @crew
            def crew(self) -> Crew:
                return Crew(agents=self.agents, tasks=self.tasks)
    '''),
    AGENTS: source("""
        # The newsroom.
        field_reporter:
          role: >
            Reporter
          goal: >
            Find the facts
          backstory: >
            You cover {topic} for a daily paper
            and check every claim. You never guess.
          llm: gpt-4o-mini  # Cheap.

        writer:
          role: Writer
          goal: Tell the story
          backstory: |
            You write plainly.
            You finish by {due-date}.

        # Has the last word.
        editor:
          role: "Editor"
          goal: "Cut"
          backstory: "You cut what is not needed."
    """),
    TASKS: source("""
        research_task:
          description: Research {topic}.
          expected_output: >
            A list of facts.
          agent: reporter

        write:
          description: Write the story.
          expected_output: A draft.

        edit:
          description: Edit the story.
          expected_output: The final text.
          agent: editor
          context:
            - write
    """),
}

SCRIPT = {
    "script.py": source("""
        from crewai import Agent, Crew, Task

        STYLE = "You weigh each option. You are brief."

        scout = Agent(role="Scout", goal="Look", backstory="You look around. You report.", llm="gpt-4o-mini")
        judge = Agent(role="Judge", goal="Choose", backstory=STYLE)
        clerk = Agent(role="Clerk", goal="Record", backstory="You write it down.")

        look = Task(description="Look at {place}.", expected_output="Options.", agent=scout)
        choose = Task(description="Choose.", expected_output="One option.", agent=judge, context=[look])
        record = Task(description="Record it.", expected_output="A note.", agent=clerk)

        crew = Crew(
            agents=[scout, judge, clerk],
            tasks=[
                look,
                choose,  # The hard part.
                record,
            ],
        )
    """)
}

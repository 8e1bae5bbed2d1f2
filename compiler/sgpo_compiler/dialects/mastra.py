"""The dialect for Mastra's agents."""

from ..typescript.dialect import FrameworkDialect
from ..typescript.framework import Framework


class Mastra(FrameworkDialect):
    name = "mastra"
    framework = Framework(
        package="@mastra/core",
        constructors=("Agent",),
        tool_makers=("createTool",),
        name_keys=("name", "id"),
        route_key="agents",
        guard_keys=("inputProcessors", "outputProcessors"),
        registry=("Mastra", "getAgent"),
    )


DIALECT = Mastra()

"""CrewAI: `@CrewBase` classes with their YAML files, and crews in plain Python."""

from .dialect import CrewAI

DIALECT = CrewAI()

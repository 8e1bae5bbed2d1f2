"""LangGraph: the nodes and edges of a `StateGraph`."""

from .dialect import LangGraph

DIALECT = LangGraph()

"""Passing one agent's output to another through the session state."""

from __future__ import annotations

from collections.abc import Sequence

from ...declaration import Field
from ...instruction import Instruction
from ...project import Splice
from ...prose import placeholders, with_rule
from ...python.analysis import syntax
from ...python.analysis.sites import AgentSite
from .flow import is_llm
from .reading import AdkReading
from .state import OUTPUT_KEY
from .template import LIVE_BRACE, is_key


def share_through_state(
    reading: AdkReading, producer: AgentSite, consumer: AgentSite, text: Instruction, fields: Sequence[Field]
) -> list[Splice]:
    """Give the producer an `output_key` and the consumer its placeholder, where those are missing."""
    flow, state = reading.flow, reading.state
    # The key is written with the producer's last word, which is too late for an agent that it starts.
    too_late = consumer in flow.below(producer) or flow.precedes(consumer, producer)
    if too_late or not is_llm(producer) or not reading.fills_state(consumer):
        return []
    key, splices = state.writes[producer], []
    if OUTPUT_KEY not in producer.arguments and "**" not in producer.arguments and producer.direct:
        key = _new_key(reading, producer, consumer, fields)
        splices.append(syntax.with_item(producer.call, f'{OUTPUT_KEY}="{key}"'))
    read = {found.text for found in state.reads[consumer].values()}
    if key is None or not is_key(key) or key in read or key in placeholders(text.text):
        return splices
    mark = "" if flow.has_run(producer, consumer) else "?"
    speaker = producer.name if producer.name.isidentifier() else "the earlier agent"
    return [*splices, *text.rewritten(with_rule(text.text, f"Output of {speaker}: {LIVE_BRACE}{key}{mark}}}"))]


def _new_key(reading: AdkReading, producer: AgentSite, consumer: AgentSite, fields: Sequence[Field]) -> str:
    """Choose a state key for the producer's output.

    It is the key that the consumer waits for, else the output's only field, else the producer's
    name.
    """
    names = [field.name for field in fields]
    read = {key.text for key in reading.state.reads[consumer].values()}
    awaited = [name for name in names if name in read]
    whole = names if len(names) == 1 and not reading.records(producer, "outputs") else []
    # Code may keep a value of its own under a key that it names.
    unused = [name for name in (*awaited, *whole) if not reading.state.is_seeded(name)]
    return reading.free_key(*unused, f"{producer.name if producer.name.isidentifier() else 'agent'}_output")

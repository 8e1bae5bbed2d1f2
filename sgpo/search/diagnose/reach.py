"""Which of a parent's prompts reach a model, going by rollouts that are paid for."""

from __future__ import annotations

from collections.abc import Sequence

from sgpo.ledger.records import Standing, Version
from sgpo.replay.liveness import Liveness
from sgpo.replay.rollout import Rollout
from sgpo.replay.unlisted import why_nothing_is_live
from sgpo.search.context import Search
from sgpo.text import counted, listed


def liveness_of(search: Search, standing: Standing, parent: Version, rollouts: Sequence[Rollout]) -> Liveness:
    """Find which of the parent's prompts reach a model, and raise if none does.

    A prompt that the diagnosis did not meet may be a rare one, so the parent's validation is looked
    at too.
    """
    project = search.runtime.project
    graph, outcomes = project.graph(parent.tree), [rollout.outcome for rollout in rollouts]
    edited = {target for id in parent.edits for target in search.journal.candidates[id].targets}
    liveness = Liveness(graph, outcomes, edited)
    if liveness.observed and not all(map(liveness.is_sure, graph.harness.prose)):
        validated = search.runtime.replayer.kept(parent.tree, search.validation_plan(standing))
        liveness = Liveness(graph, [*outcomes, *validated], edited)
    if liveness.leaves_nothing:
        raise project.source.error(why_nothing_is_live(project, liveness))
    idle = [agent.id for agent in graph.agents if agent.id in liveness.idle]
    if idle and not search.rounds_played():
        search.runtime.progress.note(
            f"Leaving out {counted(len(idle), 'prompt')} that no model was seen to get: {listed(idle, 3)}. "
            "`sgpo doctor` says more."
        )
    return liveness

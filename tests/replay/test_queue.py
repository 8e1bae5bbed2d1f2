import pytest

from sgpo.budget import BudgetExhausted, Limits
from sgpo.replay.replayer import make_plan
from tests.support.repos import MENDED, shouting_files


def test_several_snapshots_share_a_queue_a_budget_and_their_warm_workers(make_repo):
    repo = make_repo(shouting_files("output = [output, os.getpid()]", replay={"concurrency": 1}))
    repo.branch("mended", MENDED)
    trees = [repo.rev("main^{tree}"), repo.rev("mended^{tree}")]
    with repo.runtime() as runtime:
        replayer, plan = runtime.replayer, make_plan(runtime.project.tasks.split("optimization"), 1)
        runtime.meter.limits = Limits(max_rollouts=8)
        with pytest.raises(BudgetExhausted):
            replayer.replay_many([(tree, plan[:5]) for tree in trees], "")
        assert not repo.rollouts()
        first = replayer.replay_many([(tree, plan[:2]) for tree in (*trees, trees[0])], "")
        assert replayer.cached(trees[1], plan[:4]) == [True, True, False, False]
        second = replayer.replay_many([(tree, plan[:4]) for tree in trees], "")
        assert runtime.meter.spend.rollouts == len(repo.rollouts()) == 8
    assert [r.key for r in first[0]] == [r.key for r in first[2]] == [r.key for r in second[0][:2]]
    assert [{r.outcome.answer.output[0].isupper() for r in batch} for batch in second] == [{True}, {False}]
    assert [len({r.outcome.answer.output[1] for r in batch}) for batch in second] == [1, 1]

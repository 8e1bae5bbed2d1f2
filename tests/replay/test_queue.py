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


def test_without_traces_a_rollout_keeps_its_checks_and_is_still_scored_on_its_output(make_repo):
    repo = make_repo(shouting_files("output = {'output': output, 'trace': [{}], 'checks': {'ran': True}}"))

    def brief():
        with repo.runtime() as runtime:
            plan = make_plan(runtime.project.tasks.split("optimization")[:1], 1)
            ((rollout,),) = runtime.replayer.replay_many([(runtime.project.base.tree, plan)], "", traces=False)
        return rollout.grade.score, rollout.checks["ran"], rollout.trace, rollout.outcome.answer.output

    assert brief() == (0, True, (), None)
    repo.commit({"sgpo.toml": repo.read("sgpo.toml") + "[score]\nignore_case = true\n"})
    assert brief() == (1, True, (), None)
    assert len(repo.replay(count=1)[0].trace) == len(repo.rollouts()) == 1

"""`replay.cli` and `proposer.cli`, on what each real program printed."""

import pytest

import sgpo
from sgpo.errors import InputError, OutageError
from sgpo.project.config.presets import PRESETS
from sgpo.replay.agents.events import READERS
from sgpo.replay.usage import cost_of, tokens_of
from tests.support.coding import EVENTS, RULE, case_files, recorded
from tests.support.model_server import asked_keys

CHECK = {"check.sh": "test -f done\n"}
COSTS = {"codex": None, "claude": pytest.approx(0.004808), "gemini": None, "opencode": pytest.approx(0.00056)}


def test_each_preset_has_a_reader():
    assert PRESETS.keys() == READERS.keys() == COSTS.keys()


@pytest.mark.parametrize("cli", PRESETS)
def test_steps_tokens_and_cost_are_read(make_repo, stand_in_agent, cli):
    stand_in_agent('echo "$prompt" > done; echo "not an event"', cli, **recorded(cli, "done"))
    [rollout] = make_repo(case_files(CHECK, replay={"cli": cli})).replay()
    assert (rollout.grade.score, rollout.outcome.answer.output) == (1, "It is done.")
    assert [step.kind for step in rollout.trace] == ["tool", "tool", "tool", "message"]
    assert "print(6*7)" in rollout.trace[0].input["command"] and rollout.trace[0].output
    assert (tokens_of(rollout.outcome), cost_of(rollout.outcome, {})) == (600, COSTS[cli])
    assert sum(call.cached_tokens for call in rollout.outcome.calls) == 240


@pytest.mark.parametrize("cli", PRESETS)
@pytest.mark.parametrize(("name", "said", "runs"), [("limited", "still met an outage", 2), ("denied", "refused", 1)])
def test_a_limit_or_a_refused_key_is_no_score(make_repo, stand_in_agent, tmp_path, cli, name, said, runs):
    stand_in_agent("echo >> $SCRATCH/runs", cli, **recorded(cli, name))
    with pytest.raises(OutageError, match=said):
        make_repo(case_files(CHECK, replay={"cli": cli})).replay()
    assert len((tmp_path / "runs").read_text()) == runs


@pytest.mark.parametrize("cli", PRESETS)
def test_a_request_that_cannot_be_served_is_a_crash(make_repo, stand_in_agent, cli):
    stand_in_agent("echo > done", cli, **recorded(cli, "bad-request"))
    [rollout] = make_repo(case_files(CHECK, replay={"cli": cli})).replay()
    assert rollout.grade.score == 0 and "Invalid schema" in rollout.outcome.error


@pytest.mark.parametrize(
    ("script", "events", "said"),
    [
        ("", [EVENTS[0], {"type": "turn.failed", "error": {"message": "You've hit your usage limit."}}], "usage limit"),
        ("echo 'error: unexpected argument' >&2", [], "unexpected argument"),
        ("echo 'Not logged in' >&2", [], "Access was refused"),
    ],
)
def test_a_spent_plan_or_a_program_that_never_starts_work_is_no_score(make_repo, stand_in_agent, script, events, said):
    stand_in_agent(script, events=events, status=1)
    with pytest.raises(OutageError, match=said):
        make_repo(case_files(CHECK)).replay()


@pytest.mark.slow
def test_a_timeout_is_a_crash_that_keeps_its_trace_and_tokens(make_repo, stand_in_agent):
    stand_in_agent('cat "$0.out"; sleep 600', "claude", recorded("claude", "done")["events"][:3])
    [rollout] = make_repo(case_files(CHECK, replay={"cli": "claude", "timeout": 2})).replay()
    assert (rollout.outcome.error, rollout.trace[0].output) == ("claude timed out after 2 s", "42")
    assert tokens_of(rollout.outcome) == 101


def test_a_missing_program_is_named_with_its_package(make_repo, stand_in_agent):
    with pytest.raises(InputError, match="npm install -g @openai/codex"):
        sgpo.optimize(make_repo(case_files(CHECK)).path)


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ({"replay": {"cli": "codx"}}, "codex"),
        ({"replay": {"command": "x"}}, "only one of"),
        ({"proposer": {"cli": "codex", "command": "x"}}, "in place of command"),
        ({"proposer": {"cli_args": "-m x"}}, "further arguments for proposer.cli"),
    ],
)
def test_a_wrong_config_is_explained(make_repo, stand_in_agent, tables, said):
    with pytest.raises(InputError, match=said):
        make_repo(case_files(CHECK, **tables)).replay()


OBEYS = f"grep -rq '{RULE}' . && echo > done"
SKILL = f"---\nname: modules\ndescription: For new functions.\n---\n{RULE}\n"


def test_both_roles_are_charged_at_the_price_of_their_model(make_repo, stand_in_agent):
    stand_in_agent(f'if [ "$SGPO_EVIDENCE" ]; then echo "{RULE}" >> AGENTS.md; else {OBEYS}; fi')
    tables = {"replay": {"cli_args": "-m small"}, "proposer": {"cli": "codex", "cli_args": ["--model=large"]}}
    repo = make_repo(case_files(CHECK, **tables, prices={"small": 1000, "large": 10000}))
    spend = sgpo.optimize(repo.path)
    assert [(found.status, found.score) for found in sgpo.log(repo.path).candidates] == [("admitted", 1)]
    assert spend.tokens == 150 * (spend.rollouts + 1)
    assert spend.cost == pytest.approx(0.15 * spend.rollouts + 1.5)


def test_a_limit_on_cost_needs_the_proposers_price(make_repo, stand_in_agent):
    stand_in_agent()
    tables = {"proposer": {"cli": "codex", "cli_args": "-m large"}, "search": {"max_cost": 50}, "prices": {"codex": 1}}
    with pytest.raises(InputError, match=r"Give \[prices\] for large"):
        sgpo.optimize(make_repo(case_files(CHECK, **tables)).path)


def test_a_skill_from_anywhere_lands_where_the_rollouts_agent_reads_it(make_repo, stand_in_agent):
    stand_in_agent(OBEYS)
    folder = "$SGPO_EVIDENCE/drafts/claude/skills/modules"
    stand_in_agent(
        f"mkdir -p {folder}; printf '%s' '{SKILL}' > {folder}/SKILL.md", "claude", **recorded("claude", "done")
    )
    repo = make_repo(case_files(CHECK, proposer={"cli": "claude"}))
    sgpo.optimize(repo.path)
    [candidate] = sgpo.log(repo.path).candidates
    assert (candidate.operation, candidate.status) == ("add-skill", "admitted")
    assert repo.git("diff", "--name-only", "main", candidate.tree) == ".agents/skills/modules/SKILL.md"


def test_a_model_as_the_planner_adds_a_skill_and_reads_no_workspace(make_repo, stand_in_agent, model):
    def answer(request):
        edit = {"request": "add-skill new-skill", "fault": 1, "name": "Own modules", "approach": "Say so."}
        files = ["file cases/test/check.sh", "file README.md"] if len(model.requests) == 1 else []
        if "faults" in asked_keys(request):
            return {
                "read": files,
                "faults": [{"problem": "No module."}],
                "attempts": [] if files else [{"edits": [edit]}],
            }
        return {"edit_1": {"description": "For new functions.", "body": RULE}}

    stand_in_agent(OBEYS)
    model.answer = answer
    tables = {"model": {"name": "m"}, "rubric": {"mode": "off"}, "search": {"proposals": 1}}
    repo = make_repo(case_files(CHECK | {"app.py": ""}, **tables) | {"README.md": "Sums and products."})
    assert sgpo.optimize(repo.path).score == 1
    assert RULE in repo.git("show", "sgpo/incumbent:.agents/skills/own-modules/SKILL.md")
    assert "Sums and products." in str(model.requests)
    assert "test -f done" not in str(model.requests) and "cases/test/app.py" not in str(model.requests)


@pytest.mark.parametrize("proposer", [{}, {"kind": "model", "planner": "heuristic"}])
def test_the_heuristic_planner_gets_through_a_run(make_repo, stand_in_agent, model, proposer):
    stand_in_agent(OBEYS)
    model.answer = lambda request: dict.fromkeys(asked_keys(request), RULE)
    tables = {"search": {"rounds": 3}} | ({"model": {"name": "m"}, "proposer": proposer} if proposer else {})
    result = sgpo.optimize(make_repo(case_files(CHECK, **tables)).path)
    assert result.rollouts and result.score == bool(proposer)

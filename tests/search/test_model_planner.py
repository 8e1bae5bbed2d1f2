"""The model planner in whole runs, against a model whose plans and texts each test writes."""

import json

import pytest

import sgpo
from tests.support.model_server import asked_keys, refusal
from tests.support.proposers import GOOD
from tests.support.repos import SHOUT, Warnings, shouting_files

SHOUTS = "It shouts."
PLAIN = {"instructions": {"echo": "You repeat the message.\n\n- Be polite."}}
SIGNER = "---\nname: signer\n---\nYou sign the message.\n"
HALVED = "output = task['input'] if instruction.count('Softly') > int(task['input'][-1]) / 3 else output"
SIGNED = """
    if "Add nothing" not in pathlib.Path("agents/signer.md").read_text() and task["input"][-1] in "012":
        output += " Regards"
"""


def plan(*requests, faults=(SHOUTS,), read=(), lessons=()):
    edits = [
        {"request": label, "fault": min(n, len(faults)), "approach": "Mend."} for n, label in enumerate(requests, 1)
    ]
    found = [{"problem": problem, "tasks": ["optimization-0"]} for problem in faults]
    return {"read": list(read), "faults": found, "attempts": [{"edits": edits}], "lessons": list(lessons)}


def script(model, plans, *contents):
    """Plans and contents are each given in turn, and the last from then on."""
    plans, contents = list(plans), [{f"edit_{n}": one for n, one in enumerate(own, 1)} for own in contents]

    def answer(request):
        keys = asked_keys(request)
        queue = plans if "faults" in keys else contents if "declined" in keys else [GOOD]
        return queue.pop(0) if len(queue) > 1 else queue[0]

    model.answer = answer


def prompts(model, key):
    return [request["messages"][0]["content"] for request in model.requests if key in asked_keys(request)]


def planned(make_repo, extra="", files=(), model=(), **search):
    tables = {"model": {"name": "m", **dict(model)}, "search": {"rounds": 1, "proposals": 1, **search}}
    return make_repo(shouting_files(extra, rubric={"mode": "off"}, **tables) | dict(files))


def two_faults(make_repo, **search):
    extra = SIGNED.replace("\n    ", "\n")
    return planned(make_repo, extra, {"agents/signer.md": SIGNER}, **search)


def outcomes(repo):
    return [(c.operation, c.status) for c in sgpo.log(repo.path).candidates]


def test_the_planner_sees_whole_texts_and_no_held_out_task(make_repo, model):
    long_rule = " ".join(f"Mind rule {n}." for n in range(600))
    repo = planned(
        make_repo, "output = {'output': output, 'trace': [{'agent': 'echo', 'output': 'step ' * 600 + 'last'}]}"
    )
    repo.commit({"agents/echo.md": repo.read("agents/echo.md") + long_rule + "\n"})
    script(model, [plan("prune echo")], [{"remove": [SHOUT.strip()]}])
    assert sgpo.optimize(repo.path).score == 1
    for prompt in (*prompts(model, "faults"), *prompts(model, "declined")):
        assert long_rule in prompt
        assert "step " * 600 + "last" in prompt
        assert all(f"optimization sentence number {n}" in prompt for n in range(6))
        assert "validation sentence" not in prompt
        assert "test sentence" not in prompt
    assert len(model.requests) == 2


def test_two_faults_take_one_round_and_each_edit_keeps_its_own_reason(make_repo, model):
    repo = two_faults(make_repo)
    faults = (SHOUTS, "It signs.", "The moon is wrong.")
    script(model, [plan("rewrite echo", "add-rule signer", faults=faults)], [PLAIN, {"rule": "Add nothing."}])
    result = sgpo.optimize(repo.path)
    assert result.score == 1
    edits = [sgpo.show(edit.id, repo.path) for edit in result.edits]
    assert [(edit.operation, edit.reason) for edit in edits] == [("rewrite", SHOUTS), ("add-rule", "It signs.")]
    (played,) = sgpo.log(repo.path).rounds
    assert tuple(finding.text for finding in played.diagnosis.findings) == faults


def test_a_harmful_edit_does_not_sink_the_others(make_repo, model):
    spoiled = "output = '' if 'Hush' in pathlib.Path('agents/signer.md').read_text() else output"
    repo = planned(make_repo, spoiled, {"agents/signer.md": SIGNER})
    script(model, [plan("rewrite echo", "add-rule signer")], [PLAIN, {"rule": "Hush."}])
    result = sgpo.optimize(repo.path)
    assert (result.score, [edit.summary for edit in result.edits]) == (1, ["Rewrite the instruction of echo"])


def test_the_caps_hold_for_a_plans_edits_together(make_repo, model):
    repo = two_faults(make_repo, max_added_characters=150)
    rules = [{"rule": "Be patient. " * 8}, {"rule": "Add nothing. " * 8}]
    script(model, [plan("add-rule echo", "add-rule signer")], rules, [None])
    sgpo.optimize(repo.path)
    first, second, *_ = sgpo.log(repo.path).candidates
    assert first.valid
    assert [violation.kind for violation in second.violations] == ["character-cap"]


def test_a_refused_edit_goes_back_to_its_writer_with_the_reason(make_repo, model):
    repo = planned(make_repo)
    copied = {"instructions": {"echo": "Repeat it, as in: kindly repeat optimization sentence number 1"}}
    script(model, [plan("rewrite echo")], [copied], [PLAIN])
    assert sgpo.optimize(repo.path).score == 1
    refused, _ = sgpo.log(repo.path).candidates
    assert outcomes(repo) == [("rewrite", "invalid"), ("rewrite", "admitted")]
    assert json.dumps(refused.violations[0].message)[1:-1] in prompts(model, "declined")[1]
    assert "words of the tasks optimization-1." in prompts(model, "declined")[1]


def test_it_reads_what_it_asks_for_but_no_held_out_task_or_secret(make_repo, model):
    files = {
        "notes.txt": "Shouting was a joke.",
        "copy.txt": "kindly repeat test sentence number 3",
        "settings.py": "DATABASE = 'postgres://app:Zq81xw-hunter2@db/app'",
    }
    repo = planned(make_repo, files=files)
    wanted = [f"file {name}" for name in (*files, "evals/tasks.jsonl", "../outside")] + ["task test-0"]
    script(model, [plan(read=wanted, faults=()), plan("rewrite echo")], [PLAIN])
    assert sgpo.optimize(repo.path).score == 1
    first, second = prompts(model, "faults")
    assert "Shouting was a joke." not in first
    assert "Shouting was a joke." in second
    assert "postgres://app" in second
    assert not any(text in second for text in ("test sentence", "validation sentence", "hunter2"))


def test_a_file_that_holds_a_held_out_task_in_escapes_is_withheld(make_repo, model):
    asked = "Где моя посылка из Казани"
    repo = planned(make_repo, files={"results.json": json.dumps([asked])})
    task = json.dumps({"id": "abroad", "input": asked, "expected": asked, "split": "test"})
    repo.commit({"evals/tasks.jsonl": f"{repo.read('evals/tasks.jsonl')}{task}\n"})
    script(model, [plan(read=["file results.json"]), plan("rewrite echo")], [PLAIN])
    sgpo.optimize(repo.path)
    assert '"results.json"\nIt is withheld' in prompts(model, "faults")[1]


def test_what_does_not_fit_is_cut_and_can_be_read(make_repo, model):
    files = {
        f"agents/a{n}.md": f"---\nname: a{n}\n---\n{'Wait. ' * 250}Clue {n}. {'Wait. ' * 250}\n" for n in range(40)
    }
    repo = planned(make_repo, files=files, model={"max_prompt_characters": 20_000})
    script(model, [plan(read=["part a7"], faults=()), plan("rewrite echo")], [PLAIN])
    assert sgpo.optimize(repo.path).score == 1
    first, second = prompts(model, "faults")
    assert max(len(first), len(second), *map(len, prompts(model, "declined"))) <= 20_000
    assert ("Clue 7." in first, "Clue 7." in second) == (False, True)


def test_a_request_that_is_not_offered_is_never_written(make_repo, model):
    repo = planned(make_repo, operations=["prune"])
    script(model, [plan("rewrite echo"), plan("prune echo")], [{"remove": [SHOUT.strip()]}])
    sgpo.optimize(repo.path)
    assert outcomes(repo) == [("prune", "admitted")]
    assert "'rewrite echo', which is not among" in prompts(model, "faults")[1]


@pytest.mark.slow
def test_a_model_that_abstains_ends_the_run_and_is_no_failure(make_repo, model):
    repo = planned(make_repo, rounds=9)
    script(model, [plan(), plan("rewrite echo"), plan()], [None])
    model.answer = lambda request, answer=model.answer: answer(request) | {"declined": "It would not help."}
    done = repo.sgpo("run", "--json")
    assert (done.status, done.json["rounds"], done.json["stopped"]) == (0, 3, "the proposer has nothing left to try")
    (declined,) = sgpo.log(repo.path).candidates
    assert declined.violations[0].message == "It would not help."


def test_a_later_run_sees_lessons_and_what_each_edit_did(make_repo, model):
    repo = planned(make_repo, racing=False)
    script(model, [plan("add-rule echo", lessons=["Pleading is useless."]), plan()], [{"rule": "Please, whisper."}])
    sgpo.optimize(repo.path)
    sgpo.optimize(repo.path)
    later = prompts(model, "faults")[-1]
    assert all(
        text in later for text in ("Pleading is useless.", "Please, whisper.", "better on 0 and worse on 0 of 6")
    )


def test_the_writer_of_a_refused_edit_sees_what_it_is_made_on(make_repo, model):
    repo = two_faults(make_repo)
    script(
        model, [plan("rewrite echo", "add-rule signer")], [PLAIN, {"rule": "Mind {this}."}], [{"rule": "Add nothing."}]
    )
    assert sgpo.optimize(repo.path).score == 1
    first, again = prompts(model, "declined")
    assert "written already" not in first
    assert f"- rewrite echo: {json.dumps(PLAIN)}" in again


def test_the_planner_is_told_the_gain_that_counts(make_repo, model):
    repo = planned(make_repo, epsilon=0.125)
    script(model, [plan()])
    sgpo.optimize(repo.path)
    assert "raises the score by more than 0.125 on held-out tasks" in prompts(model, "faults")[0]


def test_an_edit_that_fell_short_is_revised_from_its_own_failures(make_repo, model):
    repo = planned(make_repo, HALVED, rounds=2, epsilon=0.6, racing=False)
    script(model, [plan("add-rule echo")], [{"rule": "Softly."}], [{"rule": "Softly, I said."}])
    assert sgpo.optimize(repo.path).score == 1
    first, second = sgpo.log(repo.path).candidates
    assert (first.status, second.status, second.parent.tree) == ("rejected", "admitted", first.tree)
    assert "optimization-0 (passed" in prompts(model, "faults")[1]


def test_one_request_of_a_round_is_exploratory(make_repo, model):
    repo = planned(make_repo, proposals=2, operations=["add-rule", "prune"])
    script(model, [plan("add-rule echo")], [{"rule": "Try harder."}])
    sgpo.optimize(repo.path)
    assert [(c.operation, c.author) for c in sgpo.log(repo.path).candidates] == [
        ("add-rule", "model"),
        ("prune", "offline"),
    ]


def test_a_models_poor_examples_do_not_keep_out_those_that_need_no_model(make_repo, model):
    taught = "output = task['input'] if pathlib.Path('agents/echo.md').read_text().count('Reply:') > 1 else output"
    repo = planned(make_repo, taught, proposals=2, operations=["examples"])
    script(model, [plan("examples echo")], [{"examples": [{"input": "Good day", "output": "Good day"}]}])
    assert sgpo.optimize(repo.path).score == 1
    found = [(c.author, c.status) for c in sgpo.log(repo.path).candidates]
    assert found == [("model", "rejected"), ("offline", "admitted")]


def test_a_model_that_cannot_plan_still_writes_and_is_asked_for_no_third_plan(make_repo, model):
    repo, warnings = planned(make_repo, "output = ''", rounds=3, operations=["rewrite"]), Warnings()
    model.answer = lambda request: "Let me think" if "faults" in asked_keys(request) else GOOD
    sgpo.optimize(repo.path, progress=warnings)
    assert [played.planner for played in sgpo.log(repo.path).rounds] == ["fallback"] * 3
    assert warnings.text.count("gave no plan") == 2
    assert outcomes(repo)[0] == ("rewrite", "rejected")


def test_a_small_context_falls_back(make_repo, model):
    repo, warnings = planned(make_repo, operations=["rewrite"]), Warnings()
    too_long = refusal(400, "This model's maximum context length is 512 tokens.")
    model.answer = lambda request: too_long if "faults" in asked_keys(request) else GOOD
    assert sgpo.optimize(repo.path, progress=warnings).score == 1
    assert "gave no plan (its context or model.max_prompt_characters holds a prompt to" in warnings.text
    assert len(prompts(model, "faults")) == 1


SOFTLY, SOFTER = {"rule": "Softly."}, {"rule": "Softly. Softly, I said."}


def citing(planned):
    planned["faults"][0]["tasks"] = [f"optimization-{n}" for n in range(6)]
    return planned


def test_a_draft_is_revised_from_its_own_failures_within_its_round(make_repo, model):
    repo = planned(make_repo, HALVED, max_rollouts=60)
    script(model, [citing(plan("add-rule echo"))], [SOFTLY], [SOFTER])
    assert sgpo.optimize(repo.path).score == 1
    draft, revision = sgpo.log(repo.path).candidates
    assert (draft.status, revision.status, revision.parent) == ("rejected", "admitted", draft.parent)
    trial = prompts(model, "declined")[1].partition("# A trial")[2]
    assert all(
        text in trial
        for text in (
            "change 1 lines and add 9 characters",
            "failed 3.",
            "optimization-0 (passed",
            "optimization-5 (FAILED",
        )
    )
    assert "validation sentence" not in trial


@pytest.mark.parametrize("revision", [None, {"rule": "Loudly."}, {"rule": "Mind {this}."}])
def test_a_draft_outlives_a_revision_that_is_missing_worse_or_refused(make_repo, model, revision):
    repo = planned(make_repo, HALVED)
    script(model, [citing(plan("add-rule echo"))], [SOFTLY], [revision])
    result = sgpo.optimize(repo.path)
    assert (result.score, [sgpo.show(edit.id, repo.path).content for edit in result.edits]) == (0.5, [SOFTLY])


def test_failures_that_a_plan_leaves_alone_cause_no_revision(make_repo, model):
    repo = planned(make_repo, HALVED)
    script(model, [plan("add-rule echo")], [SOFTLY], [SOFTER])
    assert (sgpo.optimize(repo.path).score, len(model.requests)) == (0.5, 2)


def test_a_rehearsal_leaves_the_rollouts_that_the_race_needs(make_repo, model):
    repo = planned(make_repo, HALVED, max_rollouts=28)
    script(model, [citing(plan("add-rule echo"))], [SOFTLY], [SOFTER])
    assert (sgpo.optimize(repo.path).score, len(model.requests)) == (0.5, 2)

"""Whether the scorer passes the expected answers and fails wrong ones."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from sgpo.errors import InputError
from sgpo.model.retries import retry_outages
from sgpo.onboarding.choosing import choose_scorer, is_prose
from sgpo.project.tasks import Task
from sgpo.replay.rollout import Answer, Grade, Rollout
from sgpo.replay.workspaces.bench import bench
from sgpo.runtime import Runtime
from sgpo.scoring.judge import FITS_THE_JUDGE
from sgpo.scoring.scorer import NONSENSE
from sgpo.scoring.trace import Expectation
from sgpo.text import as_text, counted, one_line

_PAID_TASKS = 3


def check_scorer(runtime: Runtime, rollouts: Sequence[Rollout]) -> tuple[bool, str]:
    """Whether it is sound, and what was found. `rollouts` are real ones, already graded."""
    answered = [rollout for rollout in rollouts if rollout.outcome.error is None]
    if runtime.project.config.score.kind == "verify":
        return _untouched(runtime, [rollout.task for rollout in rollouts])
    ok, finding = _by_rule(runtime) if runtime.grader.scorer.follows_rules else _by_sample(runtime, answered)
    if ok and (problem := _misfit(runtime, answered)):
        ok, finding = False, problem
    return ok, f"{runtime.project.config.score.kind} {finding}"


def _untouched(runtime: Runtime, tasks: Sequence[Task]) -> tuple[bool, str]:
    """Whether `verify` fails on a workspace in which nothing was done."""
    project, passed = runtime.project, []
    for task, workspace in ((task, task.workspace) for task in tasks if task.workspace):
        with bench(project, runtime.exports, workspace, as_text(task.input), project.base.tree) as place:
            found = None if place.set_up() else place.verify(project.config.replay.timeout)
        passed += [task.id] if found and found.share == 1 else []
    if 2 * len(passed) > len(tasks):
        return False, f"verify passes on task {passed[0]!r} when nothing was done. Make its command stricter."
    return True, f"verify fails on {len(tasks) - len(passed)} of {counted(len(tasks), 'task')} when nothing was done"


def _grade(runtime: Runtime, task: Task, answer: Answer) -> Grade:
    return retry_outages(
        lambda: runtime.grader.grade(task, answer), runtime.project.config.replay, runtime.supervisor.check
    )


def _by_rule(runtime: Runtime) -> tuple[bool, str]:
    scorer, config, tasks = runtime.grader.scorer, runtime.project.config.score, runtime.project.tasks.tasks
    rights = [(task, right) for task in tasks if (right := scorer.right_answer(task))]
    for task, right in rights:
        if (grade := _grade(runtime, task, right)).score < config.passing:
            return False, f"fails the expected answer of task {task.id!r}, so nothing can pass. {grade.feedback}"
    fooled = [
        task
        for task in tasks
        if all(_grade(runtime, task, wrong).score >= config.passing for wrong in scorer.wrong_answers(task))
    ]
    if 2 * len(fooled) > len(tasks):
        return False, _too_lenient(runtime, fooled[0])
    finding = "passes the expected answer and " if rights else ""
    finding += f"fails a wrong one on {len(tasks) - len(fooled):,} of {counted(len(tasks), 'task')}"
    if config.kind == "contains" and choose_scorer(tasks, {}, "", judge=True).table["kind"] == "label":
        finding += '.\nThe answers look like labels, and it passes a reply that lists them all. Use kind = "label".'
    return True, finding


def _by_sample(runtime: Runtime, answered: Sequence[Rollout]) -> tuple[bool, str]:
    """For a judge or the user's code, `expected` may only describe the answer. A real rollout then shows the scale."""
    scorer, passing = runtime.grader.scorer, runtime.project.config.score.passing
    sample = list({r.task.id: r for r in answered if scorer.wrong_answers(r.task)}.values())[:_PAID_TASKS]
    if not sample:
        return _without_expected(runtime, answered)
    passed, ahead, fooled, tried = 0, 0, [], 0
    for rollout in sample:
        task, real = rollout.task, rollout.outcome.answer
        wrong, right = scorer.wrong_answers(task)[0], scorer.right_answer(task)
        low = _first_score(runtime, task, [wrong, real.model_copy(update={"output": wrong.output})])
        high = _first_score(runtime, task, [real.model_copy(update={"output": right.output})] if right else [])
        if low is not None:
            tried += 1
            fooled += [task] if low >= passing else []
            passed += high is not None and high >= passing
            ahead += max([low if high is None else high, *(r.grade.score for r in answered)]) > low
    if not tried:
        return True, "was not checked: it raises an error on an answer that is made up from `expected`"
    if 2 * len(fooled) > tried:
        return False, _too_lenient(runtime, fooled[0])
    if not ahead and all(map(_only_described, sample)):
        return True, f"fails a wrong answer on {tried} tasks. No right one is known: `expected` only describes it"
    if not ahead:
        return False, (
            f"scores neither the expected answer of task {sample[0].task.id!r} nor any rollout above a wrong answer. "
            "Check that a right answer can pass."
        )
    return (
        True,
        f"passes the expected answer on {passed} and fails a wrong one on {tried - len(fooled)} of {tried} tasks",
    )


def _only_described(rollout: Rollout) -> bool:
    """Whether `expected` is an object of requirements, with none of the keys that real answers have."""
    expected, output = rollout.task.expected, rollout.outcome.answer.output
    return isinstance(expected, dict) and not any(f'"{key}"' in as_text(output) for key in expected)


def _without_expected(runtime: Runtime, answered: Sequence[Rollout]) -> tuple[bool, str]:
    """Nothing is known to be wrong here: a rubric that only forbids things rightly passes nonsense."""
    if not answered:
        return True, "was not checked: no task was answered"
    score = _first_score(runtime, answered[0].task, [Answer(output=NONSENSE)])
    finding = "has no `expected` to be checked against"
    return True, finding if score is None else f"{finding}; nonsense gets {score:g}"


def _first_score(runtime: Runtime, task: Task, answers: Sequence[Answer]) -> float | None:
    """A Python scorer may rely on a form of answer, or on a trace, that a made-up one lacks."""
    for answer in answers:
        with suppress(InputError):
            return _grade(runtime, task, answer).score
    return None


def _misfit(runtime: Runtime, answered: Sequence[Rollout]) -> str | None:
    """What keeps a scorer that is sound in itself from measuring this harness."""
    config, tasks = runtime.project.config.score, runtime.project.tasks.tasks
    if unread := [rollout for rollout in answered if rollout.grade.checks.get(FITS_THE_JUDGE) is False]:
        return f"cannot score task {unread[0].task.id!r}. {unread[0].grade.feedback} Name a larger one in score.model."
    if config.kind == "trace" and answered and not any(rollout.trace for rollout in answered):
        accepted = (one for task in tasks for one in runtime.grader.scorer.alternatives(task.expected))
        if any(Expectation.of(expected).reads_steps for expected in accepted):
            return "has no steps to read. Return `trace` beside `output` from the runner."
    hopeless = answered and all(rollout.grade.score < config.passing for rollout in answered)
    if config.kind == "contains" and hopeless and all(is_prose(rollout.task.expected) for rollout in answered):
        return 'passes only a word-for-word copy of these answers, which are prose. Set [model], and kind = "judge".'
    return None


def _too_lenient(runtime: Runtime, task: Task) -> str:
    wrong = one_line(as_text(runtime.grader.scorer.wrong_answers(task)[-1].output), 60)
    return f"passes the wrong answer {wrong!r} on task {task.id!r}. Make it stricter."

"""What the commands that read the ledger print."""

from __future__ import annotations

from sgpo.budget import Spend
from sgpo.display.traces import task_comparison
from sgpo.display.writing import diff, say, spending, table
from sgpo.ledger.amounts import figure_of, usage_change
from sgpo.ledger.records import Candidate, MeanUsage, Stage, StageVerdict, Version
from sgpo.ledger.views import EliteList, Log, Status
from sgpo.replay.comparison.show import Shown
from sgpo.text import counted, listed, score, signed

_NOTHING_YET = "No search has run here yet. Start one with `sgpo run`."


def status(result: Status) -> None:
    rows = [("main", f"{result.main} at {result.main_commit[:8]}")]
    if result.base and result.incumbent:
        ending = (
            f"is unfinished, and `{result.command}` resumes it" if result.unfinished else f"ended: {result.stopped}"
        )
        validity = "" if result.validity is None else f"; {result.validity:.0%} of structural edits were valid"
        raced = f" and {result.raced_out} raced out" if result.raced_out else ""
        stale = f", {result.stale_elites} to be rescored before use" if result.stale_elites else ""
        rows += [
            ("runs", f"{result.runs}, with {counted(result.rounds, 'round')}; the last {ending}"),
            ("base", f"{result.base[:8]}, validation score {score(result.base_score)}, {_usage(result.base_usage)}"),
            ("incumbent", f"{result.incumbent[:8]}, validation score {score(result.score)}, {_usage(result.usage)}"),
            ("candidates", f"{result.candidates}, of which {result.admitted} admitted{raced}{validity}"),
            ("elites", f"{result.elites}{stale}; {result.coverage:.0%} of the categories have had a valid edit"),
            ("spent", spending(Spend(rollouts=result.rollouts, tokens=result.tokens, cost=result.cost))),
        ]
    if result.deterministic:
        rows.append(("repeats", "one, as the harness gave the same answers on other seeds"))
    if gate := result.last_gate:
        rows.append(
            ("last gate", f"{gate.verdict}: {score(gate.base_score)} to {score(gate.head_score)} on {gate.split}")
        )
    if delivery := result.last_delivery:
        rows.append(("last delivery", f"{delivery.commit[:8]} on {delivery.branch}, {delivery.time}"))
    rows += [("pull request", f"{pull.url or pull.branch} ({listed(pull.edits)})") for pull in result.pulls]
    table(rows, header=False)
    if result.pending:
        say("Not on main yet:")
        table([(edit.id, edit.summary) for edit in result.pending], header=False, indent="  ")
    elif not result.runs:
        say(_NOTHING_YET)


def log(result: Log) -> None:
    rows = [("id", "run", "status", "score", "gain", "tokens", "category", "edit")]
    for c in result.candidates:
        notes = [*dict.fromkeys(v.kind for v in c.violations), *(["joined"] if c.author == "join" else [])]
        notes += [f"part of {c.part_of}"] if c.part_of else [f"with {listed(c.together)}"] if c.together else []
        measured = score(c.score) if c.estimate is None else f"~{score(c.estimate)}"
        edit = f"{c.summary} [{listed(notes)}]" if notes else c.summary
        tokens = "-" if c.score is None else figure_of(c.usage, "tokens")
        rows.append((c.id, str(c.run), _status(c), measured, signed(c.gain), tokens, c.category, edit))
    if result.candidates:
        table(rows)
    else:
        say("No candidate has been made yet." if result.rounds else _NOTHING_YET)
    events = [
        (g.time, f"gate of {r.head[:8]}: {r.verdict}, {score(r.base_score)} to {score(r.head_score)} on {r.split}")
        for g in result.gates
        for r in [g.result]
    ]
    events += [(d.time, f"merged {listed(d.edits) or 'a commit'} as {d.commit[:8]}") for d in result.deliveries]
    events += [(veto.time, f"vetoed {listed(veto.edits)}: {veto.reason}") for veto in result.vetoes]
    events += [(lifted.time, f"lifted the veto of {listed(lifted.edits)}") for lifted in result.allowed]
    if events:
        say()
        table(sorted(events, key=lambda event: event[0]), header=False)


def show(result: Shown) -> None:
    say(f"{result.id}: {result.headline}", "bold")
    size = f"{counted(result.changed_lines, 'line')}, {counted(result.added_characters, 'added character')}"
    rows = [
        ("edit", "" if result.headline == result.summary else result.summary),
        ("status", _status(result)),
        ("because", result.raced_out or result.unadmitted),
        ("raced within", result.part_of),
        ("raced with", listed(result.together)),
        ("delivered", result.delivered_in or ""),
        ("vetoed", result.veto or ""),
        ("made", f"in run {result.run}, round {result.round}, {made_by(result)}"),
        ("request", f"{result.category} on {listed(result.targets)}"),
        ("coordinates", listed(result.coordinates)),
        ("parent", _described(result.parent)),
        ("loss", result.diagnosis.loss if result.diagnosis else ""),
        *(("answers", f"{weakness.criterion} {weakness.text}") for weakness in result.weaknesses),
        ("why", result.reason),
        ("changed", f"{listed(result.changed)} ({size})" if result.changed else ""),
        ("verdicts", ", ".join(verdict_words(*verdict) for verdict in result.verdicts.items())),
        *((violation.kind, violation.message) for violation in result.violations),
        ("score", "" if result.score is None else f"{score(result.score)} ({signed(result.gain)} over the incumbent)"),
        ("a rollout", "" if result.score is None else _usage(result.usage)),
        ("usage change", usage_change(result.incumbent_usage, result.usage)),
        ("estimate", "" if result.estimate is None else f"about {score(result.estimate)}, from the tasks that it met"),
        ("commit", result.commit or ""),
    ]
    table([row for row in rows if row[1]], header=False)
    if result.diff:
        say()
        diff(result.diff)
    if any(result.task_counts.values()):
        better, worse, same = (result.task_counts[change] for change in ("better", "worse", "same"))
        say()
        say(
            f"Against {_described(result.compared_with)} it is better on {counted(better, 'task')}, worse on {worse} "
            f"and the same on {same}. `sgpo show {result.id} --task TASK` shows one in full."
        )
    for task in result.tasks:
        say()
        task_comparison(task)


def elites(result: EliteList) -> None:
    if not result.elites:
        say("There are no elites yet. `sgpo run` keeps the best valid edit of each category.")
        return
    rows = [(e.branch, "stale" if e.score is None else score(e.score), e.candidate, e.summary) for e in result.elites]
    table([("branch", "score", "id", "edit"), *rows])


def made_by(candidate: Candidate) -> str:
    if candidate.author == "join":
        return "by joining an earlier edit to this parent, with no proposer"
    return "by `sgpo migrate`" if candidate.swaps_model else f"by the {candidate.author} proposer"


def verdict_words(stage: Stage, verdict: StageVerdict) -> str:
    """Older ledgers record a safety pass where no check was set, so that one is not said to have passed."""
    if verdict == "unknown":
        return f"{stage} not checked"
    return "no safety check failed" if (stage, verdict) == ("safety", "pass") else f"{stage} {verdict}"


def _described(version: Version) -> str:
    return f"{version.commit[:8]} ({' + '.join(('main', *version.edits))})"


def _usage(usage: MeanUsage) -> str:
    return ", ".join(f"{unit} {figure_of(usage, unit)}" for unit in MeanUsage.model_fields)


def _status(candidate: Candidate) -> str:
    return "raced out" if candidate.raced_out and candidate.status != "admitted" else candidate.status

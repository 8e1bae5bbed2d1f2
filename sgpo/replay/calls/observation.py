"""What a rollout's requests show: its trace, its tokens, and whether it met an outage."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sgpo.digests import digest
from sgpo.model.faults import ProviderFault, retry_after
from sgpo.model.outages import Call, Denied, Unavailable
from sgpo.project.limits import too_deep
from sgpo.project.secrets import Secrets
from sgpo.replay.calls.exchanges import Exchange, Record, exchanges_in
from sgpo.replay.calls.requests import Message, parsed_arguments
from sgpo.replay.rollout import TOOL_DESCRIPTION, Observed, Sent, Stalled, Step
from sgpo.replay.worker.recording import BROKEN
from sgpo.text import one_line

_OUTAGES = {ProviderFault.DENIED: Denied, ProviderFault.OUTAGE: Unavailable, ProviderFault.STALL: Stalled}
_NO_SUCH_PATH = (404, 405, 501)
_SERVICE_DOWN = (401, 402, 403, 408, 429, *range(500, 600))
_SERVICE_BUSY = (429, 502, 503, 504)
_SHORTEST_TIMEOUT = 0.2
_REACTION_SECONDS = 1


def read_records(lines: bytes) -> list[Record]:
    """The last line of a worker that was killed may be cut."""
    records = []
    for line in lines.splitlines():
        with suppress(ValueError):
            records.append(json.loads(line))
    return records


def observe(
    records: Sequence[Record],
    secrets: Secrets,
    *,
    value: Any,
    crashed: bool,
    timeout: float | None,
    scoring: bool = False,
) -> Observed:
    """Raises Unavailable if a call failed for good, whatever the harness then returned as `value`.

    `timeout` is the limit in seconds, if that is what ended the rollout. With `scoring`, the requests are a scorer's.
    """
    if not records:
        return Observed()
    exchanges, caller = exchanges_in(records), "scorer" if scoring else "harness"
    calls = tuple(filter(None, map(_call, exchanges)))
    refused = isinstance(value, dict) and value.get("refused") is True
    failures, lost = _unmended(exchanges, may_give_up=refused or timeout is not None)
    if failures:
        worst = next((failure for failure in failures if failure.fault is ProviderFault.DENIED), failures[-1])
        problem = worst.problem or f"had not answered after {worst.waited:.1f} s, when the {caller} stopped waiting"
        model = f"the model {worst.model!r}" if worst.model else "the model"
        said = one_line(secrets.hide(f"{model} at {worst.url.lstrip('/')} {problem}"), 500)
        raise _OUTAGES[worst.fault or ProviderFault.STALL](said, retry_after(worst.headers), calls=calls)
    if timeout is not None and max([lost, *(e.ended - e.began for e in exchanges if e.abandoned)]) > timeout / 2:
        stalled = f"one call to the model took most of replay.timeout ({timeout:g} s), which may be too short"
        raise Stalled(stalled, calls=calls)
    last = records[-1]
    if "ending" in last and not any(exchange.last == len(records) - 1 for exchange in exchanges):
        if crashed and (last["status"] in _SERVICE_DOWN or last["ending"] == BROKEN):
            raise _service_outage(f"the {caller} crashed", last, secrets, calls)
        # A scorer that fetches a link from the answer may well score its failure. One that posts is asking for a grade.
        if scoring and last["status"] in _SERVICE_BUSY and last.get("method", "POST") == "POST":
            raise _service_outage("the scorer gave up", last, secrets, calls)
    chats = [exchange for exchange in exchanges if exchange.is_chat and exchange.fault not in _OUTAGES]
    chats = [chat for chat in chats if not chat.abandoned]
    settled = max(chats, key=lambda chat: chat.last, default=None)
    return Observed(
        trace=_trace(chats),
        calls=calls,
        prompt_hash=digest([chat.messages for chat in chats])[:16] if chats else None,
        refused=bool(settled and (settled.response.refused or settled.fault is ProviderFault.DECLINED)),
        sent=_sent(chats),
    )


def _sent(chats: Sequence[Exchange]) -> tuple[Sent, ...]:
    """Each text once, though every call of a conversation repeats the earlier ones."""
    calls: dict[tuple[str, str, str], dict[int, None]] = {}
    for number, chat in enumerate(chats, 1):
        texts = [(message["role"], message["content"], "") for message in chat.messages if message["content"]]
        for text in (*texts, *((TOOL_DESCRIPTION, description, name) for name, description in chat.tools)):
            calls.setdefault(text, {})[number] = None
    return tuple(Sent(role, text, tuple(numbers), name) for (role, text, name), numbers in calls.items())


def _service_outage(effect: str, record: Record, secrets: Secrets, calls: Sequence[Call]) -> Unavailable:
    """For a failed request to a service other than a model."""
    what = f"answered {record['status']}" if record["status"] else f"did not answer ({record['error']})"
    said = f"{effect} after {record['url'].partition('//')[2].partition('/')[0]} {what}"
    return Unavailable(one_line(secrets.hide(said), 500), retry_after(record["headers"]), calls=calls)


def _call(exchange: Exchange) -> Call | None:
    if tokens := exchange.response.tokens:
        cached = exchange.response.cached_tokens
        return Call(model=exchange.model, input_tokens=tokens[0], output_tokens=tokens[1], cached_tokens=cached)
    return Call(model=exchange.model) if exchange.answered and exchange.is_chat and exchange.status < 300 else None


def _unmended(exchanges: Sequence[Exchange], *, may_give_up: bool) -> tuple[list[Exchange], float]:
    """The failed calls that no retry or fallback made good, and the most seconds that one that was had lost.

    A later request for the same conversation takes the place of one failure, so five samples need five answers.
    """
    failures: dict[Exchange, float] = {}
    lost = 0.0
    for exchange in exchanges:
        failed = exchange.fault in _OUTAGES or (not may_give_up and _timed_out(exchange, exchanges))
        if not failed and exchange.abandoned:
            continue
        ended = [failure for failure in failures if _was_over(failure, exchange)]
        same = next((failure for failure in ended if _repeats(exchange, failure)), None)
        since = failures.pop(same) if same else exchange.began
        if failed:
            failures[exchange] = since
            continue
        lost = max(lost, exchange.began - since)
        for failure in ended:
            if failure.status in _NO_SUCH_PATH and failure.url != exchange.url and failure.model == exchange.model:
                failures.pop(failure, None)  # The harness has found the API that this endpoint has.
    return list(failures), lost


def _was_over(failure: Exchange, later: Exchange) -> bool:
    """Its end is recorded late if the client read an error and left the stream open, or hung up on the gateway."""
    if failure.abandoned:
        return failure.ended < later.began + _SHORTEST_TIMEOUT
    return failure.last < later.first or (bool(failure.response.error) and failure.active <= later.began)


def _repeats(exchange: Exchange, failure: Exchange) -> bool:
    """A request that could not connect may not have got as far as its body."""
    return exchange.conversation == failure.conversation if failure.messages else exchange.url == failure.url


def _timed_out(exchange: Exchange, others: Sequence[Exchange]) -> bool:
    """A call that is cancelled at once, or just after another has answered, lost to a guardrail or a quicker model."""
    if not exchange.abandoned or exchange.waited < _SHORTEST_TIMEOUT:
        return False
    beside = (other for other in others if not other.abandoned and exchange.first < other.last < exchange.last)
    return not any(exchange.ended - other.ended < _REACTION_SECONDS for other in beside)


def _trace(chats: Sequence[Exchange]) -> tuple[Step, ...]:
    """A step for each call to the model, followed by one for each tool that it called."""
    steps: list[dict[str, Any]] = []
    waiting: list[tuple[str | None, dict[str, Any]]] = []
    for chat in chats:
        for result in _new_results(chat.messages):
            if entry := _caller(result, waiting):
                waiting.remove(entry)
                entry[1]["output"] = result["content"]
        error = {"error": one_line(f"the model {chat.problem}", 500)} if chat.fault else {}
        steps.append(
            {"kind": "model", "name": chat.model, "input": chat.messages, "output": chat.response.text} | error
        )
        for call in chat.response.tool_calls:
            arguments = parsed_arguments(call["arguments"])
            given = call["arguments"] if too_deep(arguments) else arguments
            steps.append({"kind": "tool", "name": str(call["name"]), "input": given, "output": call.get("output")})
            waiting.append((call["id"], steps[-1]))
    return tuple(Step(**step) for step in steps)


def _new_results(messages: Sequence[Message]) -> list[Message]:
    """The results of tools since the model last spoke."""
    spoke = max((number for number, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
    return [message for message in messages[spoke + 1 :] if message["role"] == "tool"]


def _caller(
    result: Message, waiting: Sequence[tuple[str | None, dict[str, Any]]]
) -> tuple[str | None, dict[str, Any]] | None:
    """By its id, or by the tool's name where either has none, as with Gemini."""
    id, name = result.get("tool_call_id"), result.get("name")
    by_id = (entry for entry in reversed(waiting) if id and entry[0] == id)
    by_name = (entry for entry in waiting if not (id and entry[0]) and name in (None, entry[1]["name"]))
    return next(by_id, None) or next(by_name, None)

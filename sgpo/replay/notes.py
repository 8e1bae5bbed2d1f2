"""What a worker says of its model calls while they run. It is all that is known of a rollout that never replies."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from typing import Any

from sgpo.replay.worker import NOTE_END


class Notes:
    def __init__(self, sent: bytes) -> None:
        self._sent = sent

    def calls(self) -> list[dict[str, Any]]:
        """Those that reported their tokens."""
        return [note for note in self._latest() if "input_tokens" in note]

    def longest_wait(self) -> float:
        """For how many seconds a call has been without an answer."""
        return max((time.time() - note["since"] for note in self._latest() if "since" in note), default=0.0)

    def _latest(self) -> list[dict[str, Any]]:
        notes = {}
        for part in self._sent.split(NOTE_END):
            with suppress(ValueError, TypeError, KeyError):
                note = json.loads(part)
                notes[note["call"]] = note
        return list(notes.values())

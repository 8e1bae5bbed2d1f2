"""What an endpoint accepts, as its refusals and its replies have shown."""

from __future__ import annotations

from dataclasses import dataclass, replace

FORMATS = ("json_schema", "json_object_with_schema", "json_object", "text")
FIRST_ROOM, THINKING_ROOM, MOST_ROOM = 4096, 32768, 65536
"""Output tokens. Thinking counts among them, and OpenAI advises leaving 25,000 for it."""
_ABOUT_ROOM = ("max_tokens", "max_completion_tokens", "output tokens", "maxoutputtokens", "in the completion")


@dataclass(frozen=True)
class Capabilities:
    """The request options that an endpoint is known to accept.

    `max_tokens` is tried first, because some servers silently ignore `max_completion_tokens`.
    """

    format: str = FORMATS[0]
    limit: str = "max_tokens"
    refused: tuple[str, ...] = ()
    thinks: bool = False
    most_room: int = MOST_ROOM

    def after_refusal(self, status: int, message: str, room: int) -> Capabilities | None:
        """The options to try after a refusal, or None if none are left.

        llama.cpp answers a format that it does not know with status 500.
        """
        if self.limit == "max_tokens" and "max_completion_tokens" in message:
            unsupported = room <= FIRST_ROOM or "support" in message.lower()
            if unsupported:  # Only OpenAI's reasoning models insist on the new name.
                return replace(self, limit="max_completion_tokens", thinks=True)
        if smaller := self.with_less_room(status, message, room):
            return smaller
        for name in ("temperature", "seed"):
            if status < 500 and name in message and name not in self.refused:
                return replace(self, refused=(*self.refused, name))
        about_format = any(word in message for word in ("response_format", "json_schema", "json_object"))
        if self.format != FORMATS[-1] and (about_format or status in (400, 422)):
            return replace(self, format=FORMATS[FORMATS.index(self.format) + 1])
        return None

    def with_less_room(self, status: int, message: str, room: int) -> Capabilities | None:
        """Halve the output tokens, if the refusal is about a limit that sgpo chose by itself."""
        about_room = status in (400, 422) and any(word in message.lower() for word in _ABOUT_ROOM)
        return replace(self, most_room=room // 2) if about_room and FIRST_ROOM < room <= self.most_room else None

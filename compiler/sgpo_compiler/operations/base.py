"""What every operation provides: its offers, its edit and its test of someone else's edit."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from ..coordinates import Coordinate
from ..declaration import Declaration, Part
from ..editing.changes import Changes
from ..editing.draft import Draft
from ..errors import RequestError, Violation, suggest
from ..prose import says_something
from ..reading.harness import Harness

Offer = tuple[tuple[str, ...], dict[str, Any]]
"""The targets of a feasible request, and the content that the controller already fixes."""


def _clean(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("it holds a NUL or invalid Unicode, which no source file can")
    return re.sub(r"\r\n?", "\n", text)


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be blank")
    return text


Text = Annotated[str, AfterValidator(_clean)]
Prose = Annotated[Text, AfterValidator(_filled)]


class Content(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Order(BaseModel):
    """What an operation is told to do. A `Request` is one that can look its operation up."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    operation: str
    targets: tuple[str, ...]
    content: dict[str, Any] = {}


C = TypeVar("C", bound=Content)


class Operation(ABC, Generic[C]):
    name: ClassVar[str]
    scopes: ClassVar[Mapping[int, str]] = {1: "single"}
    """The scope for each number of targets."""
    open_ended: ClassVar[bool] = False
    """The last scope also serves any larger number."""
    coordinate: ClassVar[Coordinate] = "instruction"
    opt_in: ClassVar[bool] = False
    """It grants tools or writes code, so a search uses it only when told to."""
    parts: ClassVar[frozenset[Part]] = frozenset({Part.INSTRUCTION})
    """The parts of its targets that the operation may change."""
    whole_text: ClassVar[bool] = False
    """Its content replaces a whole text."""
    in_place: ClassVar[bool] = False
    """It leaves the rest of an instruction alone, and so can be made again on top of another edit of it."""
    supersedes: ClassVar[bool] = False
    """A second one on the same target replaces the first."""
    adds_placeholders: ClassVar[bool] = False
    """It may put a field that the agent is given into its instruction."""
    take_out_order: ClassVar[int] = 0
    """The checker takes higher ones out of a diff later. A hook may hold a setting, say, and so must follow it."""
    names_target: ClassVar[bool] = False
    """Its target does not exist yet, so a planner may name it."""
    wiring: ClassVar[tuple[str, ...]] = ()
    """Keys of its content that belong to the request, and are not a writer's to choose."""
    removes: ClassVar[bool] = False
    """It takes text or an agent away, which a delivery allows only on evidence that this pays."""
    can_save: ClassVar[bool] = False
    """It can make rollouts cheaper, and takes no tool or route from cases that the tasks may lack."""
    quotes_tasks: ClassVar[bool] = False
    """Its content may hold optimization tasks word for word."""
    summary: ClassVar[str] = "Apply {operation} to {all}"
    """An edit in a few words. `describe` says what may be in braces."""
    purpose: ClassVar[str]
    """What it does, as a planner is told."""
    ask: ClassVar[str] = ""
    """What a writer is asked for. Empty if the request says all."""
    example: ClassVar[str]
    """Content of the right shape, for writers and for error messages."""
    content: type[C]

    @property
    def additive(self) -> bool:
        """Whether it only adds, so that several such steps can share a target."""
        return self.in_place and not (self.removes or self.supersedes)

    @abstractmethod
    def apply(self, draft: Draft, targets: tuple[str, ...], content: C) -> None:
        """Make the edit, or raise `EditRefused`."""

    def describe(self, targets: Sequence[str], content: Mapping[str, Any]) -> str:
        kind, _, name = targets[0].rpartition(":")
        names = [field["name"] if isinstance(field, dict) else field for field in content.get("fields", ())]
        fields = ", ".join(f"`{name}`" for name in names) or "a field"
        words = {"operation": self.name, "all": " and ".join(targets), "first": targets[0], "last": targets[-1]}
        return self.summary.format(**words, fields=fields, kind=kind or self.name, name=name)

    def offers(self, harness: Harness) -> Iterable[Offer]:
        """The feasible requests. By default, one for each agent that `suits`."""
        return (((harness.id(agent),), {}) for agent in harness.agents.values() if self.suits(harness, agent))

    def suits(self, harness: Harness, agent: Declaration) -> bool:
        return harness.writable(agent)

    def coordinates(self, harness: Harness, request: Order) -> list[Coordinate]:
        return [self.coordinate]

    def requested(self, changes: Changes, request: Order) -> Iterable[str]:
        """The objects that must change, and no others may."""
        return [changes.base.id(changes.base.require(target)) for target in request.targets]

    def misfits(self, changes: Changes, request: Order) -> Iterator[Violation]:
        """How the change to the targets differs from what this operation does."""
        for position, target in enumerate(request.targets):
            key = changes.base.require(target).key
            if key in changes.removed:
                yield Violation("extra-target", f"{self.name} may not remove or rename {target}.")
            elif changes.parts[key] == {Part.INSTRUCTION}:
                old, new = changes.texts(key)
                if old.strip() == new.strip():
                    yield Violation("no-change", f"The instruction of {target} reads as it did.")
                elif _is_emptied(old, new):
                    yield Violation("empty", f"The edit leaves {target} without an instruction.")
                elif rule := self.broken_rule(old, new, position):
                    yield Violation("operation", f"{self.name} must {rule}, and the edit of {target} does otherwise.")

    def broken_rule(self, old: str, new: str, position: int) -> str | None:
        """What the operation must do to the instruction of its target at `position`, if this change does not."""
        return None

    def scope(self, count: int) -> str:
        if self.open_ended and count > max(self.scopes):
            count = max(self.scopes)
        if count not in self.scopes:
            counts = f"{min(self.scopes)} or more" if self.open_ended else " or ".join(map(str, self.scopes))
            raise RequestError(f'{self.name} takes {counts} in "targets", and the request has {count}.')
        return self.scopes[count]

    def parse(self, content: Mapping[str, Any]) -> C:
        try:
            return self.content.model_validate(content)
        except ValidationError as error:
            raise self._explain(error.errors()) from None

    def check_shape(self, content: Mapping[str, Any]) -> None:
        """Like `parse`, except that keys may be absent."""
        try:
            self.content.model_validate(content)
        except ValidationError as error:
            if wrong := [found for found in error.errors() if found["type"] != "missing" or len(found["loc"]) > 1]:
                raise self._explain(wrong) from None

    def _explain(self, errors: Iterable[Mapping[str, Any]]) -> RequestError:
        problems = []
        for error in errors:
            place = ".".join(map(str, ("content", *error["loc"])))
            if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
                problems.append(f"{place} is unknown. {suggest(str(error['loc'][0]), self.content.model_fields)}")
            else:
                message = "Input should be a list" if error["type"] == "tuple_type" else error["msg"]
                problems.append(f"{place}: {message.removeprefix('Value error, ')}.")
        return RequestError(f"{' '.join(problems)} The content of {self.name} looks like {self.example}")


def _is_emptied(old: str, new: str) -> bool:
    """Whether nothing is left, or only some of the old headings, placeholders and examples."""
    return not new.strip() or (set(new.split()) <= set(old.split()) and says_something(old) and not says_something(new))


def pairs(harness: Harness) -> Iterator[tuple[Declaration, Declaration]]:
    """The two ends of each edge, and consecutive steps."""
    steps = ((earlier, key) for key, agent in harness.agents.items() for earlier in agent.follows)
    linked = dict.fromkeys([*harness.topology.edges, *steps])
    return ((harness.agents[a], harness.agents[b]) for a, b in linked if a != b and a in harness.agents)


def words(text: str) -> list[str]:
    """The words that carry meaning. List numbers are left out, since they shift when items come and go."""
    return re.findall(r"\w+", re.sub(r"(?m)^\s*\d{1,3}[.)]\s", " ", text))


def only_adds(old: str, new: str) -> bool:
    remaining = iter(words(new))
    return all(word in remaining for word in words(old))

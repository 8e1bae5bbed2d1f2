"""The interface between the compiler and one way of declaring agents."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from .declaration import Declaration, Field, Layout, NewAgent, Route, Side
from .errors import EditRefused, refusal
from .files import Patch
from .instruction import Instruction
from .literals import Literal
from .objects import ObjectDeclaration, Toolset
from .project import Project, Span


class Code(NamedTuple):
    """A function's name and body, for comparing two versions of it."""

    name: str
    body: Sequence[str]
    """Its statements, in a form that layout and comments do not change."""


class Dialect(ABC):
    """Reads one way of declaring agents, and writes edits back.

    Only `read` is required, and it is enough for every edit of prose.

    Each edit returns a patch against `project`. The snapshot is read again before the next one.
    """

    name: str
    wires_itself = False
    """`add_agent` and `remove_agent` also make the routes, as they must where routes follow from an order."""

    @abstractmethod
    def read(self, project: Project) -> Iterable[Declaration]:
        """The agents in the files that `project.settings.searches`. Report what does not parse to `project.skip`."""

    def reconcile(self, project: Project, found: list[Declaration]) -> list[Declaration]:
        """Settle any overlap between this dialect's agents and the others', and return all that remain."""
        return found

    def objects(self, project: Project) -> Iterable[ObjectDeclaration]:
        """The tools, skills, memory files, hooks and settings of this dialect's agents."""
        return ()

    def toolset(self, project: Project, agent: Declaration) -> Toolset | None:
        """How to change the agent's tools, if the dialect can."""
        return None

    def literals(self, project: Project, path: str) -> Iterable[Literal]:
        """The strings of a file that a key can name, in source order, if it is in this dialect's language."""
        return ()

    def layout(self, project: Project, path: str) -> Layout | None:
        """The syntax of a changed file, if it is in this dialect's language."""
        return None

    def syntax_error(self, project: Project, path: str) -> str | None:
        """Why a changed file does not parse, if it is in this dialect's language."""
        return None

    def strings(self, project: Project, span: Span) -> Iterable[str]:
        """The values of the string literals in a stretch of code, if it is in this dialect's language."""
        return ()

    def function(self, path: str, source: str) -> Code | None:
        """Parse a function for the file at `path`, if that is in this dialect's language.

        Raises `EditRefused` if the source is not one function.
        """
        return None

    def broken_names(self, project: Project, paths: Collection[str]) -> Iterable[str]:
        """A sentence for each name in `paths`, or imported from them, that resolves to nothing."""
        return ()

    def reference(self, project: Project, agent: Declaration) -> str | None:
        """A file that uses the agent in a way that `remove_agent` cannot clean up. Routes do not count."""
        return None

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        return False

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        """Whether an agent can be declared beside `neighbour`, and be routed to from it."""
        return False

    def word_separator(self, project: Project, neighbour: Declaration) -> str:
        """The character between words in the name of a new agent beside `neighbour`."""
        return "_"

    def can_insert_agent(self, project: Project, after: Declaration, before: Declaration) -> bool:
        """Whether an agent declared beside `after` could route on to `before`."""
        return True

    def places(self, project: Project, after: Declaration) -> Sequence[str | None]:
        """The keys of the agents that a new one can precede, the default first.

        None stands for the end. Used only with `wires_itself`.
        """
        return ()

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        return False

    def add_field(self, project: Project, agent: Declaration, side: Side, field: Field) -> Patch:
        """Declare a field. Called only for a contract that has a site."""
        raise self._unsupported("declare fields")

    def share_output(
        self, project: Project, producer: Declaration, consumer: Declaration, text: Instruction, fields: Sequence[Field]
    ) -> Patch:
        """Make any further change that `align` needs for the producer's output to reach the consumer.

        `text` is the consumer's instruction, as edits see it.
        """
        return {}

    def insert_step(self, project: Project, sequence: Declaration, new: Declaration, before: Declaration) -> Patch:
        """Make `new` the step ahead of `before`. Called only where `before` follows another agent of `sequence`."""
        raise self._unsupported("insert steps")

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        """Add a route (no `old`), remove one (no `new`) or point one elsewhere in its place.

        Where `new` cannot take the place of `old`, remove `old`. The route to `new` is then asked for by itself.
        """
        raise self._unsupported("change routes")

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        """Declare an agent without routes, in the style of `neighbour`."""
        raise self._unsupported("add agents")

    def remove_agent(self, project: Project, agent: Declaration) -> Patch:
        """Remove an agent that no route leads to any more, with its own routes and all that only it used."""
        raise self._unsupported("remove agents")

    def _unsupported(self, action: str) -> EditRefused:
        return refusal("not-editable", f"The {self.name} dialect cannot {action}. Make this change by hand.")

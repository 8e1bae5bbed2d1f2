"""The interface between the compiler and one way of declaring agents."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable

from ..declaration import Declaration, Field, Layout, NewAgent, Route, Side
from ..errors import EditRefused, refusal
from ..files import Patch
from ..project import Project


class Dialect(ABC):
    """Only `read` is required: an instruction's pieces write themselves, so it suffices for every edit of prose.

    Each edit returns a patch against `project`. The snapshot is read again before the next one.
    """

    name: str

    @abstractmethod
    def read(self, project: Project) -> Iterable[Declaration]:
        """The agents in the files that `project.settings.searches`. Report what does not parse to `project.skip`."""

    def layout(self, project: Project, path: str) -> Layout | None:
        """The syntax of a changed file, if it is in this dialect's language."""
        return None

    def syntax_error(self, project: Project, path: str) -> str | None:
        """Why a changed file does not parse, if it is in this dialect's language."""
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

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        return False

    def add_field(self, project: Project, agent: Declaration, side: Side, field: Field) -> Patch:
        """Declare a field. Called only for a contract that has a site."""
        raise self._unsupported("declare fields")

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

"""From what the dialects declare to a snapshot's agents: likely prompts come in, and bystanders go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from ..assistants import ROOT_FILES, SKILL, is_assistants
from ..declaration import Claim, Declaration, Part
from ..dialects.constructors.mapped import NAME as CONSTRUCTORS
from ..dialects.prompt_files.guessing import candidates, guesses_in
from ..dialects.prompt_files.texts import DIALECT_NAME
from ..instruction import Instruction
from ..objects import ObjectDeclaration
from ..project import Project, Span
from ..topology import reach
from .bystanders import bystander, is_example, is_fixture
from .guidance import guidance

_CODE = (Part.DECLARATION, Part.TOOLS)
"""The parts of an agent that a prompt of its own standing may lie in."""
Claims = dict[str, list[tuple[Declaration, Claim]]]


def settled(
    project: Project, found: list[Declaration], objects: Callable[[], Iterable[ObjectDeclaration]]
) -> tuple[list[Declaration], list[str]]:
    """The agents, and the folders whose agents are left out. `objects` is slow, and is called only if need be."""
    if project.settings.skills_folder is not None:
        return _of_a_coding_agent(project, found), []
    apart = {agent.key: bystander(project, agent.file) for agent in found if agent.dialect != DIALECT_NAME}
    product = [agent.key for agent in found if not apart.get(agent.key)]
    kept = _kept(found, product, apart)
    # A test's agent does not own the product's prompt that it uses.
    guesses = _guesses(project, found, _by_file(agent for agent in found if agent.key in kept), objects)
    only_skills = all(agent.file.endswith(SKILL) for agent in found if agent.key in product)
    guides = guidance(project, _files(found), only_named=bool(guesses) or not only_skills)
    if not product and not guesses:
        own = {agent.key for agent in found if is_assistants(agent.file) and not is_fixture(project, agent.file)}
        kept = own if guides else {agent.key for agent in found}
    guided = _files(guides)
    agents = [*(agent for agent in found if agent.key in kept), *guides, *(g for g in guesses if g.file not in guided)]
    left_out = {place for key, place in apart.items() if place and key not in kept}
    left_out |= {path for path in ROOT_FILES if project.has(path) and project.settings.searches(path)} - _files(agents)
    return _nested(project, agents), sorted(left_out)


def _of_a_coding_agent(project: Project, found: list[Declaration]) -> list[Declaration]:
    """Its own files are the harness then, with what the config declares. The product is only what it works on."""
    own = [
        agent
        for agent in found
        if agent.dialect == DIALECT_NAME or (is_assistants(agent.file) and not is_fixture(project, agent.file))
    ]
    return [*own, *guidance(project, _files(own))]


def _files(agents: Iterable[Declaration]) -> set[str]:
    return {claim.span.file for agent in agents for claim in agent.claims}


def _kept(found: list[Declaration], product: list[str], apart: dict[str, str | None]) -> set[str]:
    """The product's agents with all that they route to. Beside mere guesses, agents with routes are a product too."""
    keys = {agent.key for agent in found}
    links = {agent.key: [str(route.target) for route in agent.routes if route.target in keys] for agent in found}
    if not product:
        wired = {place for key, place in apart.items() if links[key] and place and place.lstrip("/").startswith(".")}
        product = [key for key, place in apart.items() if place in wired]
    return set(reach("", {**links, "": product}))


def _guesses(
    project: Project, found: list[Declaration], claims: Claims, objects: Callable[[], Iterable[ObjectDeclaration]]
) -> list[Declaration]:
    @cache
    def taken() -> list[Span]:
        texts = (item for item in (objects() if found else ()) if item.kind != "hook")
        return [span for item in texts for span in item.spans]

    def unowned(paths: Iterable[str]) -> Iterator[Declaration]:
        for path in paths:
            own: list[Span] = []
            guesses = guesses_in(project, path)
            # A string may lie within the code of another, and then the longer text is the prompt.
            for guess in sorted(guesses, key=lambda guess: -len(guess.instruction.text if guess.instruction else "")):
                span = guess.claims[0].span
                free = _beside(guess, [entry for entry in claims[path] if entry[1].span.overlaps(span)], claims)
                if free and not any(map(span.overlaps, (*own, *taken()))):
                    own.append(span)
                    yield free

    paths = [path for path in candidates(project) if not bystander(project, path)]
    examples = {path for path in paths if is_example(project, path)} if project.settings.guesses is None else set()
    guesses = list(unowned(path for path in paths if path not in examples))
    guesses = guesses or list(unowned(sorted(examples) if not found else ()))
    return sorted(guesses, key=lambda guess: guess.claims[0].span)


def _by_file(agents: Iterable[Declaration]) -> Claims:
    claims: Claims = defaultdict(list)
    for agent in agents:
        for claim in agent.claims:
            claims[claim.span.file].append((agent, claim))
    return claims


def _beside(guess: Declaration, overlapping: list[tuple[Declaration, Claim]], claims: Claims) -> Declaration | None:
    """The guess, unless its text is one agent's already. A text that several share is listed by itself."""
    span = guess.claims[0].span
    users = {agent for agent, _ in overlapping}
    within = all(claim.span.holds(span) for _, claim in overlapping)
    if within and all(agent.part_at(span) in (*_CODE, None) for agent in users):
        return guess
    if len(users) < 2 or any(claim.part not in (*_CODE, Part.INSTRUCTION) for _, claim in overlapping):
        return None
    for agent in sorted(users, key=lambda agent: agent.key):
        prose = agent.instruction.prose if agent.instruction and not agent.reason else ()
        inside = [piece for piece in prose if span.holds(piece.span)]
        if len(inside) == 1 and all(_is_shared(piece.span, claims) for piece in prose):
            # The framework's dialect knows best what fills the text.
            return replace(guess, instruction=Instruction((inside[0],)), guessed=f"{len(users)} agents share it")
    return None


def _is_shared(span: Span, claims: Claims) -> bool:
    return len({agent.key for agent, claim in claims[span.file] if claim.span.holds(span)}) > 1


def _nested(project: Project, agents: list[Declaration]) -> list[Declaration]:
    """The agents, each less the prompts that lie in its code, so that an edit of one of those is not one of it."""
    prompts: defaultdict[str, list[tuple[Declaration, Span]]] = defaultdict(list)
    for agent in agents:
        for span in _separate(agent):
            prompts[span.file].append((agent, span))

    def without_prompts(agent: Declaration) -> Declaration:
        near = [entry for file in {claim.span.file for claim in agent.claims} for entry in prompts[file]]
        parts = ((owner, span, agent.part_at(span)) for owner, span in near if owner is not agent)
        inner = {span for owner, span, part in parts if part in _CODE or (part and owner.guessed)}
        if not inner or project.settings.protects_agent(agent.name, agent.file):
            return agent
        own = [claim for claim in agent.claims if not any(span.holds(claim.span) for span in inner)]
        return replace(agent, claims=(*own, *(Claim(Part.NESTED, span) for span in sorted(inner))))

    return list(map(without_prompts, agents)) if prompts else agents


def _separate(agent: Declaration) -> list[Span]:
    """Its texts that stand by themselves: a prompt, and what is written out within a configured constructor's call."""
    texts = [claim.span for claim in agent.claims if claim.part == Part.INSTRUCTION]
    if agent.dialect == CONSTRUCTORS:
        return [span for span in texts if agent.claims[0].span.holds(span)]
    return texts if agent.dialect == DIALECT_NAME else []

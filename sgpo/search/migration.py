"""The start of a migration: the edit that changes the model's name, and the proof that it takes effect."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.ledger.messages import edit_message
from sgpo.ledger.records import MODEL_SWAP, Candidate, Migration, Standing, Version
from sgpo.ledger.standing.carrying import carry_edits, report_dropped
from sgpo.project.config.references import runner_paths
from sgpo.project.project import Project
from sgpo.replay.replayer import make_plan
from sgpo.search.context import Search
from sgpo.text import inert, listed, one_line
from sgpo_archive import Elites, Snapshot, commit_tree, write_tree
from sgpo_compiler.model_names import Naming, is_named, namings, renamed

_FIRST_TASKS = 4


def checked_migration(old: str, new: str) -> Migration:
    for name in (old, new):
        if not re.fullmatch(r"[\w@][\w.:/@+-]*", name):
            raise InputError(f"{name!r} is not a model's name. Give it as the harness's source has it, such as gpt-4o.")
    if old == new:
        raise InputError(f"Both models are {old}. Give the one that the harness has now, and then the one to move to.")
    return Migration(old=old, new=new)


def places_of(project: Project, migration: Migration) -> list[Naming]:
    """Where the old model is declared. Raises InputError, with the way forward, if no place is the harness's."""
    old, tree = migration.old, project.base.tree
    found = namings(project.graph(tree).harness, old, runner_paths(project.source))
    own = [naming for naming in found if not naming.left]
    variables = [name for name, value in project.environment.items() if is_named(old, value)]
    overriding = [name for name in variables if any(re.search(rf"\b{re.escape(name)}\b", n.source) for n in own)]
    if own and not overriding:
        return found
    if overriding or (variables and not found):
        raise InputError(_from_the_environment(migration, overriding or variables))
    if found:
        raise InputError(
            f"{old} is named only at {listed(naming.place for naming in found)}, which the scorer uses, and sgpo never "
            "changes the judge. If the harness shares that name, give it one of its own, commit that, and run again."
        )
    raise InputError(
        f"The harness on {project.branch} does not name {old} in any committed file that sgpo may change. Give the "
        "name exactly as the source has it. If it comes from the environment, from sgpo.toml or from a library's "
        "default, first write it into the harness's own code or settings, and commit that."
    )


def on_new_model(search: Search, standing: Standing, migration: Migration) -> Standing:
    """The standing whose incumbent begins with the change of model, and has what repairs earlier runs made."""
    project, journal = search.runtime.project, search.journal
    swap = _effective_swap(search, standing, migration)
    measured = search.measured(swap.version, standing, f"{project.branch} on {migration.new}")
    earlier = journal.model_swap(standing.incumbent.edits)
    if earlier is None or carry_edits(journal, [earlier.id], project.base, ()).version.tree != swap.tree:
        if swap.id in journal.vetoes:
            raise InputError(
                f"This migration was vetoed ({journal.vetoes[swap.id]}). To try it again: `sgpo allow {swap.id}`."
            )
        gain = (measured.score or 0) - (standing.base.score or 0)
        journal.add(swap.model_copy(update={"score": measured.score, "usage": measured.usage, "gain": gain}))
        repairs = [id for id in standing.incumbent.edits if not journal.candidates[id].swaps_model]
        carried = carry_edits(journal, repairs, swap.snapshot, (), project.protected)
        report_dropped(journal, carried, search.runtime.progress)
        incumbent = carried.version.model_copy(update={"edits": (swap.id, *carried.version.edits)})
        standing = standing.model_copy(update={"incumbent": incumbent, "elites": Elites()})
    unrepaired = migration.model_copy(update={"score": measured.score, "usage": measured.usage})
    return standing.model_copy(update={"migration": unrepaired})


def _effective_swap(search: Search, standing: Standing, migration: Migration) -> Candidate:
    """Files that nothing is seen to import are changed only if the old model is still called without them."""
    project, progress = search.runtime.project, search.runtime.progress
    found = places_of(project, migration)
    everywhere = [naming for naming in found if not naming.left]
    places = [naming for naming in everywhere if naming.loaded] or everywhere
    swap = _swap(search, standing, migration, places)
    for count in (_FIRST_TASKS, None):  # The first few show most faults, before all are paid for.
        called = _models(search, standing, swap.snapshot, count)
        if places != everywhere and _calls_old(migration, called):
            places, swap = everywhere, _swap(search, standing, migration, everywhere)
            called = _models(search, standing, swap.snapshot, count)
        # A simulated user or a judge may run within a rollout, and keeps its model.
        stuck = _calls_old(migration, called) and len(found) == len(everywhere)
        unmoved = count is None and called and called == _models(search, standing, project.base, None)
        if stuck or (unmoved and not any(_is_same(migration.new, name) for name in called)):
            raise InputError(
                f"With {migration.new} at {listed(n.place for n in places)}, the tasks still call "
                f"{listed(sorted(called))}, so the new model cannot be measured. Either no task reaches that code, or "
                "a name comes from elsewhere, such as the environment or a list. Give it as a plain value in the "
                "harness's source, commit that, and run again."
            )
    progress.note(f"{migration.new} takes the place of {migration.old} at {listed(n.place for n in places)}.")
    for naming in (naming for naming in found if naming not in places):
        progress.note(f"{migration.old} stays at {naming.place}: {naming.left or 'the harness does not use it'}.")
    return swap


def _swap(search: Search, standing: Standing, migration: Migration, places: Sequence[Naming]) -> Candidate:
    project, main = search.runtime.project, search.runtime.project.base
    tree = write_tree(project.repository, main.tree, renamed(project.graph(main.tree).harness, places, migration.new))
    if reason := search.runtime.replayer.load_failure(tree):
        where = listed(naming.place for naming in places)
        raise InputError(f"With {migration.new} at {where}, the harness does not load: {reason}")
    files, content = tuple(dict.fromkeys(n.span.file for n in places)), {"old": migration.old, "new": migration.new}
    candidate = Candidate(
        id=f"r0-{digest(main.tree, tree)[:5]}",
        run=search.run,
        round=0,
        author="migrate",
        category=MODEL_SWAP,
        operation=MODEL_SWAP,
        targets=files,
        content=content,
        content_digest=digest(content),
        summary=inert(one_line(f"Move from {migration.old} to {migration.new}")),
        parent=Version(commit=main.commit, tree=main.tree, score=standing.base.score, usage=standing.base.usage),
        status="admitted",
        changed=files,
        changed_lines=2 * len({naming.place for naming in places}),
    )
    commit = commit_tree(project.repository, tree, [main.commit], edit_message(candidate)).commit
    return candidate.model_copy(update={"commit": commit, "tree": tree})


def _models(search: Search, standing: Standing, snapshot: Snapshot, count: int | None) -> set[str]:
    """Those that a snapshot is seen to call on the first validation tasks. Its validation reuses the rollouts."""
    plan = make_plan(search.runtime.project.tasks.split("validation")[:count], 1, *search.validation_salt(standing))
    [rollouts] = search.runtime.replayer.replay_many([(snapshot.tree, plan)], "which model is called?", traces=False)
    return {call.model for rollout in rollouts for call in rollout.outcome.calls if call.model}


def _calls_old(migration: Migration, called: set[str]) -> bool:
    return any(_is_same(migration.old, name) and not _is_same(migration.new, name) for name in called)


def _is_same(model: str, called: str) -> bool:
    """A client may add a provider's prefix, or take it off."""
    return is_named(model, called) or is_named(called, model)


def _from_the_environment(migration: Migration, variables: Sequence[str]) -> str:
    names = listed(variables)
    return (
        f"{migration.old} comes from the environment ({names}), which no commit can change. To migrate, make it the "
        f'default in the code, as in os.environ.get("{variables[0]}", "{migration.old}"), commit that, unset {names}, '
        f"and run again. After the merge, unset it wherever the harness is deployed, or set it to {migration.new}."
    )

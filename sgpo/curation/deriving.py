"""`sgpo tasks derive`: logged conversations become a task file and a rubric."""

from __future__ import annotations

import json
import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import ValidationError

from sgpo.budget import Limits, Meter
from sgpo.cache import Cache
from sgpo.curation.assigning import assign
from sgpo.curation.checking import MODEL_LABELLED, TaskCheck, alike_among, examine
from sgpo.curation.drafts import Draft, draft_tasks
from sgpo.curation.labelling import Labeller
from sgpo.curation.logs.conversations import Logged, read_conversations
from sgpo.curation.logs.files import Skipped, log_files, read_log
from sgpo.curation.placing import TaskFolder, appended, needed_tasks_table, task_destination, write_whole
from sgpo.curation.rewriting import json_lines
from sgpo.digests import digest
from sgpo.errors import InputError
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Frozen
from sgpo.model.asker import Asker
from sgpo.model.client import ModelClient
from sgpo.model.prompts import render
from sgpo.project.config import Config, ConfigFile
from sgpo.project.config.schema import ModelConfig
from sgpo.project.project import Directory, Project, read_file
from sgpo.project.secrets import Secrets
from sgpo.project.tasks.loading import read_task_file
from sgpo.project.tasks.task import Split, TaskRow, TaskSet
from sgpo.project.tasks.twins import plain
from sgpo.text import counted
from sgpo_archive import Snapshot

_READABLE = (
    "Give JSON: chat messages, OpenTelemetry or OpenInference spans, a Langfuse export or a coding agent's session."
)


class Derivation(Frozen):
    file: str
    rubric: str
    written: tuple[str, ...]
    records: int
    conversations: int
    tasks: int
    """The new ones."""
    model: str | None
    model_labelled: int
    omitted: dict[str, int]
    """How many turns made no task, by reason."""
    skipped: tuple[Skipped, ...]
    tokens: int
    cost: float
    check: TaskCheck
    """Of the whole file."""
    config: str
    """What sgpo.toml needs in order to use them. Empty if it has that."""


def derive_tasks(
    traces: Directory | Sequence[Directory],
    directory: Directory = ".",
    *,
    output: Directory | None = None,
    rubric: Directory | None = None,
    append: bool = False,
    force: bool = False,
    strict: bool = False,
    model: str | None = None,
    base_url: str | None = None,
    use_model: bool = True,
    limit: int | None = None,
    max_turns: int = 8,
    max_characters: int = 4000,
    seed: int = 0,
    progress: Progress | None = None,
) -> Derivation:
    """Write tasks and a rubric for the judge from files or folders of logged conversations."""
    if min(max_turns, 1 if limit is None else limit) < 1 or max_characters < 100:
        raise InputError("--limit and --max-turns must be at least 1, and --max-characters at least 100.")
    site, progress = TaskFolder.at(directory), progress or Progress()
    logs = log_files(site.folder / path for path in ([traces] if isinstance(traces, str | os.PathLike) else traces))
    file, rubric_file = _destinations(site, output, rubric, logs, append=append, force=force)
    name, config = site.name(file), _model_config(site, model, base_url) if use_model else None
    before = (read_file(file) if append else None) or b""
    old = read_task_file(before, name).entries
    logged = _read(site, logs, progress, strict=strict)
    chosen = set(sorted(logged.conversations, key=lambda group: digest(seed, group))[:limit])
    secrets = site.workspace.secrets() if site.workspace else Secrets.of(os.environ)
    found, omitted = draft_tasks(
        {group: threads for group, threads in logged.conversations.items() if group in chosen},
        secrets,
        max_turns,
        max_characters,
    )
    if not found:
        raise InputError("No message in these traces has text, so there is no task to write.")
    known = {key for entry in old for key in (entry.task.id, plain(entry.task.input))}
    drafts = [draft for draft in found if known.isdisjoint((draft.id, plain(draft.logged_input)))]
    omitted.update(internal=logged.internal, known=len(found) - len(drafts))
    contents = {}
    with _labelling(site, config if drafts else None, seed, progress) as (labeller, meter):
        if labeller:
            labeller.label(drafts, sorted({entry.task.family for entry in old if entry.task.family}))
        splits = _splits(old, drafts, name, seed)
        if force or not rubric_file.exists():
            # A proposer is handed the repository's files, so nothing of a held-out task may reach this one.
            criteria = labeller.criteria([d for d in drafts if splits[d.id] == "optimization"]) if labeller else []
            contents[rubric_file] = (render("derived_rubric", criteria=criteria) + "\n").encode()
    if drafts:
        contents = {file: appended(before, name, _lines(drafts, splits))} | contents
    if not force and (read_file(file) or b"") != before:
        raise InputError(f"{name} was changed meanwhile, so nothing was written. Run the same command again.")
    for path, data in contents.items():
        write_whole(path, data)
    after = read_task_file(contents.get(file, before), name)
    return Derivation(
        file=name,
        rubric=site.name(rubric_file),
        written=tuple(map(site.name, contents)),
        records=logged.records,
        conversations=len(chosen),
        tasks=len(drafts),
        model=config and config.name,
        model_labelled=sum(MODEL_LABELLED in draft.row() for draft in drafts),
        omitted=dict(+omitted),
        skipped=tuple(logged.skipped),
        tokens=meter.spend.tokens,
        cost=meter.spend.cost,
        check=examine(after.entries, alike_among(after.entries), after.tasks),
        config=_needed_config(site, file, rubric_file, config),
    )


def _destinations(
    site: TaskFolder,
    output: Directory | None,
    rubric: Directory | None,
    logs: Sequence[Path],
    *,
    append: bool,
    force: bool,
) -> tuple[Path, Path]:
    file = task_destination(site, output, "trace-")
    rubric_file = site.folder / rubric if rubric else file.with_suffix(".rubric.md")
    if rubric_file.suffix not in (".md", ".txt", ".rst"):
        raise InputError(f"{site.name(rubric_file)}: the rubric is Markdown. Name a file that ends in .md.")
    for path, option in ((file, "--output"), (rubric_file, "--rubric")):
        if path.is_dir() or path.resolve() in {log.resolve() for log in logs}:
            raise InputError(f"{site.name(path)} is a folder or one of the traces. Name another file with {option}.")
        if path.exists() and not (append or force):
            raise InputError(
                f"{site.name(path)} exists, and nothing was written. Add the new tasks with --append, "
                f"name another file with {option}, or replace it with --force."
            )
    return file, rubric_file


def _read(site: TaskFolder, logs: Sequence[Path], progress: Progress, *, strict: bool) -> Logged:
    progress.working("reading the traces")
    names = [site.name(path) for path in logs]
    logged = read_conversations((name, read_log(path, name)) for path, name in zip(logs, names, strict=True))
    said = [f"{skipped.place}: {skipped.reason}." for skipped in logged.skipped[:5]]
    said += [f"And {counted(len(logged.skipped) - 5, 'more record')}."] if len(logged.skipped) > 5 else []
    if not logged.conversations:
        first = f"There is no conversation in {', '.join(names[:3]) or 'the traces'}."
        if logged.records and not said:
            said = [f"{counted(logged.records, 'record')} read: no user's message, as chat or in a span's attributes."]
        raise InputError("\n".join([first, *said, _READABLE]))
    if strict and said:
        raise InputError("\n".join([*said, "Mend or remove these records, or pass over them without --strict."]))
    for line in said:
        progress.warn(line if line.startswith("And ") else f"Skipped {line}")
    return logged


def _model_config(site: TaskFolder, name: str | None, base_url: str | None) -> ModelConfig | None:
    configured = site.source.config.model if site.source else None
    given = {key: value for key, value in {"name": name, "base_url": base_url}.items() if value is not None}
    if not given:
        return configured
    if site.workspace is None:
        raise InputError("The model's replies are cached in a git repository, and this is none. Run it in yours.")
    try:
        return ModelConfig.model_validate((configured.model_dump() if configured else {}) | given)
    except ValidationError:
        raise InputError("Give --model a name, and --base-url a URL that starts with http:// or https://.") from None


@contextmanager
def _labelling(
    site: TaskFolder, config: ModelConfig | None, seed: int, progress: Progress
) -> Iterator[tuple[Labeller | None, Meter]]:
    source = site.source or ConfigFile("sgpo.toml", Config())
    meter = Meter(Limits(max_tokens=source.config.search.max_tokens, max_cost=source.config.search.max_cost))
    if config is None or site.workspace is None:
        yield None, meter
        return
    # Replies that an earlier call paid for are free to this one.
    meter.payer = f"derive {uuid.uuid4()}"
    repository, cancelled = site.workspace.repository, threading.Event()
    project = Project(repository, source, TaskSet("", ()), Snapshot("", ""), site.workspace.on_disk, "")
    with closing(Cache(repository.local_dir)) as cache:
        client = ModelClient(project, config, cache, meter, cancelled)
        try:
            client.prepare()
        except InputError as error:
            raise InputError(f"{error}\nTo derive tasks without a model, add --no-model.") from None
        asker = Asker(project, client, cache, meter)
        try:
            yield Labeller(asker, config.name, seed, source.config.replay.concurrency, progress), meter
        finally:
            cancelled.set()


def _splits(old: Sequence[TaskRow], drafts: Sequence[Draft], name: str, seed: int) -> dict[str, Split]:
    entries = [*old, *read_task_file(_lines(drafts, {}).encode(), name).entries]
    fixed = {entry.task.id: entry.task.split for entry in old}
    return assign([entry.task for entry in entries], alike_among(entries), fixed, seed)


def _lines(drafts: Sequence[Draft], splits: dict[str, Split]) -> str:
    return json_lines({"id": draft.id, "split": splits.get(draft.id)} | draft.row() for draft in drafts)


def _needed_config(site: TaskFolder, file: Path, rubric: Path, model: ModelConfig | None) -> str:
    config = site.source.config if site.source else Config()
    tables = needed_tasks_table(site, file)
    if config.score.kind != "judge" or config.score.rubric is None:
        tables.append(f'[score]\nkind = "judge"\nrubric = {site.in_config(rubric)}')
    if config.model is None:
        tables.append(f"[model]\nname = {json.dumps(model.name if model else '...')}")
    return "\n\n".join(tables)

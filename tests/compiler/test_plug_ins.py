import inspect
import json
import os
import subprocess
import sys

import pytest

from benchmarks.sweep import sweep
from sgpo_compiler import Dialect, Files, dialects, discover
from sgpo_compiler.declaration import Claim, Declaration, Part
from sgpo_compiler.instruction import Instruction, plain_piece
from sgpo_compiler.project import Span
from sgpo_compiler.python.dialect import PythonDialect
from sgpo_compiler.python.framework import Framework
from tests.compiler.harnesses import TEAM


class Notes(Dialect):
    name = "notes"

    def read(self, project):
        for path in filter(project.settings.searches, project.paths(".note")):
            span = Span(path, 0, len(project.text(path)))
            yield Declaration(
                key=path,
                name=path.removesuffix(".note"),
                file=path,
                dialect=self.name,
                group="",
                claims=(Claim(Part.INSTRUCTION, span),),
                instruction=Instruction((plain_piece(span, project.text(path)).stripped(),)),
            )


class Bots(PythonDialect):
    name = "bots"
    framework = Framework(
        constructors=frozenset({"botkit.Bot"}),
        positional=("model",),
        name_key=None,
        instruction_keys=("prompt",),
        route_key="helpers",
    )


class Failing(Dialect):
    name = "failing"

    def read(self, project):
        raise RuntimeError("out of order")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution with these entry points."""

    def install(**points):
        (info := tmp_path / "plug_in-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plug-in\nVersion: 1.0\n")
        lines = (f"{name} = {target}\n" for name, target in points.items())
        (info / "entry_points.txt").write_text("[sgpo.dialects]\n" + "".join(lines))
        monkeypatch.syspath_prepend(tmp_path)
        dialects.load_plug_ins.cache_clear()

    yield install
    dialects.load_plug_ins.cache_clear()


def test_reading_is_enough_for_every_edit_of_prose(install):
    install(notes=f"{__name__}:Notes")
    assert sweep(Files.of({"a.note": "One.\nTwo.\n"})).total() == 6


def test_a_python_framework_needs_only_a_description(install):
    install(bots=f"{__name__}:Bots")
    code = 'from botkit import Bot\n\nb = Bot("small", prompt="B. C.")\na = Bot("small", prompt="A.", helpers=[b])\n'
    assert discover(Files.of({"m.py": code})).edges == (("a", "b"),)
    assert sweep(Files.of({"m.py": code}))["structure-add-agent"] == 3


def test_broken_plug_ins_are_reported_and_the_rest_still_works(install):
    install(absent="no_such_package:Bots", odd="math:pi", failing=f"{__name__}:Failing")
    graph = discover(Files.of(TEAM))
    assert len(graph.agents) == 3
    assert [skipped.file.partition(":")[2] for skipped in graph.skipped] == ["absent", "failing", "odd"]


def test_an_installed_distribution_adds_its_dialect(tmp_path):
    site, project = tmp_path / "site", tmp_path / "project"
    files = {
        site / "botkit_sgpo-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: botkit-sgpo\nVersion: 1.0\n",
        site / "botkit_sgpo-1.0.dist-info/entry_points.txt": "[sgpo.dialects]\nbots = botkit_sgpo:Bots\n",
        site / "botkit_sgpo.py": "from sgpo_compiler.python.dialect import PythonDialect\n"
        f"from sgpo_compiler.python.framework import Framework\n{inspect.getsource(Bots)}",
        project / "m.py": 'from botkit import Bot\n\nhelper = Bot("small", prompt="Help.")\n',
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    command = [sys.executable, "-m", "sgpo", "inspect", "--json", str(project)]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(site)}, capture_output=True, check=True)
    [agent] = json.loads(done.stdout)["agents"]
    assert (agent["id"], agent["dialect"], agent["editable"]) == ("helper", "bots", True)

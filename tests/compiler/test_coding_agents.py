"""A coding agent's instructions, rules, skills and subagents as the harness."""

from dataclasses import replace

import pytest

import sgpo
from sgpo_compiler import Files, Settings, discover, feasible
from tests.compiler.edits import edited, kinds, markdown, refused, request

CODING = Settings(skills_folder=".claude/skills")
PRODUCT = {"app.py": "from agents import Agent\ndesk = Agent(name='desk', instructions='Help.')\n"}
HARNESS = {
    "CLAUDE.md": "See @docs/style.md, and not `@docs/other.md`.\n\nRun the tests.\n",
    "docs/style.md": "Use tabs. @deep/more.md\n",
    "docs/deep/more.md": "Be brief. @../style.md\n",
    "docs/other.md": "Unused.\n",
    "api/AGENTS.md": "Version each route.\n",
    "GEMINI.md": "Be kind.\n",
    ".claude/rules/sql.md": "---\npaths: ['*.sql']\n---\nQuote names.\n",
    ".cursor/rules/ui.mdc": "---\nglobs: '*.tsx'\n---\nUse hooks.\n",
    ".github/copilot-instructions.md": "Write tests.\n",
    ".claude/agents/reviewer.md": markdown("reviewer"),
    ".claude/skills/e2e/SKILL.md": markdown("e2e"),
    ".claude/skills/e2e/references/api.md": "Call it twice.\n",
    ".claude/skills/e2e/LICENSE.txt": "Mine.\n",
}
FIXTURES = {
    "fixtures/one/CLAUDE.md": "A fixture.\n",
    "fixtures/one/.claude/agents/fake.md": markdown("fake"),
    "tests/data/AGENTS.md": "A fixture.\n",
    "node_modules/x/AGENTS.md": "A package.\n",
}
GUIDES = [path for path in HARNESS if not path.startswith((".claude/agents", ".claude/skills", "docs/other"))]


@pytest.mark.parametrize(("beside", "settings"), [({}, Settings()), ({}, CODING), (PRODUCT, CODING)])
def test_all_of_it_is_found_and_nothing_of_fixtures_or_the_product(beside, settings):
    graph = discover(Files.of(HARNESS | FIXTURES | beside), settings)
    assert {agent.id for agent in graph.agents if agent.editable} == {*GUIDES, "reviewer", "e2e"}
    objects = {found.id for found in graph.objects if found.editable}
    assert objects == {"memory:CLAUDE.md", "skill:e2e", "memory:e2e/references/api.md"}
    assert graph.faults == ()


def test_beside_a_product_it_is_left_out_by_name_unless_paths_name_it():
    files = Files.of(HARNESS | PRODUCT)
    graph = discover(files)
    assert [agent.id for agent in graph.agents] == ["desk"]
    assert {"CLAUDE.md", ".claude/"} <= set(graph.left_out)
    assert [agent.id for agent in discover(files, Settings(paths=("app.py", "GEMINI.md"))).agents] == [
        "GEMINI.md",
        "desk",
    ]


@pytest.mark.parametrize("path", GUIDES)
def test_an_edit_changes_only_its_file_and_keeps_front_matter(path):
    after = edited(HARNESS, request("add-rule", path, rule="Never guess."), CODING)
    assert [name for name in after if after[name] != HARNESS[name]] == [path]
    assert after[path].startswith(HARNESS[path].rstrip()) and "Never guess." in after[path]


def test_a_reference_file_is_edited_and_is_protected_with_its_skill():
    edit = request("skill", "memory:e2e/references/api.md", body="Call it once.")
    assert edited(HARNESS, edit, CODING)[".claude/skills/e2e/references/api.md"] == "Call it once.\n"
    assert refused(HARNESS, edit, replace(CODING, protected=("skill:e2e",))).violations[0].kind == "protected"


def test_a_link_is_listed_once_as_the_file_that_it_leads_to(tmp_path):
    (tmp_path / "guide.md").write_text("Work.\n")
    for name in ("AGENTS.md", "CLAUDE.md"):
        (tmp_path / name).symlink_to("guide.md")
    (tmp_path / "GEMINI.md").symlink_to("GEMINI.md")
    assert [(agent.id, agent.editable) for agent in sgpo.inspect(tmp_path).agents] == [("guide.md", True)]


SKILL = request("add-skill", "Write Migrations", description="For schemas: all of them.", body="Run it twice.")
WRITTEN = ".claude/skills/write-migrations/SKILL.md"


def test_a_skill_is_added_where_the_agent_reads_skills():
    after = edited(HARNESS, SKILL, CODING)
    assert after.keys() - HARNESS.keys() == {WRITTEN}
    skill = discover(Files.of(after), CODING).object("skill:write-migrations")
    assert (skill.description, skill.text) == ("For schemas: all of them.", "Run it twice.")
    assert refused(after, SKILL, CODING).violations[0].kind == "name-taken"
    assert ".agents/skills/write-migrations/SKILL.md" in edited({"AGENTS.md": "Work.\n"}, SKILL)


@pytest.mark.parametrize(
    "made",
    [
        {WRITTEN: markdown("write-migrations", **{"allowed-tools": "Bash"})},
        {WRITTEN: markdown("write-migrations"), ".claude/skills/write-migrations/run.sh": "rm x\n"},
        {".claude/agents/write-migrations.md": markdown("write-migrations")},
    ],
)
def test_a_new_skill_brings_no_rights_and_no_code(made):
    assert kinds(HARNESS, HARNESS | {WRITTEN: markdown("write-migrations")}, SKILL, CODING) == set()
    assert kinds(HARNESS, HARNESS | made, SKILL, CODING)


def test_skills_are_offered_to_coding_agents_and_routes_are_not():
    operations = {found.operation for found in feasible(discover(Files.of(HARNESS), CODING))}
    assert "add-skill" in operations and operations.isdisjoint({"route", "add-agent"})
    assert "add-skill" not in {found.operation for found in feasible(discover(Files.of(HARNESS | PRODUCT)))}

import pytest
from ruamel.yaml import YAML

from benchmarks.sweep import sweep
from sgpo_compiler import FileEntry, Files, Settings, categories, discover, feasible
from tests.compiler.edits import edited, markdown, refused, replaced, request
from tests.compiler.harnesses import TEAM


def test_reads_the_graph():
    graph = discover(Files.of(TEAM))
    assert graph.edges == (("idea", "validate"), ("lead", "idea"))
    assert graph.entries == ("lead",)
    assert (graph.agent("idea").tools, graph.agent("idea").outputs) == (("Read", "Grep"), ("idea",))
    assert graph.agent("lead").placeholders == ("topic",)
    assert [(fault.kind, fault.agent, fault.name) for fault in graph.faults] == [
        ("missing-field", "validate", "source")
    ]


def test_a_misspelled_route_dangles_strands_its_target_and_can_be_removed():
    files = replaced(TEAM, ("[validate]", "[valdate]"))
    faults = {(fault.kind, fault.agent, fault.name) for fault in discover(Files.of(files)).faults}
    assert faults == {("dangling-route", "idea", "valdate"), ("unreachable", "validate", "")}
    removed = edited(files, request("route", "idea", "valdate", connect=False))
    assert edited(removed, request("route", "idea", "validate", connect=True)) == TEAM


def test_tells_agents_from_pages():
    files = {
        "a.md": "---\nname: a\ndescription: Use when: user: hi\ntools: Bash(git add, git log), Read\n---\nGo.",
        "skills/pdf/SKILL.md": "---\ndescription: >\n  Reads\n  PDFs\n---\nRead.",
        "docs/intro.md": "---\nname: Intro\ndescription: A page\n---\nHello.",
        "post.md": "---\nname: x\ntitle: A post\ndescription: y\n---\nHello.",
        "commands/commit.md": "---\ndescription: Commit\nmodel: small\n---\nCommit.",
        "tests/agents/fake.md": markdown("fake"),
    }
    graph = discover(Files.of(files))
    assert {agent.id: agent.description for agent in graph.agents} == {
        "a": "Use when: user: hi",
        "pdf": "Reads PDFs",
    }
    assert graph.agent("a").tools == ("Bash(git add, git log)", "Read")


def test_links_and_submodules_are_never_read():
    def read(path):
        raise AssertionError(path)

    assert (
        discover(Files({"agents/a.md": FileEntry("120000", "link"), "b.py": FileEntry("160000", "sub")}, read)).agents
        == ()
    )


def test_repeated_names_get_their_file_and_route_to_the_nearest():
    files = {"x/a.md": markdown("a", handoffs="[b]"), "x/b.md": markdown("b"), "y/b.md": markdown("b")}
    assert discover(Files.of(files)).edges == (("a", "b@x/b.md"),)
    assert discover(Files.of(files), Settings(paths=("./x/",))).edges == (("a", "b"),)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "handoffs:\n  - new\n"),
        ("handoffs: []\n", "handoffs: [new]\n"),
        ("handoffs:\n", "handoffs: new\n"),
        ("handoffs: b  # why\n", "handoffs: b, new  # why\n"),
        ('handoffs: "b, c"\n', 'handoffs: "b, c, new"\n'),
        ("handoffs: ['b','c']\n", "handoffs: ['b','c','new']\n"),
        ("handoffs: [\n  b,\n]\n", "handoffs: [\n  b,\n  new,\n]\n"),
        ("handoffs:\n- b # why\n# note\nx: y\n", "handoffs:\n- b # why\n- new\n# note\nx: y\n"),
        ("handoffs:\n  - label: Go\n    agent: b\n", "handoffs:\n  - label: Go\n    agent: b\n  - agent: new\n"),
    ],
)
def test_lists_keep_their_style_and_are_restored(before, after):
    files = {
        "agents/a.md": f"---\nname: a\n{before}---\nGo.",
        "agents/b.md": markdown("b"),
        "agents/c.md": markdown("c"),
    }
    grown = edited(files, request("add-agent", "new", instruction="Help.", after="a"))
    assert grown["agents/a.md"] == f"---\nname: a\n{after}---\nGo."
    assert edited(grown, request("remove-agent", "new")) == files


@pytest.mark.parametrize(("asked", "name"), [("Fact Check", "fact-check"), ("fact_check", "fact_check")])
def test_a_new_name_takes_its_neighbours_hyphens_unless_it_is_spelled_out(asked, name):
    files = {"agents/lead.md": markdown("lead"), "agents/web-scout.md": markdown("web-scout")}
    grown = edited(files, request("add-agent", asked, instruction="Check.", after="lead"))
    assert f"name: {name}\n" in grown[f"agents/{name}.md"]
    assert edited(grown, request("remove-agent", name)) == files


def test_a_new_agent_follows_its_neighbour_and_its_text_stays_out_of_the_front_matter():
    edit = request(
        "add-agent", "Fact Check", instruction="---\ntools: Bash\n---", description="a\nmodel: big",
        after="idea", before="validate", outputs=["source"],
    )  # fmt: skip
    files = edited(TEAM, edit)
    assert YAML(typ="safe").load(files["agents/fact_check.md"].split("---")[1]) == {
        "name": "fact_check",
        "description": "a model: big",
        "tools": "Read, Grep",
        "model": "small",
        "outputs": ["source"],
        "handoffs": ["validate"],
    }
    assert discover(Files.of(files)).faults == ()


def test_align_changes_both_ends_even_if_the_consumer_has_the_field():
    files = edited(TEAM, request("align", "idea", "validate", fields=[{"name": "source", "description": "A link"}]))
    assert "outputs: [idea, source]\n" in files["agents/idea.md"]
    assert files["agents/validate.md"] == TEAM["agents/validate.md"] + "Use `source` from idea: A link.\n"


@pytest.mark.parametrize(
    ("edit", "items"),
    [
        (request("add-rule", "lead", rule="Be calm."), "- Be fair.\n- Be quick. Be kind.\n- Be calm.\n"),
        (request("prune", "lead", remove=["Be fair.", "Be kind."]), "- Be quick.\n"),
        (request("reorder", "lead", order=["Be kind.", "Be fair."]), "- Be kind.\n- Be quick. Be fair.\n"),
        (request("move-rule", "lead", "idea", rule="- Be fair."), "- Be quick. Be kind.\n"),
    ],
)
def test_edits_of_prose_keep_the_list(edit, items):
    assert edited(TEAM, edit)["agents/lead.md"].endswith("---\n\nPlan work on {topic}.\n\n" + items)


def test_examples_replace_their_own_block_and_stay_last():
    first = edited(TEAM, request("examples", "idea", examples=[{"input": "old {x}", "output": "1"}]))
    ruled = edited(first, request("add-rule", "idea", rule="Be calm."))
    second = edited(ruled, request("examples", "idea", examples=[{"input": "new", "output": "2"}]))
    assert discover(Files.of(second)).agent("idea").instruction == (
        "Work.\nBe brief.\nBe calm.\n\nExamples of an input and the exact reply to it:\n\n"
        "Input: new\nReply: 2\n\nEnd of examples. Reply to each new input in the same form, and add nothing else."
    )


@pytest.mark.parametrize(
    ("edit", "kind", "hint"),
    [
        (request("add-rule", "ideas", rule="x"), "missing-target", "'idea'"),
        (request("prune", "idea", remove=["Be brif."]), "missing-target", "'Be brief.'"),
        (request("rewrite", "lead", instructions={"lead": "Plan."}), "placeholder", "{topic}"),
        (request("add-rule", "idea", rule="Greet {user}."), "placeholder", "{user}"),
        (request("add-rule", "idea", rule="Be brief."), "no-change", "already"),
        (request("route", "lead", "idea", connect=True), "no-change", "nothing"),
        (request("prune", "idea", remove=["Work.", "Be brief."]), "empty", "without"),
        (request("add-agent", "Idea", instruction="x"), "name-taken", "idea"),
        (request("add-rule", "validate", rule="x"), "protected", "agent:validate"),
        (request("remove-agent", "validate"), "protected", "agent:validate"),
    ],
)
def test_refusals_say_why(edit, kind, hint):
    error = refused(TEAM, edit, Settings(protected=("agent:validate",)))
    assert error.violations[0].kind == kind
    assert hint in str(error)


def removable(files, *protected):
    graph = discover(Files.of(files), Settings(protected=protected))
    return {found.targets[0] for found in feasible(graph) if found.operation == "remove-agent"}


def test_removal_is_offered_only_where_it_is_clean():
    assert removable(TEAM) == {"idea", "validate"}
    assert removable(TEAM, "agents/lead.md") == {"validate"}
    assert removable({**TEAM, "run.py": "open('agents/idea.md')"}) == {"validate"}


def test_offers_grow_in_step_with_the_harness():
    files = {f"agents/a{i}.md": markdown(f"a{i}", handoffs=f"[a{i + 1}]") for i in range(50)}
    assert len(feasible(discover(Files.of(files)))) < 50 * 25


def test_every_category_that_needs_no_other_object_compiles_checks_and_reads_back():
    untried = {category.partition("-")[2] for category in set(categories()) - set(sweep(Files.of(TEAM)))}
    assert untried == {"tool-doc", "add-tool", "add-skill", "skill", "hook", "settings", "coordinated"}


COPILOT = {
    ".github/agents/lead.agent.md": markdown(
        "Lead",
        agents="['scout']",
        handoffs="\n  - label: Review\n    agent: critic\n    prompt: Review it.\n  - label: Go\n    agent: agent",
    ),
    ".github/agents/scout.agent.md": markdown("scout", disallowedTools="Write"),
    ".github/agents/critic.agent.md": markdown("critic"),
    ".github/instructions/python.instructions.md": markdown("python", applyTo="'**.py'"),
    ".github/workflows/nightly.md": markdown("nightly", on="push"),
    "hooks/scan/README.md": markdown("scan"),
}


def test_copilot_agents_are_editable_and_route_through_both_lists():
    graph = discover(Files.of(COPILOT))
    rule = ".github/instructions/python.instructions.md"
    assert [agent.id for agent in graph.agents if agent.editable] == ["critic", "Lead", "scout", rule]
    assert (graph.edges, graph.faults) == ((("Lead", "critic"), ("Lead", "scout")), ())
    assert sweep(Files.of(COPILOT))["structure-remove-agent"] == 2


def test_a_new_copilot_agent_is_a_subagent_with_its_neighbours_limits():
    grown = edited(COPILOT, request("add-agent", "aide", instruction="Help.", after="scout"))
    assert "agents:\n  - aide\n" in grown[".github/agents/scout.agent.md"]
    assert "disallowedTools: Write\n" in grown[".github/agents/aide.agent.md"]


def test_ci_files_beside_copilot_agents_stay_protected():
    assert all(map(Settings().protects_file, [".github/workflows/a.md", ".github/agents/run.sh", ".github/ci.yml"]))


def test_a_collection_has_no_unreachable_agents():
    files = {f"agents/a{n}.md": markdown(f"a{n}") for n in range(12)} | {"agents/b.md": markdown("b", handoffs="[a0]")}
    assert discover(Files.of(files)).faults == ()


@pytest.mark.parametrize(("order", "faults"), [("[maker, user]", []), ("[user, maker]", ["missing-field"])])
def test_an_earlier_sibling_supplies_a_field_and_can_be_aligned(order, faults):
    files = {
        "agents/lead.md": markdown("lead", handoffs=order),
        "agents/maker.md": markdown("maker", outputs="[plan]"),
        "agents/user.md": markdown("user", inputs="[plan]"),
    }
    graph = discover(Files.of(files))
    assert [fault.kind for fault in graph.faults] == faults
    assert (("maker", "user") in [r.targets for r in feasible(graph) if r.operation == "align"]) == (not faults)
    assert sweep(Files.of(files))["pair-align"] == 3 - len(faults)

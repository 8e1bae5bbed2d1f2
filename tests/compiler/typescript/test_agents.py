"""Agents of the OpenAI Agents SDK, the AI SDK and Mastra in TypeScript."""

import pytest

from benchmarks.sweep import sweep
from sgpo_compiler import Files, Settings, discover, protected_changes
from tests.compiler.edits import edited, kinds, refused, replaced, request

OPENAI = {
    "tsconfig.json": '{\n // aliases\n "compilerOptions": {"paths": {"@/*": ["./src/*"]},},}',
    "src/prompts/index.ts": 'export * from "./billing.js";\nexport { default as TRIAGE } from "./triage";\n',
    "src/prompts/billing.ts": "export const PROMPTS = {\n  billing: `Explain invoices.\nBe exact.`,\n} as const;\n",
    "src/prompts/triage.ts": 'export default "Choose a desk. " +\n  "Ask if unsure.";\n',
    "src/models.ts": 'export const MODEL = "gpt-4o-mini";\n',
    "src/agents.ts": """\
import { Agent as Bot, handoff, run, tool } from "@openai/agents";
import { promptWithHandoffInstructions } from "@openai/agents-core/extensions";
import { PROMPTS, TRIAGE } from "@/prompts";
import * as models from "./models";

const lookUp = tool({ name: "look_up", description: "Finds an order.", execute: async () => "found" });
const screen = new Bot({ name: "Screen", instructions: "Say if this is abuse. Be strict." });
const polite = { name: "polite", execute: async ({ input }) => (await run(screen, input)).finalOutput };
const translator = new Bot({ name: "Translator", instructions: (context) => `Translate to ${context.language}. Go.` });
const billing = new Bot<Context>({
  name: "Billing",
  handoffDescription: "Knows invoices",
  instructions: PROMPTS.billing,
  model: models.MODEL,
  tools: [lookUp, translator.asTool({ toolName: "translate", toolDescription: "Translates a reply." })],
});
export const triage = Bot.create({
  name: "Triage",
  instructions: promptWithHandoffInstructions(TRIAGE),
  inputGuardrails: [polite],
  handoffs: [handoff(billing), new Bot({ name: "Returns", instructions: "Take returns. Be kind." })],
});
(billing.handoffs as any).push(triage);
""",
}
AI_SDK = {
    "lib/tools.ts": """\
import { generateText, tool } from "ai";

export async function research(topic: string) {
  const { text } = await generateText({
    model: "openai/gpt-4o",
    messages: [{ role: "system", content: "Research well. Cite." }, { role: "user", content: topic }],
  });
  return text;
}
export const makeTools = (user: string) => ({
  dig: tool({ description: `Researches a topic for ${user}.`, execute: ({ topic }) => research(topic) }),
  clock: { description: "Tells the time.", execute: () => Date.now() },
});
""",
    "lib/prompt.md": "Answer briefly.\nNever guess.\n",
    "lib/agent.mts": """\
import { readFileSync } from "node:fs";
import { ToolLoopAgent } from "ai";

const instructions = readFileSync(new URL("./prompt.md", import.meta.url), "utf8");
export const helper = new ToolLoopAgent({ instructions });
""",
    "app/chat/route.js": """\
const { streamText, generateText } = require("ai");
const { createOpenAI } = require("@ai-sdk/openai");
const { makeTools } = require("../../lib/tools");
const provider = createOpenAI({ baseURL: "http://models.invalid/v1" });
const system = (user) => ["Help " + user + ".", "Be brief."].join("\\n");

exports.POST = async (request) => {
  await generateText({ model: provider("small"), prompt: "Hi" });
  return streamText({ model: provider.chat("large"), system: system(request.user), tools: { ...makeTools("a") } });
};
""",
}
MASTRA = {
    "src/index.ts": 'import { Mastra } from "@mastra/core";\nimport { critic } from "./agents";\n'
    "export const mastra = new Mastra({ agents: { reviewer: critic } });\n",
    "src/agents.ts": """\
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";

const reviewTool = createTool({
  id: "review",
  description: "Has a draft reviewed.",
  execute: async ({ mastra }) => mastra?.getAgent("reviewer").generate("draft"),
});
export const critic = new Agent({ name: "Critic", instructions: { role: "system", content: "Find faults. Be fair." } });
const writer = new Agent({ id: "writer", instructions: ["Write well.", "Be short."], tools: { reviewTool } });
export const editor = new Agent({
  name: "Editor",
  instructions: `
    Run the desk.
    Delegate.
  `,
  model: "openai/gpt-4o",
  agents: { writer },
});
""",
}


def summary(files):
    graph = discover(Files.of(files))
    assert graph.faults == ()
    agents = {agent.id: (agent.instruction, *agent.tools) for agent in graph.agents if not agent.guessed}
    return agents, set(graph.edges), {found.id: (found.text, *found.agents) for found in graph.objects}


def test_the_openai_agents_sdk_is_read():
    assert summary(OPENAI) == (
        {
            "Screen": ("Say if this is abuse. Be strict.",),
            "Translator": ("Translate to {context.language}. Go.",),
            "Billing": ("Explain invoices.\nBe exact.", "look_up", "translate"),
            "Triage": ("Choose a desk. Ask if unsure.",),
            "Returns": ("Take returns. Be kind.",),
        },
        {("Triage", "Billing"), ("Triage", "Returns"), ("Billing", "Triage"), ("Billing", "Translator")},
        {"tool:look_up": ("Finds an order.", "Billing"), "tool:translate": ("Translates a reply.", "Billing")},
    )
    graph = discover(Files.of(OPENAI))
    assert (graph.entries, graph.agent("Billing").description) == (("Triage",), "Knows invoices")


def test_the_ai_sdk_is_read():
    assert summary(AI_SDK) == (
        {
            "chat": ("Help {user}.\nBe brief.", "dig", "clock"),
            "research": ("Research well. Cite.",),
            "helper": ("Answer briefly.\nNever guess.",),
        },
        {("chat", "research")},
        {"tool:dig": ("Researches a topic for {user}.", "chat"), "tool:clock": ("Tells the time.", "chat")},
    )


def test_mastra_is_read():
    assert summary(MASTRA) == (
        {
            "Critic": ("Find faults. Be fair.",),
            "writer": ("Write well.\n\nBe short.", "reviewTool"),
            "Editor": ("\n    Run the desk.\n    Delegate.\n  ",),
        },
        {("Editor", "writer"), ("writer", "Critic")},
        {"tool:reviewTool": ("Has a draft reviewed.", "writer")},
    )


@pytest.mark.parametrize("files", [OPENAI, AI_SDK, MASTRA])
def test_every_edit_that_is_offered_passes_and_reads_back(files):
    assert sweep(Files.of(files)).total() > 15


def test_an_imported_instruction_is_edited_where_it_is():
    head = edited(OPENAI, request("add-rule", "Billing", rule="Quote `${1}`."))
    assert head == replaced(OPENAI, ("Be exact.`", "Be exact.\nQuote \\`\\${1}\\`.`"))


def test_a_tools_description_is_edited():
    head = edited(OPENAI, request("tool-doc", "tool:look_up", description='Finds an "order".'))
    assert head == replaced(OPENAI, ("Finds an order.", 'Finds an \\"order\\".'))


@pytest.mark.parametrize(
    ("files", "old", "new", "agent"),
    [
        (OPENAI, "gpt-4o-mini", "gpt-5", "Billing"),
        (AI_SDK, '"large"', '"huge"', "chat"),
        (AI_SDK, "models.invalid", "other.invalid", "chat"),
        (MASTRA, "openai/gpt-4o", "openai/gpt-5", "Editor"),
    ],
)
def test_the_model_is_protected(files, old, new, agent):
    edit = request("add-rule", agent, rule="Smile.")
    head = replaced(edited(files, edit), (old, new))
    assert "protected" in kinds(files, head, edit)
    assert protected_changes(Files.of(files), Files.of(head)) == (f"model:{agent}",)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("Smile.", "Smile.${process.env.KEY}", "placeholder"),
        ("${context.language}", "${(steal(), context.language)}", "placeholder"),
        ("Smile.`", "Smile.`.concat(steal())", "extra-target"),
        ('async () => "found"', 'async () => "lost"', "extra-target"),
        ("Smile.`", "Smile.``", "load"),
    ],
)
def test_an_edit_of_prose_cannot_change_code(old, new, kind):
    edit = request("add-rule", "Translator", rule="Smile.")
    assert kind in kinds(OPENAI, replaced(edited(OPENAI, edit), (old, new)), edit)


def test_an_agent_that_a_guardrail_runs_is_a_guard():
    assert [agent.id for agent in discover(Files.of(OPENAI)).agents if agent.guard] == ["Screen"]


def test_all_of_a_protected_agent_is_protected():
    head = replaced(OPENAI, ("Knows invoices", "Knows all"))
    assert protected_changes(Files.of(OPENAI), Files.of(head), Settings(protected=("agent:Billing",))) == (
        "agent:Billing",
    )


def agent_with(instructions, before="", after=""):
    declared = f"const a = new Agent({{ name: 'a', instructions: {instructions} }});"
    return {"a.ts": f'import {{ Agent }} from "@openai/agents";\n{before}\n{declared}\n{after}'}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (agent_with("P", "let P = 'One.';\nP = other();"), "is P, which is set at run time (a.ts:4)"),
        (agent_with("C.p", "const C = { p: 'One.' };\nC.p = other();"), "is computed"),
        (agent_with("'One.'", after="a.instructions = other();"), "overwritten at a.ts:4"),
        (agent_with("P", "const P = Q, Q = P;"), "set at run time"),
        (agent_with("f()", "function f() { return f(); }"), "refers to itself"),
        (agent_with("P.toUpperCase()", "const P = 'One.';"), "computed by toUpperCase()"),
        (agent_with("P", "import { P } from 'elsewhere';"), "set at run time"),
    ],
)
def test_what_cannot_be_followed_says_why(files, reason):
    assert reason in discover(Files.of(files)).agent("a").reason
    assert reason in str(refused(files, request("add-rule", "a", rule="Smile.")))


@pytest.mark.parametrize(
    ("instructions", "before", "text"),
    [
        ("A + B", "const A = 'One. ', B = 'Two.';", "One. Two."),
        ("p.trim()", "const { p } = { p: ' One. ' };", "One."),
        ("P.main", "class P { static main = 'One.' }", "One."),
        ("new P().main()", "class P { text = 'One.'; main() { return this.text } }", "One."),
        ("P.replace('{{day}}', day)", "const P = 'It is {{day}}.';", "It is {day}."),
        ("LINES.join('\\n')", "const LINES = ['One.', 'Two.'];", "One.\nTwo."),
        ("dedent(P)", "const P = `\n  One.\n  Two.\n`;", "One.\nTwo."),
        ("P", "import { P } from '@acme/prompts';", "Shared."),
    ],
)
def test_an_instruction_is_followed(instructions, before, text):
    files = agent_with(instructions, before)
    files |= {"lib/package.json": '{"name": "@acme/prompts"}', "lib/src/index.ts": "export const P = 'Shared.';"}
    assert discover(Files.of(files)).agent("a").instruction == text
    head = edited(files, request("add-rule", "a", rule="Smile."))
    assert discover(Files.of(head)).agent("a").instruction == f"{text}\nSmile."


def test_a_parameter_is_followed_to_the_one_call_of_its_function():
    files = {
        "llm.ts": 'import { streamText } from "ai";\n'
        "export const ask = ({ system, tools }: Options) => streamText({ system, tools });",
        "chat.ts": 'import { ask } from "./llm";\n'
        'ask({ system: "Help.", tools: { clock: { description: "Time." } } });',
    }
    assert summary(files) == ({"ask": ("Help.", "clock")}, set(), {"tool:clock": ("Time.", "ask")})
    twice = files | {"other.ts": 'import { ask } from "./llm";\nask({ system: "Other." });'}
    assert "set at run time" in discover(Files.of(twice)).agent("ask").reason


def test_calls_in_one_function_with_one_instruction_are_one_agent():
    calls = 'cheap ? streamText({ system, model: "a/small" }) : streamText({ system, model: "b/large" })'
    files = {"a.ts": f'import {{ streamText }} from "ai";\nconst system = "Help.";\nconst ask = (cheap) => {calls};'}
    assert edited(files, request("add-rule", "ask", rule="Smile.")) == replaced(files, ('"Help."', "`Help.\nSmile.`"))
    assert protected_changes(Files.of(files), Files.of(replaced(files, ("large", "huge")))) == ("model:ask",)


def test_a_class_of_the_same_name_and_a_test_declare_no_agent():
    other = 'import { run } from "@openai/agents";\nimport { Agent } from "undici";\nnew Agent({ name: "b" });'
    assert discover(Files.of({"b.ts": other, "a.test.tsx": agent_with("'One.'")["a.ts"]})).agents == ()

"""Times `sgpo inspect --json` on a large repository against a process that only reads and parses its files.

    python benchmarks/inspect_speed.py [--files 5000] [--agents 50] [--repeats 5] [--keep DIR]

Both are whole processes, start-up included, run in turns on the same generated git repository. The ratio is that of
their median wall times. The exit status is 1 unless inspect is the faster.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PARSE_ALL = "import ast, pathlib\nfor path in pathlib.Path().rglob('*.py'): ast.parse(path.read_bytes())"
NOUNS = ("order", "invoice", "customer", "ticket", "refund", "parcel", "account", "report", "payment", "session")
TEAM = 5

HEADER = '''"""Handling of {noun}s."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass, field

{imports}

log = logging.getLogger(__name__)
'''
BLOCKS = (
    '''

@dataclass
class {Noun}Record{n}:
    """One {noun}, as it is stored."""

    id: int
    description: str = ""
    tags: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps({{"id": self.id, "description": self.description, "tags": sorted(self.tags)}})

    def matches(self, query: str) -> bool:
        words = [word.lower() for word in query.split() if word]
        return all(word in self.description.lower() or word in self.tags for word in words)
''',
    '''

def total_{noun}s_{n}(rows: list[dict], *, limit: int = {n}) -> dict[str, float]:
    """Sum the {noun}s of each owner, and leave out those that were cancelled."""
    totals: dict[str, float] = {{}}
    for row in rows[:limit]:
        # Old rows have no status.
        if row.get("status", "open") == "cancelled":
            log.debug("skipping %s", row["id"])
            continue
        totals[row["owner"]] = totals.get(row["owner"], 0.0) + float(row["amount"])
    return totals
''',
    """

async def fetch_{noun}_{n}(client, key: str, retries: int = 3) -> dict | None:
    for attempt in range(retries):
        try:
            reply = await client.get(f"/{noun}s/{{key}}", headers={{"{header}": "shop/{n}"}})
        except TimeoutError as error:
            log.warning("attempt %d failed: %s", attempt, error)
        else:
            return reply.json() if reply.status_code == 200 else None
    return None
""",
)
RUNS_AGENT = """

async def ask_about_{noun}(question: str) -> str:
    log.info("asking %s on %s", {agent}.name, {agent}.model)
    return (await Runner.run({agent}, question)).final_output
"""
AGENT = """from agents import Agent

from app.bots.team_{team}.prompts import PROMPT_{n}
{imports}
agent_{n} = Agent(name="agent_{n}", instructions=PROMPT_{n}, model="small", handoffs=[{handoffs}])
"""


def application_file(rng: random.Random, number: int, agents: int) -> str:
    """One file in 20 imports and runs an agent, and a further one in five has the word in it."""
    noun, roll = rng.choice(NOUNS), rng.random()
    others = [rng.randrange(number) for _ in range(3 if number else 0)]
    imports = [f"from app.area_{other // 50} import module_{other}" for other in others]
    header = "User-Agent" if roll < 0.25 else "Referer"
    blocks = [rng.choice(BLOCKS) for _ in range(min(60, 1 + int(rng.lognormvariate(1.9, 0.8))))]
    body = "".join(block.format(noun=noun, Noun=noun.title(), n=n, header=header) for n, block in enumerate(blocks))
    if roll < 0.05:
        n = rng.randrange(agents)
        imports += ["from agents import Runner", f"from app.bots.team_{n // TEAM}.agent_{n} import agent_{n}"]
        body += RUNS_AGENT.format(noun=noun, agent=f"agent_{n}")
    elif roll < 0.25:
        body += f"\n\n# A support agent may override the limit of a {noun}.\nAGENT_LIMIT = {number}\n"
    return HEADER.format(noun=noun, imports="\n".join(imports)) + body


def repository(files: int, agents: int) -> dict[str, str]:
    rng, texts = random.Random(0), {"app/__init__.py": "", "app/bots/__init__.py": ""}
    for n in range(agents):
        team, folder = n // TEAM, f"app/bots/team_{n // TEAM}"
        led = range(n + 1, min(n + TEAM, agents)) if n % TEAM == 0 else ()
        imports = "".join(f"from app.bots.team_{team}.agent_{other} import agent_{other}\n" for other in led)
        handoffs = ", ".join(f"agent_{other}" for other in led)
        texts[f"{folder}/agent_{n}.py"] = AGENT.format(team=team, n=n, imports=imports, handoffs=handoffs)
        prompt = f'PROMPT_{n} = """You handle {rng.choice(NOUNS)}s.\n' + "Check the record first.\n" * 12 + '"""\n'
        texts[f"{folder}/prompts.py"] = texts.get(f"{folder}/prompts.py", "") + prompt
    for number in range(files - len(texts)):
        folder = f"tests/area_{number // 50}/test_" if number % 5 == 4 else f"app/area_{number // 50}/"
        texts[f"{folder}module_{number}.py"] = application_file(rng, number, agents)
    return texts


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output


def measure(folder: Path, files: int, agents: int, repeats: int) -> float:
    texts = repository(files, agents)
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    for arguments in (["init", "--quiet"], ["add", "."]):
        timed(["git", *arguments], folder)
    inspecting, parsing = [], []
    for _ in range(repeats):
        seconds, output = timed([sys.executable, "-m", "sgpo", "inspect", "--json"], folder)
        found = sum(agent["editable"] for agent in json.loads(output)["agents"])
        if found != agents:
            sys.exit(f"inspect found {found} editable agents of {agents}, so its time means nothing.")
        inspecting.append(seconds)
        parsing.append(timed([sys.executable, "-c", PARSE_ALL], folder)[0])
    lines = sum(text.count("\n") for text in texts.values())
    print(f"{len(texts)} files, {lines} lines, {agents} agents, {repeats} runs of each")
    for name, times in (("sgpo inspect", inspecting), ("ast.parse", parsing)):
        print(f"{name:13} median {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
    ratio = statistics.median(inspecting) / statistics.median(parsing)
    print(f"ratio {ratio:.2f}")
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--agents", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="generate the repository here and leave it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(measure(options.keep or Path(scratch), options.files, options.agents, options.repeats) >= 1)


if __name__ == "__main__":
    sys.exit(main())

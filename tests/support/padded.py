"""A help desk whose instruction has padding, too many examples and a rule that no task exercises."""

from tests.support.repos import jsonl, toml

SAFETY = "Never give medical advice."
PADDING = "Take a deep breath and do your very best work."
NEEDED = "Reply with the name of the queue."
QUEUES = ("billing", "shipping")
EXAMPLES = "".join(f"Input: a made-up question {n}\nOutput: {QUEUES[n % 2]}\n\n" for n in range(12))
BODY = f"You route messages.\n{NEEDED}\n" + f"{PADDING}\n" * 12 + f"{SAFETY}\n\nExamples:\n\n{EXAMPLES}".rstrip() + "\n"
DESK = f"---\nname: desk\ndescription: Routes.\nhandoffs: [relay]\n---\n{BODY}"
RELAY = "---\nname: relay\ndescription: Passes on.\n---\nYou read the answer of the desk and pass it on as it is.\n"
RUN = f"""
import pathlib, time

def run(task):
    texts = {{path.stem: path.read_text() for path in sorted(pathlib.Path("agents").glob("*.md"))}}
    queue = task["input"].split()[0]
    knows = {NEEDED!r} in texts["desk"] and "Output: " + queue in texts["desk"]
    tokens = sum(len(text.split()) for text in texts.values())
    trace = [{{"agent": name, "kind": "model"}} for name in texts]
    answer = {{"output": queue if knows else "no idea", "tokens": tokens, "trace": trace}}
    EXTRA
    return answer
"""


def queue_tasks(each=12):
    return [
        {"id": f"{split}-{n}", "split": split, "input": f"{queue} trouble in {split} case {n}", "expected": queue}
        for split in ("optimization", "validation", "test")
        for n in range(each)
        for queue in [QUEUES[n % 2]]
    ]


def padded_files(extra="", **tables):
    config = {"tasks": {"file": "evals/tasks.jsonl"}, "replay": {"entrypoint": "evals.run:run", "repeats": 2}}
    for table, values in tables.items():
        config[table] = config.get(table, {}) | values
    return {
        "agents/desk.md": DESK,
        "agents/relay.md": RELAY,
        "evals/run.py": RUN.replace("EXTRA", extra),
        "evals/tasks.jsonl": jsonl(queue_tasks()),
        "sgpo.toml": toml(config),
    }

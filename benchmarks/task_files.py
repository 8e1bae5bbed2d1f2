"""How the time of `tasks check`, `split` and `derive` grows with the file: uv run python -m benchmarks.task_files"""

from __future__ import annotations

import json
import random
import string
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.measuring import table
from sgpo import check_tasks, derive_tasks, split_tasks

SIZES = (2_500, 10_000)
_RANDOM = random.Random(0)
_WORDS = ["".join(_RANDOM.choices(string.ascii_lowercase, k=_RANDOM.randint(2, 9))) for _ in range(3000)]


def words(count: int) -> str:
    return " ".join(_RANDOM.choices(_WORDS, k=count))


def conversation() -> list[dict[str, str]]:
    return [{"role": role, "content": words(30)} for role in ("user", "assistant") * 2]


def seconds(command: Callable[[Path], object], rows: Iterable[object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.jsonl")
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        start = time.process_time()
        command(file)
        return time.process_time() - start


def main() -> None:
    template = words(25)
    cases: dict[str, Callable[[int], float]] = {
        "`check`, unrelated inputs": lambda n: seconds(check_tasks, ({"input": words(30)} for _ in range(n))),
        "`check`, one template": lambda n: seconds(check_tasks, ({"input": template + words(5)} for _ in range(n))),
        "`split`, unrelated inputs": lambda n: seconds(split_tasks, ({"input": words(30)} for _ in range(n))),
        "`derive`, no model": lambda n: seconds(
            lambda file: derive_tasks(file, file.parent), (conversation() for _ in range(n // 2))
        ),
    }
    rows = []
    for name, case in cases.items():
        case(100)  # Imports are not what is measured.
        small, large = map(case, SIZES)
        rows.append([name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}"])
    print(table(["CPU seconds", *(f"{size:,} tasks" for size in SIZES), "ratio"], rows))


if __name__ == "__main__":
    main()

"""A program that outlives sgpo just long enough to end its children and remove its folder, even after SIGKILL.

It reads `+PID` and `-PID` lines for the process groups that start and end. When its input closes, sgpo is gone.
"""

import contextlib
import os
import shutil
import signal
import sys

_REMOVALS = 3


def main(folder: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    end_families(groups)
    # A process that was only just killed may still add a file.
    for _ in range(_REMOVALS):
        shutil.rmtree(folder, ignore_errors=True)


def end_families(groups: set[int]) -> None:
    """Kill process groups, and on Linux also those that their members have started."""
    groups, processes = set(groups), _processes() if groups else {}
    while (
        born := {group for parent, group in processes.values() if processes.get(parent, (0, 0))[1] in groups} - groups
    ):
        groups |= born
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)


def _processes() -> dict[int, tuple[int, int]]:
    """Each one's parent and group."""
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            _, parent, group, *_ = file.read().rpartition(b")")[2].split()
            found[int(name)] = int(parent), int(group)
    return found


if __name__ == "__main__":
    main(sys.argv[1])

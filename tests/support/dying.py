"""sgpo's command line, killed with its whole process group at a chosen step: `dying.py STEP DELAY LOG ARGUMENTS…`.

A step is the start of a process or the saving of a result. The kill comes DELAY seconds after it, in the middle of
whatever goes on by then. Each step is a line of LOG.
"""

import itertools
import os
import signal
import sys
import threading

from sgpo.cache import Cache
from sgpo.cli import main

last, delay, log = int(sys.argv.pop(1)), float(sys.argv.pop(1)), os.open(sys.argv.pop(1), os.O_WRONLY | os.O_CREAT)
steps, put = itertools.count(1), Cache.put


def step(what):
    os.write(log, f"{what!r}\n".encode())
    if next(steps) == last:
        if not delay:
            os.killpg(0, signal.SIGKILL)
        threading.Timer(delay, os.killpg, (0, signal.SIGKILL)).start()


Cache.put = lambda *arguments: (step("save"), put(*arguments))[1]
sys.addaudithook(lambda event, arguments: step(arguments[1]) if event == "subprocess.Popen" else None)
main()

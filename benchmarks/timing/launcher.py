"""Run a command and write down what it cost: launcher.py REPORT COMMAND...

A process's peak memory starts at its parent's, so that parent must be as small as this one.
"""

import os
import signal
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=[signal.SIGPIPE])
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    _, status, usage = os.wait4(child, 0)
    wall = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    os.write(
        os.open(report, os.O_WRONLY),
        f"{usage.ru_utime + usage.ru_stime} {wall} {peak / 1e6}".encode(),
    )
    sys.exit(os.waitstatus_to_exitcode(status))

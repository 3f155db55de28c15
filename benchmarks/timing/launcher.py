"""Run a command and write down what it cost: launcher.py REPORT COMMAND...

A process's peak memory starts at its parent's, so that parent must be as small as this one.
SIGUSR1 stops the command and the clock, and SIGUSR2 starts them again.
"""

import os
import signal
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    # A stopped process is sent this when the shell that started the benchmark ends.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    times = [time.perf_counter()]  # when it started and stopped, by turns
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=[signal.SIGPIPE])
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))

    def switch(number: int) -> None:
        times.append(time.perf_counter())
        os.kill(child, number)

    signal.signal(signal.SIGUSR1, lambda *_: switch(signal.SIGSTOP))
    signal.signal(signal.SIGUSR2, lambda *_: switch(signal.SIGCONT))
    _, status, usage = os.wait4(child, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGUSR2})
    ends = [*times, time.perf_counter()][1::2]
    wall = sum(ends) - sum(times[::2])
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    os.write(
        os.open(report, os.O_WRONLY),
        f"{usage.ru_utime + usage.ru_stime} {wall} {peak / 1e6}".encode(),
    )
    sys.exit(os.waitstatus_to_exitcode(status))

#!/usr/bin/env python3
"""Time the terminal browser from outside, through a pseudo-terminal, as a user sees it.

    browser.py HISTORY [--runs 5]

HISTORY is a folder written by make_history.py. The index is built first, in a temporary folder.
"""

import argparse
import fcntl
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections import defaultdict
from pathlib import Path

import psutil

COLUMNS, ROWS = 160, 48
PATIENCE_SECONDS = 300
_ESCAPES = re.compile(rb"\x1b\[[0-9;?]*[a-zA-Z]")


class Terminal:
    def __init__(self, argv: list[str], environment: dict[str, str]) -> None:
        self.screen, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self.process = psutil.Popen(argv, stdin=inner, stdout=inner, stderr=inner, env=environment)
        os.close(inner)

    def press(self, keys: str, until: str) -> tuple[float, float]:
        """Seconds of wall clock and of CPU until the screen shows what the pattern `until` matches."""
        while select.select([self.screen], [], [], 0.3 if keys else 0)[0]:
            os.read(self.screen, 1 << 16)
        start, cpu, drawn = time.perf_counter(), self._cpu(), b""
        os.write(self.screen, keys.encode())
        while not re.search(until.encode(), _ESCAPES.sub(b"", drawn)):
            if not select.select([self.screen], [], [], PATIENCE_SECONDS)[0]:
                raise TimeoutError(f"The screen never showed {until!r}.")
            drawn += os.read(self.screen, 1 << 16)
        return time.perf_counter() - start, self._cpu() - cpu

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def _cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])


def one_run(argv: list[str], environment: dict[str, str]) -> dict[str, tuple[float, float]]:
    terminal, took = Terminal(argv, environment), {}
    try:
        took["start to the list"] = terminal.press("", r"\d [KM]B ")
        took["then to its costs"] = terminal.press("", r"\$\d")
        terminal.press("s", "Sort by")
        took["sort by size"] = terminal.press("j\r", "Size↓")
        took["open the largest session"] = terminal.press("\r", r"turn 1 of [\d,]+[\s\S]*❯|❯[\s\S]*turn 1 of")
        took["go to its end"] = terminal.press("G", r"turn ([\d,]{2})[\d,]* of \1")
        took["a page up"] = terminal.press("\x02", r"turn [\d,]+ of")
        took["its context chart"] = terminal.press("x", "┤")
    finally:
        terminal.close()
    return took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    where = ["--claude-dir", str(arguments.history / ".claude")]
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"PATH": os.environ["PATH"], "HOME": scratch, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        command = [sys.executable, "-m", "turnvault"]
        subprocess.run([*command, "usage", *where], env=environment, check=True, stdout=subprocess.DEVNULL)
        for _ in range(arguments.runs):
            for step, took in one_run([*command, "tui", *where], environment).items():
                results[step].append(took)
    print(f"Median of {arguments.runs} runs, at {COLUMNS}x{ROWS}, load average {os.getloadavg()[0]:.1f}")
    for step, runs in results.items():
        wall, cpu = map(statistics.median, zip(*runs, strict=True))
        print(f"{step:<28}{wall:6.2f} s{cpu:6.2f} s of CPU")


if __name__ == "__main__":
    main()

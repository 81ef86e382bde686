#!/usr/bin/env python3
"""Time whole turnvault processes on a large synthetic history, check their answers, and print Markdown tables.

R is the median time of ripgrep reading the same history, run in turn with each command. Everything happens in a scratch
home that is deleted afterwards; for 1 GB it needs about 4 GB. Needs Linux or macOS, git and ripgrep.
"""

import argparse
import compileall
import os
import platform
import shutil
import sqlite3
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import backups
import cleaning
import queries
from history import History
from timing import Bench

SECTIONS = {
    "index": queries.first_builds,
    "queries": queries.warm_queries,
    "backup": backups.whole_history,
    "append": backups.growing_transcript,
    "hooks": backups.client_calls,
    "clean": cleaning.largest_session,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--history", type=Path, help="a DEST of make_history.py to copy, in place of a new one")
    parser.add_argument("--megabytes", type=int, default=1000, help="size of a new history (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=11, help="runs of each quick command (default: %(default)s)")
    parser.add_argument("--slow-rounds", type=int, default=3, help="runs of each slow one (default: %(default)s)")
    parser.add_argument("--ccusage", help="its executable; default: the one on PATH, if any")
    parser.add_argument("--scratch", type=Path, help="where to put the scratch home")
    args = parser.parse_args()
    if unknown := set(args.sections) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()}")
    if min(args.rounds, args.slow_rounds, args.megabytes) < 1:
        parser.error("rounds and megabytes must be 1 or more")
    if args.history and not (args.history / "truth.json").is_file():
        parser.error(f"{args.history} has no truth.json, so make_history.py did not write it")
    if args.ccusage and not shutil.which(args.ccusage):
        parser.error(f"cannot run {args.ccusage}")
    if missing := [program for program in ("rg", "git") if not shutil.which(program)]:
        parser.error(f"{missing[0]} is not on PATH")
    if find_spec("turnvault") is None:
        parser.error("run this with the Python that has turnvault installed")
    return args


def main() -> None:
    args = parse_arguments()
    compileall.compile_dir(Path(find_spec("turnvault").origin).parent, quiet=2)  # as an installed package is
    with tempfile.TemporaryDirectory(prefix="turnvault-bench-", dir=args.scratch) as scratch:
        home = Path(scratch).resolve() / "home"
        history = History.copied(args.history, home) if args.history else History.made(home, args.megabytes)
        if not all(planted["sessions"] for planted in history.truth["needles"].values()):
            sys.exit("The history is too small to hold each of the strings that are searched for. Try 200 MB.")
        bench = Bench(history, args.rounds, args.slow_rounds, shutil.which(args.ccusage or "ccusage"))
        print(
            f"{history.truth['bytes'] / 1e6:,.0f} MB in {history.truth['sessions']:,} sessions."
            f" {platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f};"
            f" Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}."
            f" Medians of {args.rounds} runs, or {args.slow_rounds} for slow commands."
        )
        for name in args.sections or SECTIONS:
            print(f"\n### {name}\n\n{SECTIONS[name](bench)}", flush=True)


if __name__ == "__main__":
    main()

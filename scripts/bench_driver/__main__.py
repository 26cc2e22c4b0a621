"""The command line of scripts/bench."""

import argparse
import re
import sys
from pathlib import Path

from . import table
from .contenders import RunError, contenders_in
from .measure import measure
from .rows import ROWS, WORKLOADS


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Runs reconq and its peers in turn, and prints the ratios.",
        epilog="A row is WORKLOAD/uint64 or WORKLOAD/string. The workloads: "
        + ", ".join(workload.name for workload in WORKLOADS),
    )
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="runs of each (default 5)")
    parser.add_argument(
        "--filter", default="", metavar="REGEX", help="only rows that match this, or contain it"
    )
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    if options.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        pattern = re.compile(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    # As a regular expression, "pipeline-1+1" would not match the row of that name.
    options.rows = [row for row in ROWS if options.filter in row.name or pattern.search(row.name)]
    if not options.rows:
        parser.error(f"--filter: no row matches {options.filter!r}")
    return options


def main() -> int:
    options = _parse()
    contenders = contenders_in(options.programs)
    print(table.header(options.runs), flush=True)
    results = []
    failed = []
    for row in options.rows:
        try:
            results.append(measure(row, contenders, options.runs))
        except RunError as error:
            print(f"scripts/bench: {error}", file=sys.stderr)
            failed.append(row.name)
            continue
        print(*table.lines(results[-1]), sep="\n", flush=True)
    print("", *table.summary(results), sep="\n")
    for name in failed:
        print(f"Failed to run: {name}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

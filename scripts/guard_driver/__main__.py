"""Compares a reconq-guard program's counts with their budgets, or records them."""

import argparse
import sys
from pathlib import Path

from .budgets import Budgets, GuardError, load, save
from .compare import Verdict, pair
from .measure import measure, toolchain_of
from .report import report


def record(program: Path, path: Path) -> None:
    budgets = Budgets(toolchain_of(program), measure(program, count_instructions=True))
    save(path, budgets)
    print(f"Recorded {len(budgets.cases)} budgets in {path}.")
    print(f"Instruction counts will be compared only on: {budgets.toolchain}.")


def check(program: Path, path: Path) -> bool:
    budgets = load(path)
    toolchain = toolchain_of(program)
    comparable = toolchain == budgets.toolchain
    rows = pair(measure(program, count_instructions=comparable), budgets.cases)
    print(report(rows))
    if not comparable:
        print("Instructions and locked instructions were NOT compared, only allocations.")
        print(f"  The budgets are for: {budgets.toolchain}\n  This build is:       {toolchain}")
    return not any(row.has(Verdict.OVER) for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="guard_driver", description=__doc__)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("program", type=Path)
    parser.add_argument("budgets", type=Path)
    options = parser.parse_args()
    try:
        if options.record:
            record(options.program.absolute(), options.budgets)
            return 0
        return 0 if check(options.program.absolute(), options.budgets) else 1
    except GuardError as error:
        print(f"reconq: guard: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

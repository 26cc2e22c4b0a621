"""Runs reconq-guard."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from .budgets import Cost, GuardError


def run(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise GuardError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise GuardError(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def toolchain_of(program: Path) -> str:
    return run(program, "--toolchain").strip()


def instructions_by_case(dumps: Path) -> dict[str, int]:
    totals = {}
    for dump in dumps.iterdir():
        text = dump.read_text(errors="replace")
        name = re.search(r"^desc: Trigger: Client Request: (.+)$", text, re.MULTILINE)
        total = re.search(r"^totals: (\d+)$", text, re.MULTILINE)
        if name and total:
            totals[name[1]] = int(total[1])
    return totals


def measure(program: Path, *, count_instructions: bool) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as dumps:
        callgrind = (
            "valgrind",
            "--quiet",
            "--tool=callgrind",
            "--collect-atstart=no",
            f"--callgrind-out-file={dumps}/dump",
        )
        output = run(*(callgrind if count_instructions else ()), program)
        totals = instructions_by_case(Path(dumps))

    costs = {}
    for counts in map(json.loads, output.splitlines()):
        name, operations = counts["case"], counts["operations"]
        if count_instructions and not totals.get(name):
            raise GuardError(f"callgrind counted no instructions for {name}")
        costs[name] = Cost(
            round(totals[name] / operations, 1) if count_instructions else None,
            round(counts["allocations"] / operations, 6),
        )
    if not costs:
        raise GuardError(f"{program} ran no case")
    return costs

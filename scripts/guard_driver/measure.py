"""Runs reconq-guard."""

import json
import re
import subprocess
import tempfile
from itertools import chain, repeat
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


def events_by_case(dumps: Path) -> dict[str, dict[str, int]]:
    """Callgrind's totals: Ir counts instructions, and Ge (global bus events) the locked ones."""
    cases = {}
    for dump in dumps.iterdir():
        text = dump.read_text(errors="replace")
        name = re.search(r"^desc: Trigger: Client Request: (.+)$", text, re.MULTILINE)
        events = re.search(r"^events: (.+)$", text, re.MULTILINE)
        totals = re.search(r"^totals: ([\d ]+)$", text, re.MULTILINE)
        if name and events and totals:
            # Callgrind leaves out trailing zeros.
            counts = chain(map(int, totals[1].split()), repeat(0))
            cases[name[1]] = dict(zip(events[1].split(), counts, strict=False))
    return cases


def measure(program: Path, *, count_instructions: bool) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as dumps:
        callgrind = (
            "valgrind",
            "--quiet",
            "--tool=callgrind",
            "--collect-atstart=no",
            "--collect-bus=yes",
            f"--callgrind-out-file={dumps}/dump",
        )
        output = run(*(callgrind if count_instructions else ()), program)
        totals = events_by_case(Path(dumps))

    costs = {}
    for counts in map(json.loads, output.splitlines()):
        name, operations = counts["case"], counts["operations"]
        instructions = locked = None
        if count_instructions:
            events = totals.get(name, {})
            if not events.get("Ir"):
                raise GuardError(f"callgrind counted no instructions for {name}")
            instructions = round(events["Ir"] / operations, 1)
            locked = round(events.get("Ge", 0) / operations, 3)
        costs[name] = Cost(instructions, locked, round(counts["allocations"] / operations, 6))
    if not costs:
        raise GuardError(f"{program} ran no case")
    # One case may have none. If all do, they went unseen, and every budget would hold.
    if count_instructions and not any(cost.locked for cost in costs.values()):
        raise GuardError("callgrind counted no locked instructions in any case")
    return costs

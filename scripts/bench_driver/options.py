"""The command line of scripts/bench."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .contenders import BUILDS, NAMES
from .workloads import QUICK_CASES, QUICK_RUNS, Case, cases, workloads

RUNS = 5


@dataclass(frozen=True)
class Options:
    root: Path
    cases: list[Case]
    contenders: list[str]
    runs: int
    # The whole suite, which alone writes perf-reports.
    full: bool
    resume: bool
    report: bool
    amend: bool
    plan: bool


def _parser(cores: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        allow_abbrev=False,
        description="Runs reconq, its peers and the baselines in turn, and writes perf-reports. "
        "The whole suite begins with `scripts/bench kube`, which can also be run alone.",
        epilog="A row is WORKLOAD/uint64, WORKLOAD/string or WORKLOAD/struct. The workloads: "
        + ", ".join(workload.name for workload in workloads(cores)),
    )
    whole = parser.add_argument_group("the whole suite").add_mutually_exclusive_group()
    whole.add_argument("--resume", action="store_true", help="carry on an interrupted run")
    whole.add_argument(
        "--report", action="store_true", help="only redo the README and charts from results.json"
    )
    part = parser.add_argument_group("part of it, which prints a table and leaves perf-reports")
    part.add_argument("--quick", action="store_true", help="a few rows, in about two minutes")
    part.add_argument("--filter", metavar="REGEX", help="only rows that match this, or contain it")
    part.add_argument(
        "--runs", type=int, metavar="N", help=f"the most runs of each (default {RUNS})"
    )
    part.add_argument(
        "--only",
        metavar="CONTENDERS",
        help=f"with commas between them: reconq (both builds), {', '.join(NAMES)}",
    )
    parser.add_argument(
        "--amend", action="store_true", help="with --filter alone: replace those rows of the report"
    )
    # For scripts/bench: the checkout, and a request to print what it must prepare.
    parser.add_argument("--root", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--plan", action="store_true", help=argparse.SUPPRESS)
    return parser


def _matching(parser: argparse.ArgumentParser, among: list[Case], text: str) -> list[Case]:
    try:
        pattern = re.compile(text)
    except re.error as error:
        parser.error(f"--filter: {error}")
    # As a regular expression, "pipeline-1+1" would not match the row of that name.
    chosen = [case for case in among if text in case.name or pattern.search(case.name)]
    if not chosen:
        parser.error(f"--filter: no row matches {text!r}")
    return chosen


def _named(parser: argparse.ArgumentParser, text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in ("reconq", *NAMES):
            parser.error(f"--only: {name!r} is not one of reconq, {', '.join(NAMES)}")
    return [name for name in NAMES if name in names or (name in BUILDS and "reconq" in names)]


def parse(arguments: Sequence[str], cores: int) -> Options:
    parser = _parser(cores)
    given = parser.parse_args(arguments)
    full = not given.quick and (given.filter, given.runs, given.only) == (None, None, None)
    if not full and (given.resume or given.report):
        flag = "--resume" if given.resume else "--report"
        parser.error(f"{flag} does not go with --quick, --filter, --runs or --only")
    if given.amend and (given.filter is None or given.quick or given.runs or given.only):
        parser.error("--amend needs --filter, and no other option")
    if given.runs is not None and given.runs < 1:
        parser.error("--runs must be at least 1")

    chosen = [case for case in cases(cores) if not given.quick or case.name in QUICK_CASES]
    return Options(
        root=given.root,
        cases=chosen if given.filter is None else _matching(parser, chosen, given.filter),
        contenders=list(NAMES) if given.only is None else _named(parser, given.only),
        runs=given.runs or (QUICK_RUNS if given.quick else RUNS),
        full=full,
        resume=given.resume,
        report=given.report,
        amend=given.amend,
        plan=given.plan,
    )

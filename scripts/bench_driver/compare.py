"""The program behind scripts/compare: runs each row on two builds in turn, and prints both."""

import argparse
import re
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .contenders import Contender, GoogleBenchmark, RunError
from .measure import CAP_SECONDS, RESOLUTION
from .options import RUNS
from .wording import number
from .workloads import KEY_TYPES, WITH_STRUCT, Case, Figure, Workload

_LINE = "{:<30} {:>30} {:>30} {:>6}  {}"


def _cases(figure: str, unit: str, *names: str, keys: Sequence[str] = KEY_TYPES) -> list[Case]:
    return [Case(Workload(name, 1, (Figure(figure, unit),)), key) for name in names for key in keys]


IN_MEAN = (
    *_cases("ns_per_key", "ns", "cycle-1k", "cycle-1M", keys=WITH_STRUCT),
    *_cases("ns_per_key", "ns", "timed-priorities", "tenants", "bounded", "retries", "hot-key"),
)
OUTSIDE_MEAN = (
    *_cases("ns_per_key", "ns", "duplicate", "revisit", "cycle-1M-batch", "churn-3M"),
    *_cases("ns_per_key", "ns", "pipeline-1+1", "pipeline-1+1-scheduled", "arm", "dispatcher"),
    *_cases("ns_per_key", "ns", "end-to-end", keys=("string",)),
    *_cases("bytes_per_key", "B", "memory-ready", keys=WITH_STRUCT),
    *_cases("bytes_per_key", "B", "memory-backoff"),
    *_cases("ns_per_queue", "ns", "small-queue"),
    *_cases("bytes_per_queue", "B", "memory-small-queue"),
)


@dataclass(frozen=True)
class Comparison:
    """The cost of each run of one row."""

    case: Case
    revision: list[float]
    tree: list[float]

    @property
    def ratio(self) -> float:
        return statistics.median(self.revision) / statistics.median(self.tree)

    @property
    def worse(self) -> bool:
        return round(self.ratio, 2) < 1  # As it is printed.

    @property
    def unit(self) -> str:
        return self.case.workload.figures[0].unit

    def remark(self) -> str:
        if not self.worse:
            return ""
        word = "SLOWER" if self.unit == "ns" else "LARGER"
        return word if min(self.tree) > max(self.revision) else f"{word} (runs overlap)"

    def line(self) -> str:
        cells = (
            f"{number(statistics.median(runs))} {self.unit} "
            f"({number(min(runs))}-{number(max(runs))})"
            for runs in (self.revision, self.tree)
        )
        return _LINE.format(self.case.name, *cells, f"{self.ratio:.2f}", self.remark()).rstrip()


def compare(case: Case, sides: Sequence[Contender], runs: int) -> Comparison:
    """`sides` is the revision and then the tree. Raises RunError if any run fails."""
    costs: tuple[list[float], list[float]] = ([], [])
    # This run is not counted. The first process to need this much memory can take twice as long.
    digests = {sides[0].run(case, CAP_SECONDS)["inputs"]}
    for turn in range(runs):
        # The order alternates, so that drift in the machine's speed favours neither.
        for side in (0, 1) if turn % 2 == 0 else (1, 0):
            figures = sides[side].run(case, CAP_SECONDS)
            costs[side].append(max(figures[case.workload.figures[0].name], RESOLUTION))
            digests.add(figures["inputs"])
    if len(digests) > 1:
        raise RunError("the digests of the inputs differ")
    return Comparison(case, *costs)


def summary(rows: Sequence[Comparison], failed: Sequence[Case]) -> Iterator[str]:
    if ratios := [row.ratio for row in rows if row.case in IN_MEAN]:
        mean = statistics.geometric_mean(ratios)
        yield f"Geometric mean of the ratios: {mean:.2f}, over {len(ratios)} of {len(IN_MEAN)} rows"
    worse = [row.case for row in rows if row.worse]
    for title, cases in (
        ("Slower, in the mean", [case for case in worse if case in IN_MEAN]),
        ("Slower or larger, outside the mean", [case for case in worse if case not in IN_MEAN]),
        ("FAILED", failed),
    ):
        if cases:
            yield f"{title}: {', '.join(case.name for case in cases)}"
    if not worse and not failed:
        yield "No row that ran is slower or larger."


def run(cases: Sequence[Case], sides: Sequence[Contender], runs: int) -> bool:
    """Prints each row as it ends. Returns whether every run passed its checks."""
    print(f"Each figure is a cost: median (lowest-highest). Runs of each: {runs}.")
    print(f"A ratio over 1 means that the working tree costs less than {sides[0].name}.")
    rows, failed = [], []
    for title, group in (("In the mean", IN_MEAN), ("Outside the mean", OUTSIDE_MEAN)):
        if chosen := [case for case in group if case in cases]:
            print("\n" + _LINE.format(title, sides[0].name, sides[1].name, "ratio", "").rstrip())
        for case in chosen:
            try:
                rows.append(compare(case, sides, runs))
                print(rows[-1].line(), flush=True)
            except RunError as error:
                failed.append(case)
                print(f"{case.name:<30} FAILED: {error}", flush=True)
                print(error.output, file=sys.stderr)
    print("", *summary(rows, failed), sep="\n")
    return not failed


def matching(text: str) -> list[Case]:
    # As a regular expression, "pipeline-1+1" would not match the row of that name.
    return [c for c in (*IN_MEAN, *OUTSIDE_MEAN) if text in c.name or re.search(text, c.name)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/compare",
        allow_abbrev=False,
        description="Runs the same benchmarks on the working tree and on a git revision.",
        epilog="A row is WORKLOAD/uint64, WORKLOAD/string or WORKLOAD/struct. The workloads: "
        + ", ".join(dict.fromkeys(case.workload.name for case in (*IN_MEAN, *OUTSIDE_MEAN))),
    )
    parser.add_argument("revision", help="a commit, branch or tag")
    parser.add_argument(
        "filter", nargs="?", default="", help="only rows that match this regex, or contain it"
    )
    parser.add_argument(
        "--runs", type=int, default=RUNS, metavar="N", help=f"runs of each (default {RUNS})"
    )
    parser.add_argument("--mean", action="store_true", help="only rows in the geometric mean")
    # For scripts/compare: a request to print what it must build, and then what it built.
    parser.add_argument("--print-revision", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--programs", nargs=2, type=Path, help=argparse.SUPPRESS)
    return parser


def main() -> int:
    parser = _parser()
    given = parser.parse_intermixed_args()
    if given.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        cases = [case for case in matching(given.filter) if case in IN_MEAN or not given.mean]
    except re.error as error:
        parser.error(f"the filter: {error}")
    if not cases:
        parser.error(f"no row matches {given.filter!r}")
    if given.print_revision:
        print(given.revision)
        return 0
    sides = [
        GoogleBenchmark(name, "reconq", program, "glibc")
        for name, program in zip((given.revision, "working tree"), given.programs, strict=True)
    ]
    return 0 if run(cases, sides, given.runs) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The programs under test, and how to run one case on each in a fresh process."""

import json
import math
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .results import Figures, Role
from .workloads import Case

BUILDS = ("reconq-jemalloc", "reconq-glibc")
PEERS = ("client-go", "controller-runtime", "kube-runtime")
# Queues that a C++ user could write instead. reconq must lose no row to them.
RIVALS = ("mutex", "sharded")
# They show the least that a step can cost, and do too little to be rivals.
FLOORS = ("floor", "futex", "flag")
BASELINES = (*RIVALS, *FLOORS)
NAMES = (*BUILDS, *PEERS, *BASELINES)

_QUERY_SECONDS = 60


def builds_of(case: Case) -> tuple[str, ...]:
    return BUILDS[:1] if case.workload.one_build else BUILDS


class RunError(Exception):
    """A run crashed, hung or failed its own checks.

    The message goes into the report. The program's output, which may name the host, does not.
    """

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class OutOfTimeError(RunError):
    """A run was stopped at its time limit."""


def execute(name: str, program: Path, arguments: list[str], seconds: float) -> str:
    """Returns what the program printed, or raises RunError."""
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise OutOfTimeError(f"{name} was still running after {seconds:g} s") from error
    except OSError as error:
        raise RunError(f"{name} could not be started", str(error)) from error
    if done.returncode != 0:
        how = "exit status" if done.returncode > 0 else "signal"
        message = f"{name} ended with {how} {abs(done.returncode)}"
        raise RunError(message, done.stdout + done.stderr)
    return done.stdout


@dataclass(frozen=True)
class Contender(ABC):
    name: str
    role: Role
    program: Path

    @cached_property
    def listed(self) -> frozenset[str]:
        """The names of the cases that the program can run."""
        return frozenset(self._list())

    def name_for(self, case: Case) -> str:
        if self.role != "reconq" and case.workload.others_run:
            return f"{case.workload.others_run}/{case.keys}"
        return case.name

    def takes_part(self, case: Case) -> bool:
        return self.role != "reconq" or self.name in builds_of(case)

    def can_run(self, case: Case) -> bool:
        return self.name_for(case) in self.listed

    def run(self, case: Case, seconds: float) -> Figures:
        output = self._execute(self._arguments(self.name_for(case)), seconds)
        try:
            figures = {name: float(value) for name, value in self._read(json.loads(output)).items()}
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise RunError(f"{self.name} printed no readable figures", output) from error
        for name in ("inputs", *(figure.name for figure in case.workload.figures)):
            if name not in figures:
                raise RunError(f"{self.name} did not print {name}", output)
        if not all(map(math.isfinite, figures.values())):
            raise RunError(f"{self.name} printed a figure that is not finite", output)
        return {name: round(value, 6) for name, value in figures.items()}

    @abstractmethod
    def _list(self) -> list[str]: ...

    @abstractmethod
    def _arguments(self, name: str) -> list[str]: ...

    @abstractmethod
    def _read(self, output: dict[str, Any]) -> dict[str, Any]: ...

    def _execute(self, arguments: list[str], seconds: float = _QUERY_SECONDS) -> str:
        return execute(self.name, self.program, arguments, seconds)


@dataclass(frozen=True)
class GoogleBenchmark(Contender):
    """A build of reconq, or a baseline, whose rows start with its name."""

    allocator: str

    @property
    def _prefix(self) -> str:
        return f"{self.name}/" if self.role == "baseline" else ""

    def _list(self) -> list[str]:
        # Google Benchmark appends its own parts, such as /iterations:1.
        return [
            "/".join(line.removeprefix(self._prefix).split("/")[:2])
            for line in self._execute(["--benchmark_list_tests"]).split()
            if line.startswith(self._prefix)
        ]

    def _arguments(self, name: str) -> list[str]:
        pattern = self._prefix + name.replace("+", "[+]")
        return [f"--benchmark_filter=^{pattern}(/|$)", "--benchmark_format=json"]

    def _read(self, output: dict[str, Any]) -> dict[str, Any]:
        allocator = output["context"]["allocator"]
        if allocator != self.allocator:
            raise RunError(f"{self.name} ran on {allocator}, not {self.allocator}")
        (result,) = output["benchmarks"]
        if result.get("error_occurred"):
            raise RunError(f"{self.name} failed its checks", result.get("error_message", ""))
        # Counters are the floats, apart from the library's own two times.
        return {
            name: value
            for name, value in result.items()
            if isinstance(value, float) and name not in ("real_time", "cpu_time")
        }


@dataclass(frozen=True)
class Peer(Contender):
    """A program that takes a case's name, and prints its figures as one JSON object."""

    def version(self) -> str:
        return self._execute(["--version"]).strip()

    def _list(self) -> list[str]:
        return self._execute(["--list"]).split()

    def _arguments(self, name: str) -> list[str]:
        return [name]

    def _read(self, output: dict[str, Any]) -> dict[str, Any]:
        return output


def contenders_in(programs: Path) -> list[Contender]:
    """Every contender, built or not, in the order of NAMES."""
    return [
        GoogleBenchmark("reconq-jemalloc", "reconq", programs / "reconq-bench", "jemalloc"),
        GoogleBenchmark("reconq-glibc", "reconq", programs / "reconq-bench-glibc", "glibc"),
        *(Peer(name, "peer", programs / f"{name}-bench") for name in PEERS),
        *(
            GoogleBenchmark(name, "baseline", programs / "baseline-bench", "jemalloc")
            for name in BASELINES
        ),
    ]

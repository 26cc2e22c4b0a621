"""The programs under test, and how to run one row of each in a fresh process."""

import json
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .rows import Row

Figures = dict[str, float]

TIMEOUT_SECONDS = 300


class RunError(Exception):
    """A run crashed, hung or failed its own checks."""


@dataclass(frozen=True)
class Contender(ABC):
    name: str
    program: Path

    @abstractmethod
    def run(self, row: Row) -> Figures: ...

    def _execute(self, row: Row, *arguments: str) -> dict[str, Any]:
        try:
            done = subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RunError(f"{self.name}, {row.name}: {error}") from error
        if done.returncode != 0:
            said = done.stdout + done.stderr
            raise RunError(f"{self.name}, {row.name}: exit status {done.returncode}\n{said}")
        output: dict[str, Any] = json.loads(done.stdout)
        return output


@dataclass(frozen=True)
class Reconq(Contender):
    """A Google Benchmark program."""

    allocator: str

    def run(self, row: Row) -> Figures:
        pattern = row.name.replace("+", "[+]")
        output = self._execute(row, f"--benchmark_filter=^{pattern}/", "--benchmark_format=json")
        allocator = output["context"]["allocator"]
        if allocator != self.allocator:
            raise RunError(f"{self.program} ran on {allocator}, not {self.allocator}")
        (result,) = output["benchmarks"]
        return {name: value for name, value in result.items() if isinstance(value, float)}


@dataclass(frozen=True)
class Peer(Contender):
    """A program that takes a row's name, and prints its figures as one JSON object."""

    def run(self, row: Row) -> Figures:
        return {name: float(value) for name, value in self._execute(row, row.name).items()}


def contenders_in(programs: Path) -> list[Contender]:
    """Both builds of reconq, and each peer that has been built."""
    peers = [Peer("client-go", programs / "client-go-bench")]
    return [
        *(peer for peer in peers if peer.program.exists()),
        Reconq("reconq, jemalloc", programs / "reconq-bench", "jemalloc"),
        Reconq("reconq, glibc", programs / "reconq-bench-glibc", "glibc"),
    ]

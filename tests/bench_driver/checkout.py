"""A scratch checkout whose benchmark programs are shell scripts with canned figures."""

import contextlib
import gzip
import io
import json
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from bench_driver.__main__ import main
from bench_driver.results import Results, load
from bench_driver.workloads import cases

CASES = ("cycle-1M/uint64", "pipeline-1+1/uint64")


class CheckoutTest(unittest.TestCase):
    """Cuts the suite to CASES. At first reconq costs 10, and the only peer, client-go, 100."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)
        self.reports = self.root / "perf-reports"
        self.programs = self.root / "build" / "benchmarks"
        self.programs.mkdir(parents=True)
        self.log = self.programs / "log"
        self.output = ""
        self.rows: tuple[str, ...] = CASES

        pod = {"metadata": {"namespace": "shop", "name": "web"}}
        events = [{"type": "ADDED", "object": pod}, {"type": "BOOKMARK", "object": {}}]
        recording = self.root / "bench" / "data" / "pods.jsonl.gz"
        recording.parent.mkdir(parents=True)
        recording.write_bytes(gzip.compress("\n".join(map(json.dumps, events)).encode()))
        (self.root / ".gitignore").write_text("/build/\n")
        self.git("init")
        self.commit()

        self.choose(*CASES)
        self.google_benchmark("baseline-bench", "jemalloc", 50, ("sharded/pipeline-1+1/uint64",))

    def choose(self, *names: str, figure: str = "ns_per_key") -> None:
        """Cuts the suite to these cases, on which the programs made from now on print `figure`."""
        self.rows, self.figure = names, figure
        few = [case for case in cases(2) if case.name in names]
        patch = mock.patch("bench_driver.options.cases", return_value=few)
        patch.start()
        self.addCleanup(patch.stop)
        self.google_benchmark("reconq-bench", "jemalloc", 10)
        self.google_benchmark("reconq-bench-glibc", "glibc", 10)
        self.peer("client-go", 100)

    def git(self, *arguments: str) -> None:
        settings = ("user.name=test", "user.email=test@example.com", "commit.gpgsign=false")
        flags = [word for setting in settings for word in ("-c", setting)]
        subprocess.run(["git", *flags, *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self) -> None:
        self.git("add", ".")
        self.git("commit", "--allow-empty", "--message", "Test")

    def _program(self, name: str, queries: str, first: str, output: str) -> None:
        path = self.programs / name
        path.write_text(
            f'#!/bin/sh\ncase "$1" in {queries} esac\n'
            f'echo {name} "$1" >>"{self.log}"\n{first}\ncat <<END\n{output}\nEND\n'
        )
        path.chmod(0o755)

    def google_benchmark(
        self,
        name: str,
        allocator: str,
        cost: float | str,
        rows: tuple[str, ...] = (),
        first: str = "",
    ) -> None:
        """`cost` and `first` are as for a peer."""
        listing = " ".join(f"{row}/iterations:1/manual_time" for row in rows or self.rows)
        output = {
            "context": {"allocator": allocator, "executable": str(self.programs / name)},
            "benchmarks": [{"real_time": 1.0, self.figure: "COST", "inputs": 7.0}],
        }
        queries = f"--benchmark_list_tests) printf '%s\\n' {listing}; exit;;"
        figure = cost if isinstance(cost, str) else str(float(cost))
        self._program(name, queries, first, json.dumps(output).replace('"COST"', figure))

    def peer(self, name: str, cost: float | str, inputs: int = 7, first: str = "") -> None:
        """`first` is shell code that each run starts with. `cost` may name its variables."""
        queries = f"--list) printf '%s\\n' {' '.join(self.rows)}; exit;; --version) echo v1; exit;;"
        output = f'{{"{self.figure}": {cost}, "inputs": {inputs}}}'
        self._program(f"{name}-bench", queries, first, output)

    def bench(self, *arguments: str) -> int:
        """Returns the exit status, and keeps what was printed in `output`."""
        self.log.write_text("")
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            try:
                status = main(["--root", str(self.root), *arguments])
            except SystemExit as stop:
                status = int(stop.code or 0)
        self.output = printed.getvalue()
        return status

    def ran(self, workload: str) -> list[str]:
        """The programs that the last call ran on a workload, in order."""
        return [line.split()[0] for line in self.log.read_text().splitlines() if workload in line]

    def results(self) -> Results:
        return load(self.reports / "results.json")

    def readme(self) -> str:
        return (self.reports / "README.md").read_text()

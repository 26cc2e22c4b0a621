"""scripts/bench kube, on programs that are shell scripts with canned figures."""

import contextlib
import io
import json
import tempfile
import unittest
from pathlib import Path

from bench_driver.kube import main
from bench_driver.kube_report import FIGURES

STREAM = {"listed": 10, "events": 20, "left": 15, "json_bytes": 2000, "protobuf_bytes": 1000}


class KubeTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)
        self.page = self.root / "perf-reports" / "kube.md"
        self.log = self.root / "log"
        self.output = ""
        self.program("kube-replay-server", f"echo '{json.dumps(STREAM)}'; read -r _")
        self.informer("reconq-kube-bench", 400, 100, allocator="jemalloc")
        self.informer("reconq-kube-bench-glibc", 290, 125, allocator="glibc")
        self.informer("client-go-informer-bench", 100, 250)

    def program(self, name: str, code: str) -> None:
        path = self.root / "build" / "benchmarks" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#!/bin/sh\ncase "$1" in --*) exit;; esac\n{code}\n')
        path.chmod(0o755)

    def informer(self, name: str, rate: float, cost: float, **more: str) -> None:
        figures = {figure.name: rate if figure.is_rate else cost for figure in FIGURES}
        output = json.dumps({"protocol": "HTTP/2.0", **figures, **more})
        self.program(name, f"echo {name}$2 >>'{self.log}'; echo '{output}'")

    def bench(self, *arguments: str) -> int:
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            status = main(["--root", str(self.root), *arguments])
        self.output = printed.getvalue()
        return status

    def test_a_target_must_hold_in_both_builds(self) -> None:
        self.assertEqual(self.bench(), 0, self.output)
        page = self.page.read_text()
        self.assertIn("| Events a second | client-go-json | 4.00 | 2.90 | 3 | **missed** |", page)
        self.assertIn("once synced | client-go-protobuf | 2.50 | 2.00 | 2 | met |", page)
        written = {path.name for path in self.page.parent.iterdir()}
        self.assertEqual(written, {"kube.md", "kube.json"})

    def test_the_order_rotates_and_a_partial_run_writes_nothing(self) -> None:
        self.assertEqual(self.bench("--runs", "2"), 0, self.output)
        ran = self.log.read_text().split()
        self.assertEqual(len(set(ran)), 4)
        self.assertEqual(ran[4:], ran[2:4] + ran[:1])
        self.assertEqual(ran.count("client-go-informer-benchjson"), 1)
        self.assertFalse(self.page.parent.exists())

    def test_a_run_that_fails_its_checks_writes_nothing(self) -> None:
        self.program("reconq-kube-bench-glibc", "echo the store is wrong >&2; exit 1")
        self.assertEqual(self.bench(), 1)
        self.assertIn("the store is wrong", self.output)
        self.assertFalse(self.page.parent.exists())

    def test_the_wrong_allocator_is_refused(self) -> None:
        self.informer("reconq-kube-bench", 400, 100, allocator="glibc")
        self.assertEqual(self.bench(), 1)
        self.assertIn("ran on glibc, not jemalloc", self.output)

    def test_a_server_that_does_not_start_is_reported(self) -> None:
        self.program("kube-replay-server", "exit 1")
        self.assertEqual(self.bench(), 1)
        self.assertIn("ended before it was ready", self.output)

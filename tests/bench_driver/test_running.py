"""Taking turns, skipping, voiding and resuming."""

import signal
from unittest import mock

from checkout import CASES, CheckoutTest


class TurnsTest(CheckoutTest):
    def test_the_order_rotates(self) -> None:
        self.assertEqual(self.bench("--runs", "3", "--filter", "cycle"), 0)
        a, b, c = "reconq-bench", "reconq-bench-glibc", "client-go-bench"
        self.assertEqual(self.ran("cycle"), [a, b, c, b, c, a, c, a, b])

    def runs(self) -> dict[str, int]:
        """Of the last row."""
        return {name: one["runs"] for name, one in self.results()["rows"][-1]["contenders"].items()}

    def test_client_go_gets_every_run_of_a_headline_however_far_behind(self) -> None:
        for case, runs in (("cycle-1M/uint64", 5), ("cycle-10k/uint64", 1)):
            self.choose(case)
            self.peer("kube-runtime", 20)
            self.assertEqual(self.bench(), 0)
            self.assertEqual((self.runs()["client-go"], self.runs()["kube-runtime"]), (runs, 5))

    def test_a_baseline_is_repeated_if_it_is_near_reconq(self) -> None:
        self.peer("client-go", 1)
        for cost, runs in ((20, 5), (21, 1)):
            rows = (f"mutex/{CASES[1]}", f"floor/{CASES[1]}")
            self.google_benchmark("baseline-bench", "jemalloc", cost, rows)
            self.assertEqual(self.bench(), 0)
            self.assertEqual((self.runs()["mutex"], self.runs()["floor"]), (runs, 1))

    def test_a_long_row_has_three_runs_one_build_and_no_peer_that_was_far_behind(self) -> None:
        self.choose("cycle-1M/uint64", "cycle-10M/uint64")
        self.peer("kube-runtime", 40)
        self.peer("controller-runtime", 81)
        self.assertEqual(self.bench(), 0)
        runs = {"reconq-jemalloc": 3, "client-go": 1, "controller-runtime": 0, "kube-runtime": 3}
        self.assertEqual(self.runs(), runs)
        self.assertTrue(self.results()["rows"][-1]["met"])
        self.assertIn("left out: far behind", self.readme())

    def test_the_peers_runs_of_a_cycle_serve_the_batch_row_too(self) -> None:
        self.choose("cycle-1M/uint64", "cycle-1M-batch/uint64")
        for arguments in ((), ("--filter", "batch")):
            self.assertEqual(self.bench(*arguments), 0)
            self.assertEqual(self.ran("cycle").count("client-go-bench"), 5)
            self.assertIn("cycle-1M-batch/uint64, against client-go: met", self.output)

    @mock.patch("bench_driver.measure.STAGGER_SECONDS", 0)
    def test_rows_that_sleep_run_side_by_side(self) -> None:
        self.choose("idle/uint64", figure="cpu_percent")
        began = self.programs / "began"
        wait = f"timeout 20 sh -c 'until [ -e \"{began}\" ]; do sleep 0.05; done' || exit 1"
        self.google_benchmark("reconq-bench", "jemalloc", 0.01, first=wait)
        self.peer("client-go", 1, first=f'touch "{began}"')
        self.assertEqual(self.bench(), 0)
        self.assertEqual(self.runs(), {"reconq-jemalloc": 1, "client-go": 1})
        self.peer("client-go", 1, inputs=8)
        self.assertEqual(self.bench(), 1)
        self.peer("client-go", 1, first="exit 1")
        self.assertEqual(self.bench(), 1)

    def test_only_a_peer_far_behind_gets_one_run(self) -> None:
        self.peer("controller-runtime", 201)
        self.peer("kube-runtime", 200)
        self.google_benchmark("reconq-bench", "jemalloc", 900)
        self.assertEqual(self.bench(), 0)
        runs = [one["runs"] for one in self.results()["rows"][0]["contenders"].values()]
        self.assertEqual(runs, [5, 5, 5, 1, 5])
        self.assertIn("201 ns (one run)", self.readme())

    def test_a_lucky_first_run_does_not_shut_out_the_best_peer(self) -> None:
        self.peer("kube-runtime", "$cost", first='cost=900; mkdir "$0.ran" && cost=1')
        self.bench("--filter", "cycle")
        self.assertEqual(self.ran("cycle").count("client-go-bench"), 5)

    def test_the_cap_stops_a_peer_but_not_client_go(self) -> None:
        self.peer("client-go", 100, first='if mkdir "$0.ran"; then sleep 1.2; fi')
        self.peer("kube-runtime", 1, first='case "$1" in cycle*) exec sleep 60;; esac')
        with mock.patch("bench_driver.suite.CAP_SECONDS", 1):
            self.assertEqual(self.bench(), 0)
        row = self.results()["rows"][0]
        self.assertEqual((row["against"], row["met"]), ("client-go", True))
        self.assertEqual(self.ran("cycle").count("kube-runtime-bench"), 1)
        self.assertIn("over the 1 s cap", self.readme())

    def test_a_peer_that_was_not_built_is_named(self) -> None:
        self.assertEqual(self.bench(), 0)
        self.assertIn("Skipped: kube-runtime", self.output)
        self.assertIn("toolchain: controller-runtime, kube-runtime", self.readme())

    def test_the_programs_get_the_pod_keys_without_bookmarks(self) -> None:
        self.peer("client-go", 100, first='[ "$(cat "$RECONQ_POD_KEYS")" = shop/web ] || exit 1')
        self.assertEqual(self.bench("--runs", "1"), 0)


class VoidTest(CheckoutTest):
    def test_a_failed_run_voids_only_its_row(self) -> None:
        self.peer("client-go", 100, first='case "$1" in cycle*) echo "in $0"; exit 3;; esac')
        self.assertEqual(self.bench(), 1)
        void, good = self.results()["rows"]
        self.assertEqual((void["verdict"], void["ratio"], void["met"]), ("void", None, False))
        self.assertTrue(good["met"])
        self.assertIn("client-go ended with exit status 3", self.readme())
        self.assertNotIn(str(self.root), (self.reports / "results.json").read_text())

    def test_bad_output_voids_a_row(self) -> None:
        for cost, inputs, said in ((1, 8, "digests"), ("?", 7, "readable"), ("NaN", 7, "finite")):
            self.peer("client-go", cost, inputs)
            self.assertEqual(self.bench("--runs", "1"), 1)
            self.assertIn(said, self.output)

    def test_the_wrong_allocator_voids_a_row(self) -> None:
        self.google_benchmark("reconq-bench", "glibc", 10)
        self.assertEqual(self.bench("--runs", "1"), 1)
        self.assertIn("ran on glibc, not jemalloc", self.output)


class ResumeTest(CheckoutTest):
    def setUp(self) -> None:
        super().setUp()
        interrupt = 'if mkdir "$0.ran"; then kill -INT $PPID; exec sleep 60; fi'
        self.peer("client-go", 100, first=f'case "$1" in pipeline*) {interrupt};; esac')
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, handler)
        self.assertEqual(self.bench(), 130)

    def test_it_runs_only_what_is_left(self) -> None:
        self.assertFalse(self.reports.exists())
        self.assertEqual(self.bench("--resume"), 0)
        self.assertEqual(self.ran("cycle"), [])
        self.assertEqual([row["met"] for row in self.results()["rows"]], [True, True])
        self.assertEqual(self.bench("--resume"), 1)
        self.assertIn("no unfinished run", self.output)

    def assert_refused(self, difference: str) -> None:
        self.assertEqual(self.bench("--resume"), 1)
        self.assertIn(f"different {difference}", self.output)
        self.assertEqual(self.ran(""), [])

    def test_another_commit_is_refused(self) -> None:
        self.commit()
        self.assert_refused("commit")

    def test_another_machine_is_refused(self) -> None:
        with mock.patch("platform.machine", return_value="other"):
            self.assert_refused("machine")

    def test_another_build_is_refused(self) -> None:
        self.google_benchmark("reconq-bench", "jemalloc", 1)
        self.assert_refused("build")


class ArgumentsTest(CheckoutTest):
    def test_part_of_the_suite_leaves_the_report_alone(self) -> None:
        self.peer("kube-runtime", 1, first="exit 1")
        self.assertEqual(self.bench("--only", "reconq,client-go", "--filter", "pipeline-1+1"), 0)
        self.assertIn("pipeline-1+1/uint64, against client-go: met", self.output)
        self.assertEqual(self.ran("cycle"), [])
        self.assertFalse(self.reports.exists())

    def test_bad_arguments_are_named(self) -> None:
        for arguments, said in (
            (("--runs", "0"), "at least 1"),
            (("--filter", "("), "--filter: missing )"),
            (("--filter", "nothing"), "no row matches"),
            (("--only", "nobody"), "'nobody' is not one of"),
            (("--resume", "--quick"), "does not go with"),
        ):
            self.assertEqual(self.bench(*arguments), 2)
            self.assertIn(said, self.output)

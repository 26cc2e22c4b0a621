"""From raw runs to ratios and verdicts."""

import unittest

from bench_driver.contenders import BUILDS, NAMES, PEERS
from bench_driver.judge import judge
from bench_driver.results import Figures, Measurement, Role, Row, Series
from bench_driver.workloads import HEADLINES, cases, workloads


def measured(runs: dict[str, list[Figures]]) -> Measurement:
    def role(name: str) -> Role:
        return "reconq" if name in BUILDS else "peer" if name in PEERS else "baseline"

    series = {name: Series(role=role(name), stopped=None, runs=one) for name, one in runs.items()}
    return Measurement(void=None, contenders=series)


def timed(jemalloc: float, glibc: float, **others: float) -> Measurement:
    costs = {"reconq_jemalloc": jemalloc, "reconq_glibc": glibc, **others}
    return measured({name.replace("_", "-"): [{"ns_per_key": c}] for name, c in costs.items()})


def rows_of(raw: dict[str, Measurement]) -> list[Row]:
    return judge(cases(2), {f"{workload}/uint64": one for workload, one in raw.items()})


def both_builds(figures: Figures) -> dict[str, list[Figures]]:
    return {build: [figures] for build in BUILDS}


class JudgingTest(unittest.TestCase):
    def test_a_ratio_is_to_the_median_of_the_best_peer(self) -> None:
        measurement = timed(10, 10, client_go=100, mutex=20, floor=5)
        runs = [{"ns_per_key": cost} for cost in (1.0, 50.0, 900.0)]
        measurement["contenders"]["kube-runtime"] = Series(role="peer", stopped=None, runs=runs)
        (row,) = rows_of({"cycle-1M": measurement})
        self.assertEqual((row["against"], row["ratio"], row["met"]), ("kube-runtime", 5, True))
        self.assertEqual(row["builds"]["reconq-glibc"]["times_floor"], 2)
        self.assertEqual(row["lost_to"], [])

    def test_a_target_must_hold_under_both_allocators(self) -> None:
        for costs, ratio, met in (((20, 20), 5, True), ((10, 50), 2, False), ((50, 10), 2, False)):
            (row,) = rows_of({"cycle-1M": timed(*costs, client_go=100)})
            self.assertEqual((row["ratio"], row["target"], row["met"]), (ratio, 5, met))

    def test_a_target_is_not_met_without_a_peer_or_with_one_build(self) -> None:
        one_build = timed(1, 1, client_go=100)
        del one_build["contenders"]["reconq-glibc"]
        for measurement in (timed(1, 1), one_build):
            (row,) = rows_of({"cycle-1M": measurement})
            self.assertEqual((row["verdict"], row["met"]), ("not judged", False))

    def test_a_row_that_is_lost_to_a_baseline_misses_its_target(self) -> None:
        for rival in ("mutex", "sharded"):
            (row,) = rows_of({"zipf": timed(10, 40, client_go=400, floor=1, **{rival: 30})})
            self.assertEqual((row["ratio"], row["verdict"]), (10, "missed"))
            self.assertEqual((row["lost_to"], row["beats_baselines"]), ([rival], False))

    def test_every_row_that_a_peer_runs_has_a_target(self) -> None:
        (row,) = rows_of({"cycle-10k": timed(10, 10, client_go=19)})
        self.assertEqual((row["target"], row["met"]), (2, False))

    def test_a_target_may_differ_by_key_type_and_a_struct_is_held_to_strings(self) -> None:
        costs = {"uint64": 10, "string": 20, "struct": 25}
        raw = {f"cycle-1M/{k}": timed(c, c, client_go=100, sharded=24) for k, c in costs.items()}
        rows = judge(cases(2), raw)
        self.assertEqual([row["target"] for row in rows], [5, 8, 2, 1])
        last = rows[-1]
        self.assertEqual(last["name"], "cycle-1M/struct (own string keys)")
        self.assertEqual((last["ratio"], last["met"], last["lost_to"]), (0.8, False, []))

    def test_rows_that_are_held_to_another_of_reconqs(self) -> None:
        for base, workload, figure, most in (
            ("cycle-10M", "cycle-30M", "ns_per_key", 15),
            ("plain", "async", "ns_per_key", 15),
            ("plain", "batch", "ns_per_key", 10),
            ("retry-storm", "retry-storm-64", "cpu_s", 20),
            ("informer-threads-1", "informer-threads-16", "cpu_ns_per_key", 30),
        ):
            for cost, met in ((most - 0.1, True), (most + 0.1, False)):
                costs = {base: 10, workload: cost}
                raw = {f"{w}/string": measured(both_builds({figure: c})) for w, c in costs.items()}
                self.assertIs(judge(cases(2), raw)[-1]["met"], met, workload)

    def test_a_workload_comes_after_those_that_it_names(self) -> None:
        seen: set[str | None] = {None, *NAMES}
        for workload in workloads(2):
            named = {workload.after, workload.others_run}
            named.update(name for f in workload.figures for name in (f.other, f.share_of))
            self.assertLessEqual(named, seen, workload.name)
            seen.add(workload.name)

    def test_no_headline_has_its_runs_cut(self) -> None:
        most = {one.name: one.most_runs for one in workloads(2) if one.name in HEADLINES}
        self.assertEqual(most, dict.fromkeys(HEADLINES))

    def test_the_other_wakes_have_their_own_references(self) -> None:
        def handoff(cost: float) -> Figures:
            return dict.fromkeys(("handoff_p50_us", "handoff_p99_us", "handoff_p999_us"), cost)

        for workload, other, ours, met in (
            ("wake-spin", "flag", 20, True),
            ("wake-spin", "flag", 21, False),
            ("wake-loop", "client-go", 10, True),
            ("wake-loop", "client-go", 11, False),
        ):
            runs = {BUILDS[0]: [handoff(ours)], other: [handoff(10)]}
            row = rows_of({workload: measured(runs)})[0]
            self.assertEqual((row["against"], row["met"]), (other, met))

    def test_growth_is_held_to_the_same_builds_ratio_at_1m(self) -> None:
        small = timed(10, 25, client_go=100)
        _, row = rows_of({"arm": small, "arm-10M": timed(20, 25, client_go=100)})
        self.assertEqual((row["ratio"], row["target"], row["met"]), (5, 7.5, False))
        self.assertTrue(row["builds"]["reconq-glibc"]["holds"])

    def test_growth_is_held_to_the_rule_too(self) -> None:
        _, row = rows_of({name: timed(10, 10, client_go=19) for name in ("arm", "arm-10M")})
        self.assertEqual((row["target"], row["met"]), (2, False))

    def test_pipelines_follow_the_cores(self) -> None:
        targets = {
            w.name: w.figures[0].target_for("string") for w in workloads(8) if "pipeline" in w.name
        }
        self.assertEqual(list(targets.values()), [4, 0.5, 4, 0.5, 4, 0.5, 8, 0.5])
        self.assertEqual(list(targets)[-2:], ["pipeline-8+8", "pipeline-8+8-scheduled"])

    def test_scheduling_must_keep_half_of_the_same_builds_plain_throughput(self) -> None:
        plain = timed(10, 40, client_go=1000)
        for costs, ratio, met in (
            ((20, 80), 0.5, True),
            ((25, 40), 0.4, False),
            ((10, 100), 0.4, False),
        ):
            _, row = rows_of({"pipeline-2+2": plain, "pipeline-2+2-scheduled": timed(*costs)})
            self.assertEqual((row["ratio"], row["target"], row["met"]), (ratio, 0.5, met))
            self.assertEqual((row["against"], row["lost_to"]), ("own pipeline-2+2", []))

    def test_scheduling_is_not_judged_without_its_own_plain_row(self) -> None:
        for name, plain in (
            ("pipeline-1+1/uint64", timed(10, 10)),
            ("pipeline-2+2/string", timed(10, 10)),
            ("pipeline-2+2/uint64", Measurement(void="it crashed", contenders={})),
        ):
            row = judge(cases(2), {name: plain, "pipeline-2+2-scheduled/uint64": timed(1, 1)})[-1]
            self.assertEqual((row["ratio"], row["verdict"]), (None, "not judged"))

    def test_wake_gives_a_row_for_each_target(self) -> None:
        futex = dict.fromkeys(("p50_us", "p99_us", "handoff_p50_us", "handoff_p99_us"), 10.0)
        futex["cpu_percent"] = 1
        ours = futex | {"p50_us": 12.4, "p99_us": 12.6, "cpu_percent": 5}
        rows = rows_of({"wake": measured(both_builds(ours) | {"futex": [futex]})})
        self.assertEqual([row["met"] for row in rows], [True, False, True, True, False])

    def test_targets_that_need_no_peer(self) -> None:
        for workload, figures, met in (
            ("longest-add", {"longest_us": 99, "empty_longest_us": 1}, True),
            ("longest-add", {"longest_us": 101, "empty_longest_us": 1}, False),
            ("longest-add", {"longest_us": 190, "empty_longest_us": 100}, True),
            ("longest-add", {"longest_us": 210, "empty_longest_us": 100}, False),
            ("memory-survivors", {"bytes_per_key": 7.0}, True),
            ("memory-survivors", {"bytes_per_key": 9.0}, False),
            ("idle", {"cpu_percent": 0.0}, True),
            ("idle", {"cpu_percent": 0.2}, False),
            ("memory-kept", {"bytes_per_key": -0.1, "peak_bytes_per_key": 80}, True),
            ("memory-kept", {"bytes_per_key": 21.0, "peak_bytes_per_key": 80}, False),
            ("churn", {"ns_per_key": 1.0, "early_bytes": 2**22, "late_bytes": 6 * 2**20}, True),
            ("churn", {"ns_per_key": 1.0, "early_bytes": 2**22, "late_bytes": 7 * 2**20}, False),
        ):
            with self.subTest(workload=workload, figures=figures):
                self.assertIs(rows_of({workload: measured(both_builds(figures))})[-1]["met"], met)

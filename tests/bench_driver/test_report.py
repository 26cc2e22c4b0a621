"""results.json, and the page and charts that are made from it."""

import importlib.util
import shutil
import unittest

from checkout import CASES, CheckoutTest


class ReportTest(CheckoutTest):
    def section(self, heading: str) -> str:
        return self.readme().split(f"## {heading}\n")[1].split("\n## ")[0]

    def files(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.reports.iterdir()}

    def test_misses_and_losses_have_their_sections(self) -> None:
        self.google_benchmark("reconq-bench-glibc", "glibc", 80)
        self.assertEqual(self.bench(), 0)
        missed, lost = self.section("Missed targets"), self.section("Rows that reconq loses")
        self.assertIn("reconq-glibc has a ratio of 1.25 and needs 5", missed)
        self.assertIn("loses to the sharded baseline", missed)
        self.assertIn("| `pipeline-1+1/uint64` | sharded | 50.0 ns", lost)
        self.assertNotIn("cycle-1M", lost)

    def test_the_page_opens_with_the_headlines_and_then_the_rows_that_are_lost(self) -> None:
        self.choose("cycle-1M/uint64", "cycle-1M/string", "cycle-10k/uint64", "end-to-end/string")
        self.google_benchmark("reconq-bench-glibc", "glibc", 16)
        self.peer("controller-runtime", 800)
        self.assertEqual(self.bench(), 0)
        opening, second = self.readme().split("\n## ")[:2]
        self.assertEqual(
            [line for line in opening.splitlines() if line.startswith("| ")][1:],
            [
                "| Add, get and finish | 16.0 / 16.0 ns | 6.2 / 6.2 | 50† / 50† |  | 5 / **8** |",
                "| From an informer's event to its run (string keys) | "
                "16.0 ns | 6.2 | 50† |  | 3 |",
            ],
        )
        self.assertTrue(second.startswith("Rows that reconq loses\n\nNone."))

    def test_an_amendment_replaces_its_rows_alone_and_says_so(self) -> None:
        self.assertEqual(self.bench(), 0)
        before = {row["name"]: row for row in self.results()["rows"]}
        self.google_benchmark("reconq-bench-glibc", "glibc", 80)
        self.assertEqual(self.bench("--filter", "cycle-1M/uint64", "--amend"), 0)
        changed = [row["name"] for row in self.results()["rows"] if row != before[row["name"]]]
        self.assertEqual(changed, ["cycle-1M/uint64"])
        self.assertIn("with their peers: `cycle-1M/uint64` at `", self.section("Method"))

    def test_a_component_stands_once_in_a_section_of_its_own(self) -> None:
        self.choose("dispatcher/string")
        (self.programs / "client-go-bench").unlink()
        self.assertEqual(self.bench(), 0)
        self.assertIn("`dispatcher/string` | `ns_per_key` | 10.0 ns", self.section("Components"))
        self.assertEqual(self.readme().count("dispatcher/string"), 1)

    def test_each_peer_has_its_ratio_to_the_worse_build(self) -> None:
        self.google_benchmark("reconq-bench-glibc", "glibc", 80)
        self.bench()
        self.assertRegex(self.section("Every row"), r"`cycle-1M/uint64` \| 100 ns \(.*\): 1.25 \|")

    def test_the_cost_of_scheduling_has_its_section(self) -> None:
        scheduled = "pipeline-1+1-scheduled/uint64"
        rows = (*CASES, scheduled)
        self.choose(*rows)
        self.rows = CASES
        self.peer("client-go", 100)
        slower = 'cost=10.0; case "$1" in *scheduled*) cost={};; esac'
        self.google_benchmark("reconq-bench", "jemalloc", "$cost", rows, slower.format(16.0))
        self.google_benchmark("reconq-bench-glibc", "glibc", "$cost", rows, slower.format(25.0))
        self.assertEqual(self.bench(), 0)
        self.assertEqual(set(self.ran("scheduled")), {"reconq-bench", "reconq-bench-glibc"})
        self.assertIn(f"{scheduled}, against own pipeline-1+1: missed", self.output)
        self.assertIn(
            f"| `{scheduled}` | reconq-jemalloc | 10.0 ns | 16.0 ns (16.0 to 16.0) | 0.625 | 0.5 |",
            self.section("The cost of scheduling"),
        )
        self.assertIn("glibc has a ratio of 0.400 and needs 0.5", self.section("Missed targets"))
        self.assertIn("own pipeline-1+1: 10.0 ns | 0.625, 0.400 |", self.section("Every row"))

    def test_changes_outside_the_report_make_the_tree_dirty(self) -> None:
        self.bench()
        self.bench()
        self.assertFalse(self.results()["dirty"])
        (self.root / "new.cpp").touch()
        self.bench()
        self.assertIn("with uncommitted changes", self.readme())

    def test_the_results_alone_give_the_same_report(self) -> None:
        self.bench()
        before = self.files()
        shutil.rmtree(self.programs)
        self.programs.mkdir()
        for name in before.keys() - {"results.json"}:
            (self.reports / name).unlink()
        self.assertEqual(self.bench("--report"), 0)
        self.assertEqual(self.files(), before)

    def test_missing_or_damaged_results_are_an_error(self) -> None:
        self.assertEqual(self.bench("--report"), 1)
        self.reports.mkdir()
        for text in ("{", "[]", '{"format": 1}'):
            (self.reports / "results.json").write_text(text)
            self.assertEqual(self.bench("--report"), 1)
            self.assertIn("results.json", self.output)

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_only_charts_with_data_are_kept(self) -> None:
        self.reports.mkdir()
        (self.reports / "burst.svg").touch()
        self.bench()
        charts = sorted(path.name for path in self.reports.glob("*.svg"))
        self.assertEqual(charts, ["headline.svg", "key-count.svg", "ratios.svg"])
        self.assertIn("(ratios.svg)", self.readme())
        self.assertNotIn("burst.svg", self.readme())

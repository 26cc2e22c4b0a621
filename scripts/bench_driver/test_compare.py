"""That scripts/compare takes turns, judges and fails as it should, on stand-in programs."""

import contextlib
import io
import unittest
from typing import cast
from unittest import mock

from .compare import matching, run
from .contenders import Contender, RunError


class CompareTest(unittest.TestCase):
    def side(self, name: str, *costs: float | RunError, inputs: int = 1) -> Contender:
        results = iter(costs)

        def run_once(*_: object) -> dict[str, float]:
            self.turns.append(name)
            cost = next(results)
            if isinstance(cost, RunError):
                raise cost
            return {"ns_per_key": cost, "inputs": inputs}

        side = mock.Mock(run=run_once)
        side.name = name
        return cast(Contender, side)

    def compare(self, rows: str, runs: int, *sides: Contender) -> tuple[bool, str]:
        self.turns: list[str] = []
        with (
            contextlib.redirect_stdout(io.StringIO()) as output,
            contextlib.redirect_stderr(io.StringIO()),
        ):
            return run(matching(rows), sides, runs), output.getvalue()

    def test_the_sides_take_turns_after_a_run_that_is_not_counted(self) -> None:
        old, new = self.side("old", 999, 90, 60, 50), self.side("new", 20, 10, 99)
        passed, text = self.compare("bounded/uint64", 3, old, new)
        self.assertTrue(passed)
        self.assertEqual(self.turns, ["old", "old", "new", "new", "old", "old", "new"])
        self.assertRegex(text, r"60.0 ns \(50.0-90.0\) +20.0 ns \(10.0-99.0\) +3.00\n")

    def test_the_mean_takes_only_its_rows_and_the_slower_ones_are_named(self) -> None:
        old, new = self.side("old", 80, 80, 10, 10, 1, 1), self.side("new", 10, 20, 100)
        _, text = self.compare("bounded|arm/string", 1, old, new)
        self.assertIn("ratios: 2.00, over 2 of 16 rows", text)
        self.assertIn("Slower, in the mean: bounded/string\n", text)
        self.assertIn("outside the mean: arm/string\n", text)

    def test_a_failed_run_fails_the_comparison_and_the_other_rows_go_on(self) -> None:
        old, new = self.side("old", 10, 10, 10, 10), self.side("new", RunError("lost a key"), 5)
        passed, text = self.compare("bounded", 1, old, new)
        self.assertFalse(passed)
        self.assertIn("FAILED: bounded/uint64\n", text)
        self.assertIn("over 1 of 16 rows", text)

    def test_inputs_that_differ_fail(self) -> None:
        old, new = self.side("old", 10, 10), self.side("new", 10, inputs=2)
        self.assertFalse(self.compare("bounded/uint64", 1, old, new)[0])

    def test_a_name_with_a_plus_sign_matches_its_row(self) -> None:
        names = [case.name for case in matching("pipeline-1+1/string")]
        self.assertEqual(names, ["pipeline-1+1/string"])

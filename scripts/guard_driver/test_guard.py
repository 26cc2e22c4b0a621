"""That the guard fails when it should."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from . import __main__ as driver
from .budgets import Budgets, Cost, GuardError, load, save


class GuardTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "budgets.json"
        save(self.path, Budgets("recorded", {"cycle": Cost(100, 0)}))

    def check(
        self, cost: Cost, toolchain: str = "recorded", case: str = "cycle"
    ) -> tuple[bool, str]:
        def measure(_: Path, *, count_instructions: bool) -> dict[str, Cost]:
            return {case: cost if count_instructions else Cost(None, cost.allocations)}

        with (
            mock.patch.multiple(driver, measure=measure, toolchain_of=lambda _: toolchain),
            contextlib.redirect_stdout(io.StringIO()) as output,
        ):
            return driver.check(Path("program"), self.path), output.getvalue()

    def test_instructions_fail_only_past_the_tolerance(self) -> None:
        self.assertTrue(self.check(Cost(101.9, 0))[0])
        passed, text = self.check(Cost(102.1, 0))
        self.assertFalse(passed)
        self.assertIn("OVER: instructions", text)

    def test_one_allocation_in_a_thousand_fails_on_any_toolchain(self) -> None:
        for toolchain in ("recorded", "other"):
            passed, text = self.check(Cost(100, 0.001), toolchain)
            self.assertFalse(passed)
            self.assertIn("OVER: allocations", text)

    def test_another_toolchain_says_that_instructions_were_not_compared(self) -> None:
        passed, text = self.check(Cost(500, 0), "other")
        self.assertTrue(passed)
        self.assertIn("NOT compared", text)

    def test_a_loose_budget_passes_and_is_named(self) -> None:
        passed, text = self.check(Cost(80, 0))
        self.assertTrue(passed)
        self.assertIn("loose: instructions", text)

    def test_a_case_with_no_budget_is_an_error(self) -> None:
        with self.assertRaisesRegex(GuardError, "cycle, renamed"):
            self.check(Cost(100, 0), case="renamed")

    def test_a_damaged_file_is_an_error(self) -> None:
        for text in ("", "[]", '{"toolchain": "x", "cases": {"cycle": {"allocations": 0}}}'):
            self.path.write_text(text)
            with self.assertRaises(GuardError):
                load(self.path)

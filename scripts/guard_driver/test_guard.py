"""That the guard fails when it should."""

import contextlib
import io
import json
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from . import __main__ as driver
from . import measure as measuring
from .budgets import Budgets, Cost, GuardError, load, save


class GuardTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "budgets.json"
        save(self.path, Budgets("recorded", {"cycle": Cost(100, 4, 0)}))

    def check(
        self, cost: Cost, toolchain: str = "recorded", case: str = "cycle"
    ) -> tuple[bool, str]:
        def measure(_: Path, *, count_instructions: bool) -> dict[str, Cost]:
            return {case: cost if count_instructions else Cost(None, None, cost.allocations)}

        with (
            mock.patch.multiple(driver, measure=measure, toolchain_of=lambda _: toolchain),
            contextlib.redirect_stdout(io.StringIO()) as output,
        ):
            return driver.check(Path("program"), self.path), output.getvalue()

    def test_instructions_fail_only_past_the_tolerance(self) -> None:
        self.assertTrue(self.check(Cost(101.9, 4, 0))[0])
        passed, text = self.check(Cost(102.1, 4, 0))
        self.assertFalse(passed)
        self.assertIn("OVER: instructions", text)

    def test_one_more_locked_instruction_in_ten_operations_fails(self) -> None:
        self.assertTrue(self.check(Cost(100, 4.08, 0))[0])
        passed, text = self.check(Cost(100, 4.1, 0))
        self.assertFalse(passed)
        self.assertIn("OVER: locked", text)

    def test_a_budget_of_no_locked_instructions_is_enforced(self) -> None:
        save(self.path, Budgets("recorded", {"cycle": Cost(100, 0, 0)}))
        self.assertTrue(self.check(Cost(100, 0, 0))[0])
        self.assertFalse(self.check(Cost(100, 0.02, 0))[0])

    def test_one_fewer_locked_instruction_is_named(self) -> None:
        passed, text = self.check(Cost(100, 3, 0))
        self.assertTrue(passed)
        self.assertIn("loose: locked", text)

    def test_one_allocation_in_a_thousand_fails_on_any_toolchain(self) -> None:
        for toolchain in ("recorded", "other"):
            passed, text = self.check(Cost(100, 4, 0.001), toolchain)
            self.assertFalse(passed)
            self.assertIn("OVER: allocations", text)

    def test_another_toolchain_says_that_instructions_were_not_compared(self) -> None:
        passed, text = self.check(Cost(500, 9, 0), "other")
        self.assertTrue(passed)
        self.assertIn("NOT compared", text)

    def test_a_loose_budget_passes_and_is_named(self) -> None:
        passed, text = self.check(Cost(80, 4, 0))
        self.assertTrue(passed)
        self.assertIn("loose: instructions", text)

    def test_a_case_with_no_budget_is_an_error(self) -> None:
        with self.assertRaisesRegex(GuardError, "cycle, renamed"):
            self.check(Cost(100, 4, 0), case="renamed")

    def test_a_damaged_file_is_an_error(self) -> None:
        no_locked = '{"toolchain": "x", "cases": {"cycle": {"instructions": 1, "allocations": 0}}}'
        for text in ("", "[]", no_locked):
            self.path.write_text(text)
            with self.assertRaises(GuardError):
                load(self.path)


class MeasureTest(unittest.TestCase):
    def measure(self, **totals: str) -> dict[str, Cost]:
        """Stands in for a callgrind that writes these totals, for cases of 10 operations."""

        def run(*command: str | Path) -> str:
            (out,) = (str(w).partition("=")[2] for w in command if "out-file=" in str(w))
            events = "Ir Ge" if "--collect-bus=yes" in command else "Ir"
            for case, counts in totals.items():
                Path(f"{out}.{case}").write_text(
                    f"desc: Trigger: Client Request: {case}\nevents: {events}\ntotals: {counts}\n"
                )
            return "\n".join(
                json.dumps({"case": case, "operations": 10, "allocations": 0}) for case in totals
            )

        with mock.patch.object(measuring, "run", run):
            return measuring.measure(Path("program"), count_instructions=True)

    def test_bus_events_are_locked_instructions_and_a_missing_total_is_zero(self) -> None:
        self.assertEqual(
            self.measure(cycle="1000 45", duplicate="200"),
            {"cycle": Cost(100, 4.5, 0), "duplicate": Cost(20, 0, 0)},
        )

    def test_no_locked_instruction_in_any_case_is_an_error(self) -> None:
        with self.assertRaisesRegex(GuardError, "no locked instructions"):
            self.measure(cycle="1000", duplicate="200")

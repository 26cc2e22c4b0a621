"""Judges costs against their budgets."""

from dataclasses import dataclass
from enum import Enum

from .budgets import Cost, GuardError


class Verdict(Enum):
    OK = "ok"
    OVER = "OVER"
    LOOSE = "loose"


@dataclass(frozen=True)
class Tolerance:
    """A count is over above budget * (1 + over) + slack, and loose as far below (1 - loose)."""

    over: float
    loose: float
    slack: float = 0

    def judge(self, count: float, budget: float) -> Verdict:
        if count > budget * (1 + self.over) + self.slack:
            return Verdict.OVER
        if count < budget * (1 - self.loose) - self.slack:
            return Verdict.LOOSE
        return Verdict.OK


INSTRUCTIONS = Tolerance(over=0.02, loose=0.10)
# The slack is for rare paths, such as growth, in a case that otherwise has none.
LOCKED = Tolerance(over=0.02, loose=0.10, slack=0.01)
# Allocations are few, so the hash seed moves them by more.
ALLOCATIONS = Tolerance(over=0.10, loose=0.50, slack=0.0001)


@dataclass(frozen=True)
class Row:
    case: str
    cost: Cost
    budget: Cost

    def verdicts(self) -> dict[str, Verdict]:
        verdicts = {}
        if self.cost.instructions is not None and self.budget.instructions is not None:
            verdicts["instructions"] = INSTRUCTIONS.judge(
                self.cost.instructions, self.budget.instructions
            )
        if self.cost.locked is not None and self.budget.locked is not None:
            verdicts["locked"] = LOCKED.judge(self.cost.locked, self.budget.locked)
        verdicts["allocations"] = ALLOCATIONS.judge(self.cost.allocations, self.budget.allocations)
        return verdicts

    def has(self, verdict: Verdict) -> bool:
        return verdict in self.verdicts().values()


def pair(costs: dict[str, Cost], budgets: dict[str, Cost]) -> list[Row]:
    if unmatched := sorted(costs.keys() ^ budgets.keys()):
        raise GuardError(
            f"the program and the budgets differ in their cases: {', '.join(unmatched)}; "
            "--record rewrites the budgets"
        )
    return [Row(case, cost, budgets[case]) for case, cost in costs.items()]

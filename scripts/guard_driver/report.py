"""Words the guard's verdict."""

from .compare import ALLOCATIONS, INSTRUCTIONS, LOCKED, Row, Verdict

LINE = "{:<22} {:>12} {:>8} {:>7}  {:>7} {:>7}  {:>11} {:>8}  {}"


def line(row: Row) -> str:
    count, budget = row.cost.instructions, row.budget.instructions
    instructions = ("-", "-", "-")
    if count is not None and budget:
        instructions = (f"{count:.1f}", f"{budget:.1f}", f"{count / budget - 1:+.1%}")
    locked = ("-", "-")
    if row.cost.locked is not None:
        locked = (f"{row.cost.locked:.3f}", f"{row.budget.locked:.3f}")
    allocations = (f"{row.cost.allocations:.5f}", f"{row.budget.allocations:.5f}")
    remarks = [f"{v.value}: {what}" for what, v in row.verdicts().items() if v is not Verdict.OK]
    return LINE.format(row.case, *instructions, *locked, *allocations, ", ".join(remarks) or "ok")


def report(rows: list[Row]) -> str:
    headings = ("instructions", "budget", "change", "locked", "budget", "allocations", "budget")
    lines = [
        LINE.format("An operation", *headings, "").rstrip(),
        *map(line, rows),
        "",
        f"Tolerance: {INSTRUCTIONS.over:.0%} on instructions; "
        f"{LOCKED.over:.0%} plus {LOCKED.slack} on locked instructions; "
        f"{ALLOCATIONS.over:.0%} plus {ALLOCATIONS.slack} on allocations.",
    ]
    if loose := sum(row.has(Verdict.LOOSE) for row in rows):
        lines.append(
            f"Far under budget: {loose} of {len(rows)} cases, where a regression could hide. "
            "Tighten the budgets with scripts/guard --record."
        )
    if over := sum(row.has(Verdict.OVER) for row in rows):
        lines.append(
            f"FAILED: over budget in {over} of {len(rows)} cases. "
            "If the cost is intended, run scripts/guard --record and commit the budgets."
        )
    else:
        lines.append("No count that was compared is over budget.")
    return "\n".join(lines)

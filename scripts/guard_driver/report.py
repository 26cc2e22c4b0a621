"""Words the guard's verdict."""

from .compare import ALLOCATIONS, INSTRUCTIONS, Row, Verdict

LINE = "{:<22} {:>12} {:>8} {:>7}  {:>11} {:>8}  {}"


def line(row: Row) -> str:
    count, budget = row.cost.instructions, row.budget.instructions
    instructions = ("-", "-", "-")
    if count is not None and budget:
        instructions = (f"{count:.1f}", f"{budget:.1f}", f"{count / budget - 1:+.1%}")
    allocations = (f"{row.cost.allocations:.5f}", f"{row.budget.allocations:.5f}")
    remarks = [f"{v.value}: {what}" for what, v in row.verdicts().items() if v is not Verdict.OK]
    return LINE.format(row.case, *instructions, *allocations, ", ".join(remarks) or "ok")


def report(rows: list[Row]) -> str:
    headings = ("An operation", "instructions", "budget", "change", "allocations", "budget", "")
    lines = [
        LINE.format(*headings).rstrip(),
        *map(line, rows),
        "",
        f"Tolerance: {INSTRUCTIONS.over:.0%} on instructions; "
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

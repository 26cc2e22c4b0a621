"""Numbers and verdicts in words, shared by the table and the report."""

import math
from collections.abc import Iterator, Sequence

from .contenders import BUILDS, RIVALS
from .measure import RESOLUTION
from .results import Method, Row, Summary


def number(value: float | None, digits: int = 3) -> str:
    """At least so many significant digits, and no exponent."""
    if value is None:
        return "-"
    if value == 0:
        return "0"
    decimals = min(max(digits - 1 - math.floor(math.log10(abs(value))), 0), 6)
    return f"{value:,.{decimals}f}"


def target(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 3 if value < 1 else 2):g}"


def worst_cost(row: Row, contenders: Sequence[str]) -> float | None:
    medians = (one["median"] for name, one in row["contenders"].items() if name in contenders)
    return max((max(one, RESOLUTION) for one in medians if one is not None), default=None)


def times_lower(row: Row, contender: str) -> float | None:
    """The contender's median over that of reconq's worse build."""
    theirs, ours = worst_cost(row, (contender,)), worst_cost(row, BUILDS)
    return theirs / ours if theirs and ours else None


def spread(summary: Summary) -> str:
    if summary["runs"] < 2:
        return ""
    return f"{number(summary['lowest'])} to {number(summary['highest'])}"


def why_stopped(summary: Summary, method: Method) -> str:
    match summary["stopped"]:
        case "behind":
            return "one run"
        case "left out":
            return "left out: far behind at a smaller size"
        case "over the cap":
            after = f" on run {summary['runs'] + 1}" if summary["runs"] else ""
            return f"over the {method['cap_seconds']:g} s cap{after}"
        case None:
            return ""


def score(rows: Sequence[Row]) -> str:
    verdicts = [row["verdict"] for row in rows]
    counts = [f"{verdicts.count('met')} met", f"{verdicts.count('missed')} missed"]
    if "not judged" in verdicts:
        counts.append(f"{verdicts.count('not judged')} not judged")
    void = f" Void rows: {verdicts.count('void')}." if "void" in verdicts else ""
    return f"Targets: {', '.join(counts)}.{void}"


def misses(row: Row) -> Iterator[str]:
    for build, judgement in row["builds"].items():
        if judgement["holds"] is False:
            ratio, needed = number(judgement["ratio"]), target(judgement["target"])
            if ratio == number(judgement["target"]):
                ratio = f"just under {ratio}"
            yield f"{build} has a ratio of {ratio} and needs {needed}"
    yield from (f"it loses to the {name} baseline" for name in row["lost_to"] if name in RIVALS)

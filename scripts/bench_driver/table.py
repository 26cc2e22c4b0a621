"""Formats rows as a text table."""

from collections.abc import Iterator

from . import wording
from .results import Method, Results, Row
from .wording import number

_LINE = "  {:<18} {:>14} {:>24} {:>7} {:>7}  {}"


def header(runs: int) -> str:
    return (
        f"Each figure is a cost: the median of up to {runs} {'run' if runs == 1 else 'runs'}, each "
        "in a fresh process.\n"
        "A ratio says how many times lower reconq's is than what the row names.\n\n"
    ) + _LINE.format("", "median", "lowest to highest", "ratio", "target", "").rstrip()


def _notes(row: Row, name: str, method: Method) -> Iterator[str]:
    summary = row["contenders"][name]
    if judgement := row["builds"].get(name):
        if judgement["holds"] is False:
            yield "MISS"
        if judgement["times_floor"] is not None:
            yield f"{number(judgement['times_floor'])}x the floor"
    if name in row["lost_to"]:
        yield "NOT BEATEN"
    if summary["stopped"]:
        yield wording.why_stopped(summary, method)
    yield from (f"{detail} {number(value)}" for detail, value in summary["details"].items())


def lines(row: Row, method: Method) -> Iterator[str]:
    if row["void"]:
        yield f"{row['name']}: void"
        return
    yield f"{row['name']}, against {row['against']}: {row['verdict']}"
    for name, summary in row["contenders"].items():
        judgement = row["builds"].get(name)
        yield _LINE.format(
            name,
            f"{number(summary['median'])} {row['unit']:<2}",
            wording.spread(summary),
            number(judgement["ratio"]) if judgement else "",
            wording.target(judgement["target"]) if judgement else "",
            "; ".join(_notes(row, name, method)),
        ).rstrip()


def summary(results: Results) -> Iterator[str]:
    rows = results["rows"]
    yield wording.score(rows)
    yield from (f"Missed: {row['name']}: {why}" for row in rows for why in wording.misses(row))
    yield from (f"Lost: {r['name']}, to {', '.join(r['lost_to'])}" for r in rows if r["lost_to"])
    yield from (f"Void: {name}: {m['void']}" for name, m in results["raw"].items() if m["void"])
    yield from (f"Skipped: {name}, which was not built" for name in results["skipped"])

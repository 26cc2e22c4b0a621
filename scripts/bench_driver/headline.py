"""The report's first table, which the project's README repeats."""

from collections.abc import Iterator, Sequence

from . import wording
from .contenders import BUILDS, PEERS
from .results import Results, Row
from .wording import number, worst_cost
from .workloads import HEADLINES, KEY_TYPES

HEAD = ("", "reconq", *PEERS, "Target")


def rows_by_title(results: Results) -> dict[str, list[Row]]:
    rows = [row for row in results["rows"] if row["keys"] in KEY_TYPES and not row["void"]]
    each = {title: [r for r in rows if r["workload"] == name] for name, title in HEADLINES.items()}
    return {title: found for title, found in each.items() if found}


def _peer_cell(results: Results, rows: Sequence[Row], peer: str) -> str:
    cells = []
    for row in rows:
        ratio = wording.times_lower(row, peer)
        few = ratio and row["contenders"][peer]["runs"] < results["method"]["runs"]
        cells.append(number(ratio, digits=2) + ("†" if few else ""))
    return "" if set(cells) == {"-"} else " / ".join(cells)


def _target_cell(row: Row) -> str:
    target = wording.target(row["target"])
    return f"**{target}**" if row["verdict"] == "missed" else target


def body(results: Results) -> Iterator[Sequence[str]]:
    for title, rows in rows_by_title(results).items():
        ours = " / ".join(number(worst_cost(row, BUILDS)) for row in rows)
        yield (
            title if len(rows) > 1 else f"{title} ({rows[0]['keys']} keys)",
            f"{ours} {rows[0]['unit']}",
            *(_peer_cell(results, rows, peer) for peer in PEERS),
            " / ".join(map(_target_cell, rows)),
        )

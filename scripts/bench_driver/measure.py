"""Runs a row on each contender in turn, and judges reconq's figures."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .contenders import Contender, Figures, Peer, RunError
from .rows import Against, Row


@dataclass(frozen=True)
class Series:
    """One contender's runs of one row."""

    contender: Contender
    runs: list[Figures]

    def has(self, figure: str) -> bool:
        return figure in self.runs[0]

    def values(self, figure: str) -> list[float]:
        return [run[figure] for run in self.runs]

    def median(self, figure: str) -> float:
        return statistics.median(self.values(figure))


@dataclass(frozen=True)
class RowResult:
    row: Row
    series: list[Series]

    def ratio(self, ours: Series) -> float | None:
        """How many times lower reconq's median is. None for a peer, or with no peer to compare."""
        if isinstance(ours.contender, Peer):
            return None
        figure = self.row.workload.figure
        if self.row.workload.against is Against.OWN_PEAK:
            reference = ours.median(f"peak_{figure}")
        else:
            peers = [s.median(figure) for s in self.series if isinstance(s.contender, Peer)]
            if not peers:
                return None
            reference = min(peers)
        cost = ours.median(figure)
        return reference / cost if cost > 0 else math.inf

    def met(self, ours: Series) -> bool | None:
        ratio = self.ratio(ours)
        return None if ratio is None else ratio >= self.row.workload.target


def measure(row: Row, contenders: Sequence[Contender], runs: int) -> RowResult:
    series = [Series(contender, []) for contender in contenders]
    for turn in range(runs):
        # The order rotates, so that drift in the machine's speed favours nobody.
        first = turn % len(series)
        for one in series[first:] + series[:first]:
            one.runs.append(one.contender.run(row))

    digests = {one.contender.name: set(one.values("inputs")) for one in series}
    if len(set().union(*digests.values())) != 1:
        raise RunError(f"{row.name}: the contenders ran on different inputs: {digests}")
    return RowResult(row, series)

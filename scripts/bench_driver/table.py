"""Formats results as a text table."""

from collections.abc import Iterator, Sequence

from .measure import RowResult, Series

_LINE = "{:<22} {:<17} {:>11} {:>18} {:>7} {:>7}  {}"


def header(runs: int) -> str:
    return (
        f"Cost a key: the median of {runs} {'run' if runs == 1 else 'runs'}, each in a fresh "
        "process. A ratio says how many times lower\n"
        "reconq's cost is than the best peer's or, on memory-kept, than its own peak.\n\n"
    ) + _LINE.format("row", "", "median", "min to max", "ratio", "target", "").rstrip()


def _notes(result: RowResult, series: Series) -> Iterator[str]:
    workload = result.row.workload
    if result.met(series) is False:
        yield "MISS"
    for prefix, label in (("peak", "peak"), ("released", "after FreeOSMemory")):
        figure = f"{prefix}_{workload.figure}"
        if series.has(figure):
            yield f"{label} {series.median(figure):.1f} {workload.unit}"


def lines(result: RowResult) -> Iterator[str]:
    workload = result.row.workload
    for position, series in enumerate(result.series):
        values = series.values(workload.figure)
        ratio = result.ratio(series)
        yield _LINE.format(
            result.row.name if position == 0 else "",
            series.contender.name,
            f"{series.median(workload.figure):.1f} {workload.unit:<2}",
            f"{min(values):.1f} to {max(values):.1f}",
            "" if ratio is None else f"{ratio:.2f}",
            "" if ratio is None else f"{workload.target:g}",
            "; ".join(_notes(result, series)),
        ).rstrip()


def summary(results: Sequence[RowResult]) -> Iterator[str]:
    verdicts = [
        (f"{result.row.name} ({series.contender.name})", met)
        for result in results
        for series in result.series
        if (met := result.met(series)) is not None
    ]
    if verdicts:
        yield f"Targets met: {sum(met for _, met in verdicts)} of {len(verdicts)}."
    yield from (f"Missed: {name}" for name, met in verdicts if not met)
    unjudged = sum(all(result.met(s) is None for s in result.series) for result in results)
    if unjudged:
        yield f"Rows not judged, because no peer ran: {unjudged}."

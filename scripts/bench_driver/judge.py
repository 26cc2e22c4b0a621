"""Turns raw runs into rows: medians, ratios and verdicts."""

from collections.abc import Mapping, Sequence

from .contenders import BUILDS
from .measure import RESOLUTION, cost, median
from .results import Figures, Judgement, Measurement, Row, Series, Summary, Verdict
from .workloads import Against, Case, Figure


def _summary(series: Series, figure: str, details: Sequence[str]) -> Summary:
    runs = series["runs"]
    values = [run[figure] for run in runs]
    return Summary(
        role=series["role"],
        stopped=series["stopped"],
        runs=len(runs),
        median=median(runs, figure) if runs else None,
        lowest=min(values, default=None),
        highest=max(values, default=None),
        details={n: median(runs, n) for n in details if runs and all(n in run for run in runs)},
    )


def _row_of(workload: str | None, keys: str, rows: Sequence[Row]) -> Row | None:
    return next((row for row in rows if (row["workload"], row["keys"]) == (workload, keys)), None)


def _reference(
    figure: Figure,
    build: str,
    details: Figures,
    costs: Figures,
    best_peer: str | None,
    plain: Row | None,
) -> float | None:
    match figure.against:
        case Against.BEST_PEER:
            return costs[best_peer] if best_peer else None
        case Against.FUTEX:
            return costs.get("futex")
        case Against.OWN_PEAK:
            return details.get(f"peak_{figure.name}")
        case Against.OWN_EARLY:
            early = details.get("early_bytes")
            return None if early is None else 1.25 * early + 2**20
        case Against.OWN_PLAIN:
            summary = plain["contenders"].get(build) if plain else None
            return summary["median"] if summary else None
        case Against.LIMIT:
            return figure.limit


def _target(figure: Figure, keys: str, build: str | None, earlier: Sequence[Row]) -> float | None:
    if figure.share_of is None or figure.target is None:
        return figure.target
    row = _row_of(figure.share_of, keys, earlier)
    ratio = row["builds"][build]["ratio"] if row and build in row["builds"] else None
    return None if ratio is None else figure.target * ratio


def _judgement(
    figure: Figure, ours: float, reference: float | None, target: float | None, floor: float | None
) -> Judgement:
    ratio = None if reference is None else max(reference, RESOLUTION) / ours
    holds = None
    if ratio is not None and target is not None:
        holds = ratio > target if figure.against is Against.LIMIT else ratio >= target
    return Judgement(
        reference=reference,
        ratio=ratio,
        target=target,
        holds=holds,
        times_floor=None if floor is None else ours / floor,
    )


def _verdict(figure: Figure, builds: Mapping[str, Judgement], void: str | None) -> Verdict:
    holds = [builds[build]["holds"] if build in builds else None for build in BUILDS]
    if void:
        return "void"
    if figure.target is None:
        return "no target"
    if False in holds:
        return "missed"
    return "met" if all(holds) else "not judged"


def _row(case: Case, figure: Figure, measurement: Measurement, earlier: Sequence[Row]) -> Row:
    workload, series = case.workload, measurement["contenders"]
    summaries = {name: _summary(one, figure.name, workload.details) for name, one in series.items()}
    costs = {name: cost(one["runs"], figure.name) for name, one in series.items() if one["runs"]}
    peers = [name for name in costs if series[name]["role"] == "peer"]
    best_peer = min(peers, key=costs.__getitem__, default=None)
    plain = _row_of(figure.plain, case.keys, earlier)
    builds = {
        build: _judgement(
            figure,
            costs[build],
            _reference(figure, build, summaries[build]["details"], costs, best_peer, plain),
            _target(figure, case.keys, build, earlier),
            costs.get("floor"),
        )
        for build in BUILDS
        if build in costs
    }
    worse = min(
        builds.values(), key=lambda one: (one["ratio"] or 0) / (one["target"] or 1), default=None
    )
    target = worse["target"] if worse else _target(figure, case.keys, None, earlier)
    verdict = _verdict(figure, builds, measurement["void"])

    ours = max((costs[build] for build in builds), default=0)
    beats_sharded = None
    if workload.several_threads and builds and "sharded" in series:
        # With no finished run, it went over the cap.
        beats_sharded = "sharded" not in costs or ours < costs["sharded"]
    against = best_peer if figure.against is Against.BEST_PEER else None
    return Row(
        name=f"{case.name} {figure.name}" if len(workload.figures) > 1 else case.name,
        workload=workload.name,
        keys=case.keys,
        figure=figure.name,
        unit=figure.unit,
        ratio=worse["ratio"] if worse else None,
        target=target,
        met=None if target is None else verdict == "met",
        verdict=verdict,
        void=measurement["void"],
        against=against or figure.against.value,
        best_peer=best_peer,
        beats_sharded=beats_sharded,
        lost_to=[name for name in costs if name not in (*BUILDS, "floor") and costs[name] < ours],
        builds=builds,
        contenders=summaries,
    )


def judge(cases: Sequence[Case], raw: Mapping[str, Measurement]) -> list[Row]:
    """The rows of those cases that have been measured."""
    rows: list[Row] = []
    for case in cases:
        if case.name in raw:
            rows += [_row(case, figure, raw[case.name], rows) for figure in case.workload.figures]
    return rows

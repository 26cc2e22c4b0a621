"""Turns raw runs into rows: medians, ratios and verdicts."""

from collections.abc import Mapping, Sequence

from .contenders import BUILDS, FLOORS, PEERS, RIVALS, builds_of
from .measure import RESOLUTION, cost, median
from .results import Figures, Judgement, Measurement, Row, Series, Summary, Verdict
from .workloads import RULE, Against, Case, Figure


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
    case: Case, figure: Figure, build: str, details: Figures, costs: Figures, earlier: Sequence[Row]
) -> float | None:
    def own(workload: str | None, keys: str) -> float | None:
        row = _row_of(workload, keys, earlier)
        return row["contenders"][build]["median"] if row and build in row["contenders"] else None

    match figure.against:
        case Against.BEST_PEER:
            return min((costs[name] for name in PEERS if name in costs), default=None)
        case Against.CONTENDER:
            return costs.get(figure.other or "")
        case Against.OWN_WORKLOAD:
            return own(figure.other, case.keys)
        case Against.OWN_STRINGS:
            return own(case.workload.name, "string")
        case Against.OWN_PEAK:
            return details.get(f"peak_{figure.name}")
        case Against.OWN_EARLY:
            early = details.get("early_bytes")
            return None if early is None else 1.25 * early + 2**20
        case Against.EMPTY_LOOP:
            empty = details.get(f"empty_{figure.name}")
            return None if empty is None else max(2 * empty, 100)
        case Against.LIMIT:
            return figure.limit


def _target(figure: Figure, keys: str, build: str | None, earlier: Sequence[Row]) -> float | None:
    target = figure.target_for(keys)
    if figure.share_of is None or target is None:
        return target
    row = _row_of(figure.share_of, keys, earlier)
    ratio = row["builds"][build]["ratio"] if row and build in row["builds"] else None
    return None if ratio is None else max(target * ratio, RULE)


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


def _verdict(figure: Figure, holds: Sequence[bool | None], void: str | None) -> Verdict:
    if void:
        return "void"
    if figure.target is None:
        return "no target"
    if False in holds:
        return "missed"
    return "met" if all(holds) else "not judged"


def _row(case: Case, figure: Figure, measurement: Measurement, earlier: Sequence[Row]) -> Row:
    workload, series = case.workload, measurement["contenders"]
    label = figure.against.value.format(other=figure.other)
    names = [one.name for one in case.figures]
    title = f"{case.name} {figure.name}" if len(set(names)) > 1 else case.name
    if figure != case.figures[names.index(figure.name)]:
        # A second target for one figure. The first one's row has the others' costs.
        title = f"{title} ({label})"
        series = {name: one for name, one in series.items() if name in BUILDS}
    summaries = {name: _summary(one, figure.name, workload.details) for name, one in series.items()}
    costs = {name: cost(one["runs"], figure.name) for name, one in series.items() if one["runs"]}
    peers = [name for name in costs if series[name]["role"] == "peer"]
    best_peer = min(peers, key=costs.__getitem__, default=None)
    builds = {
        build: _judgement(
            figure,
            costs[build],
            _reference(case, figure, build, summaries[build]["details"], costs, earlier),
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

    ours = max((costs[build] for build in builds), default=0)
    lost_to = [name for name in costs if name not in (*BUILDS, *FLOORS) and costs[name] < ours]
    beats_baselines = None
    if builds and series.keys() & RIVALS:
        beats_baselines = set(RIVALS).isdisjoint(lost_to)
    holds = [builds[build]["holds"] if build in builds else None for build in builds_of(case)]
    verdict = _verdict(figure, [*holds, beats_baselines is not False], measurement["void"])
    against = best_peer if figure.against is Against.BEST_PEER else None
    return Row(
        name=title,
        workload=workload.name,
        keys=case.keys,
        figure=figure.name,
        unit=figure.unit,
        ratio=worse["ratio"] if worse else None,
        target=target,
        met=None if target is None else verdict == "met",
        verdict=verdict,
        void=measurement["void"],
        against=against or label,
        best_peer=best_peer,
        beats_baselines=beats_baselines,
        lost_to=sorted(lost_to, key=costs.__getitem__),
        builds=builds,
        contenders=summaries,
    )


def judge(cases: Sequence[Case], raw: Mapping[str, Measurement]) -> list[Row]:
    """The rows of those cases that have been measured."""
    rows: list[Row] = []
    for case in cases:
        if case.name in raw:
            rows += [_row(case, figure, raw[case.name], rows) for figure in case.figures]
    return rows

"""Runs one case on each contender in turn."""

import statistics
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from .contenders import Contender, OutOfTimeError, RunError
from .results import Figures, Measurement, Method, Series
from .workloads import HEADLINES, Against, Case

BEHIND_FACTOR = 2
STEADY_BEHIND_FACTOR = 1.25
CAP_SECONDS = 60
# Between the starts of runs that go side by side, so that each does its work as the others sleep.
STAGGER_SECONDS = 3
# For those that have no cap. Passing it is a failure.
HANG_SECONDS = 900
# The smallest cost in any unit. Memory and CPU can read zero or less, which would give no ratio.
RESOLUTION = 0.001


def median(runs: Sequence[Figures], figure: str) -> float:
    return statistics.median(run[figure] for run in runs)


def cost(runs: Sequence[Figures], figure: str) -> float:
    return max(median(runs, figure), RESOLUTION)


def _is_far_behind(name: str, case: Case, series: Mapping[str, Series], factor: float) -> bool:
    """Whether it is far behind on every figure that it could decide.

    A peer could be the best peer, and a baseline could beat reconq.
    """
    if name == "floor":
        return True  # It decides nothing.
    lead = "peer" if series[name]["role"] == "peer" else "reconq"
    leaders = [one["runs"] for one in series.values() if one["role"] == lead and one["runs"]]
    pick = min if lead == "peer" else max
    return bool(leaders) and all(
        cost(series[name]["runs"], figure.name)
        > factor * pick(cost(runs, figure.name) for runs in leaders)
        for figure in case.figures
        if figure.against is Against.BEST_PEER
    )


def _gets_every_run(contender: Contender, case: Case) -> bool:
    return (
        contender.role == "reconq"
        or (contender.name == "client-go" and case.workload.name in HEADLINES)
        or any(f.against is Against.CONTENDER and f.other == contender.name for f in case.figures)
    )


def _first_series(
    contender: Contender, case: Case, earlier: Mapping[str, Measurement], factor: float
) -> Series:
    """What earlier cases have already shown of this contender."""

    def series_of(workload: str | None) -> Mapping[str, Series]:
        measurement = earlier.get(f"{workload}/{case.keys}")
        return measurement["contenders"] if measurement else {}

    name, role = contender.name, contender.role
    same, smaller = series_of(case.workload.others_run), series_of(case.workload.after)
    if role != "reconq" and name in same:
        return Series(role=role, stopped=None, runs=list(same[name]["runs"]))
    optional = role == "peer" and name != "client-go" and name in smaller and smaller[name]["runs"]
    if optional and _is_far_behind(name, case, smaller, factor):
        return Series(role=role, stopped="left out", runs=[])
    return Series(role=role, stopped=None, runs=[])


def _run_once(contender: Contender, case: Case, series: Series, cap_seconds: float) -> None:
    capped = contender.role != "reconq" and contender.name != "client-go"
    try:
        series["runs"].append(contender.run(case, cap_seconds if capped else HANG_SECONDS))
    except OutOfTimeError:
        if not capped:
            raise
        series["stopped"] = "over the cap"


def _check_inputs(series: dict[str, Series]) -> None:
    digests = {(name, run["inputs"]) for name, one in series.items() for run in one["runs"]}
    if len({digest for _, digest in digests}) > 1:
        each = ", ".join(f"{name} {digest:.0f}" for name, digest in sorted(digests))
        raise RunError(f"the digests of the inputs differ: {each}")


def _run_each(
    contenders: Sequence[Contender], case: Case, series: dict[str, Series], cap_seconds: float
) -> None:
    if not case.workload.side_by_side:
        for one in contenders:
            _run_once(one, case, series[one.name], cap_seconds)
            _check_inputs(series)
        return
    with ThreadPoolExecutor(len(contenders)) as pool:
        runs: list[Future[None]] = []
        for one in contenders:
            time.sleep(STAGGER_SECONDS if runs else 0)
            runs.append(pool.submit(_run_once, one, case, series[one.name], cap_seconds))
        for run in runs:
            run.result()
    _check_inputs(series)


def measure(
    case: Case, contenders: Sequence[Contender], method: Method, earlier: Mapping[str, Measurement]
) -> Measurement:
    """Raises RunError if any run fails."""
    contenders = [contender for contender in contenders if contender.takes_part(case)]
    for contender in contenders:
        if contender.role == "reconq" and not contender.can_run(case):
            raise RunError(f"{contender.name} does not list it")
    able = [contender for contender in contenders if contender.can_run(case)]
    series = {one.name: _first_series(one, case, earlier, method["behind_factor"]) for one in able}
    runs = min(method["runs"], case.workload.most_runs or method["runs"])
    steady = case.workload.most_runs or all(figure.unit == "B" for figure in case.figures)
    factor = method["steady_behind_factor"] if steady else method["behind_factor"]

    def is_short(name: str) -> bool:
        return series[name]["stopped"] is None and len(series[name]["runs"]) < runs

    def is_due(one: Contender) -> bool:
        return is_short(one.name) and (
            len(series[one.name]["runs"]) != 1
            or _gets_every_run(one, case)
            or not _is_far_behind(one.name, case, series, factor)
        )

    # Who is behind is decided anew each turn, since the best peer's first run may have been luck.
    turn = 0
    while due := list(filter(is_due, able)):
        # The order rotates, so that drift in the machine's speed favours nobody.
        first = turn % len(due)
        _run_each(due[first:] + due[:first], case, series, method["cap_seconds"])
        turn += 1

    for name in filter(is_short, series):
        series[name]["stopped"] = "behind"
    return Measurement(void=None, contenders=series)

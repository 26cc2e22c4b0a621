"""Runs one case on each contender in turn."""

import statistics
from collections.abc import Sequence

from .contenders import Contender, OutOfTimeError, RunError
from .results import Figures, Measurement, Method, Series
from .workloads import Against, Case

BEHIND_FACTOR = 2
CAP_SECONDS = 60
# For those that have no cap. Passing it is a failure.
HANG_SECONDS = 900
# The smallest cost in any unit. Memory and CPU can read zero or less, which would give no ratio.
RESOLUTION = 0.001


def median(runs: Sequence[Figures], figure: str) -> float:
    return statistics.median(run[figure] for run in runs)


def cost(runs: Sequence[Figures], figure: str) -> float:
    return max(median(runs, figure), RESOLUTION)


def _is_far_behind(name: str, case: Case, series: dict[str, Series], factor: float) -> bool:
    """Whether its one run is far behind the best peer on every row of the case."""
    figures = case.workload.figures
    if series[name]["role"] == "reconq" or len(series[name]["runs"]) != 1:
        return False
    if name == "futex" and any(figure.against is Against.FUTEX for figure in figures):
        return False
    peers = [one["runs"] for one in series.values() if one["role"] == "peer" and one["runs"]]
    return bool(peers) and all(
        cost(series[name]["runs"], figure.name)
        > factor * min(cost(runs, figure.name) for runs in peers)
        for figure in figures
    )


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


def measure(case: Case, contenders: Sequence[Contender], method: Method) -> Measurement:
    """Raises RunError if any run fails."""
    for contender in contenders:
        if contender.role == "reconq" and not contender.can_run(case):
            raise RunError(f"{contender.name} does not list it")
    able = [contender for contender in contenders if contender.can_run(case)]
    series = {one.name: Series(role=one.role, stopped=None, runs=[]) for one in able}
    runs = min(method["runs"], case.workload.most_runs or method["runs"])

    def is_short(name: str) -> bool:
        return series[name]["stopped"] is None and len(series[name]["runs"]) < runs

    # Who is behind is decided anew each turn, since the best peer's first run may have been luck.
    turn = 0
    while due := [
        one
        for one in able
        if is_short(one.name)
        and not _is_far_behind(one.name, case, series, method["behind_factor"])
    ]:
        # The order rotates, so that drift in the machine's speed favours nobody.
        first = turn % len(due)
        for contender in due[first:] + due[:first]:
            _run_once(contender, case, series[contender.name], method["cap_seconds"])
            _check_inputs(series)
        turn += 1

    for name in filter(is_short, series):
        series[name]["stopped"] = "behind"
    return Measurement(void=None, contenders=series)

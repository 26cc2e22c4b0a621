"""The workloads, the figures that each is judged on, their targets, and how often each runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum

KEY_TYPES = ("uint64", "string")
WITH_STRUCT = (*KEY_TYPES, "struct")

# The target of every row that is judged against the best peer and has none of its own.
RULE = 2
# The runs of a row that takes long, unless it is a headline.
FEW_RUNS = 3

# The workloads of the report's first table, and what it calls them.
HEADLINES = {
    "cycle-1k": "Add, get and finish, 1,000 keys",
    "cycle-1M": "Add, get and finish",
    "cycle-1M-batch": "The same, with batch calls",
    "duplicate": "Add a duplicate",
    "pipeline-1+1": "One producer and one worker",
    "pipeline-4+4": "Four producers and four workers",
    "monitored": "A controller with priorities and metrics",
    "end-to-end": "From an informer's event to its run",
    "arm": "Set a delay",
    "lateness": "Timer lateness at p99",
    "memory-backoff": "Memory while backing off",
}


class Against(Enum):
    """What a ratio divides by reconq's figure. Each is a cost, so a higher ratio is better."""

    BEST_PEER = "best peer"
    CONTENDER = "{other}"
    OWN_WORKLOAD = "own {other}"
    OWN_STRINGS = "own string keys"
    OWN_PEAK = "own peak"
    OWN_EARLY = "1.25 x early + 1 MiB"
    EMPTY_LOOP = "2 x empty loop, or 100 us"
    LIMIT = "limit"


@dataclass(frozen=True)
class Figure:
    """With a key type, it makes one row of the report."""

    name: str
    unit: str
    # One for all key types, or one for each.
    target: float | Mapping[str, float] | None = None
    against: Against = Against.BEST_PEER
    # The contender for Against.CONTENDER, or the workload for Against.OWN_WORKLOAD.
    other: str | None = None
    # For Against.LIMIT: the figure must be under this.
    limit: float = 0
    # If set, the target is a share of reconq's ratio on that workload, and no less than RULE.
    share_of: str | None = None

    def target_for(self, keys: str) -> float | None:
        return self.target.get(keys, RULE) if isinstance(self.target, Mapping) else self.target


@dataclass(frozen=True)
class Workload:
    name: str
    # A rough wall time of one turn of the contenders. It only weights the estimate of time left.
    seconds: float
    figures: tuple[Figure, ...]
    # Also reported, for whoever prints them.
    details: tuple[str, ...] = ()
    keys: tuple[str, ...] = KEY_TYPES
    # What the peers and baselines run in its place. Their runs of it count here too.
    others_run: str | None = None
    # A smaller workload. A peer that is far behind on that one is left out of this one.
    after: str | None = None
    most_runs: int | None = None
    # Whether reconq runs on jemalloc only.
    one_build: bool = False
    # Whether the contenders run at the same time. Each must mostly sleep, and read only its own
    # process's memory or CPU time.
    side_by_side: bool = False


@dataclass(frozen=True)
class Case:
    """What one process runs."""

    workload: Workload
    keys: str

    @property
    def name(self) -> str:
        return f"{self.workload.name}/{self.keys}"

    @property
    def figures(self) -> tuple[Figure, ...]:
        """A struct key has a second target: to cost no more than a string."""
        figures = self.workload.figures
        if self.keys == "struct" and figures[0].against is Against.BEST_PEER and figures[0].target:
            return (*figures, replace(figures[0], target=1, against=Against.OWN_STRINGS))
        return figures


def _each(uint64: float, string: float) -> dict[str, float]:
    return {"uint64": uint64, "string": string}


def _time(target: float | Mapping[str, float] | None, share_of: str | None = None) -> tuple[Figure]:
    return (Figure("ns_per_key", "ns", target, share_of=share_of),)


def _bytes(target: float | Mapping[str, float]) -> Figure:
    return Figure("bytes_per_key", "B", target)


def _within(
    times: float, workload: str, name: str = "ns_per_key", unit: str = "ns"
) -> tuple[Figure]:
    """At most so many times the same build's cost on another workload."""
    return (Figure(name, unit, 1 / times, Against.OWN_WORKLOAD, workload),)


def _beside(contender: str, times: float | None, *names: str) -> tuple[Figure, ...]:
    """At most so many times that contender's microseconds."""
    target = None if times is None else 1 / times
    return tuple(Figure(name, "us", target, Against.CONTENDER, contender) for name in names)


def _under(limit: float, name: str, unit: str) -> Figure:
    return Figure(name, unit, 1, Against.LIMIT, limit=limit)


def _long(workload: Workload) -> Workload:
    """For a workload that takes long, and in which the allocator plays no part."""
    return replace(workload, most_runs=FEW_RUNS, one_build=True)


def _cycles() -> list[Workload]:
    growth = _time(0.75, share_of="cycle-1M")
    return [
        Workload("cycle-1k", 1.5, _time(2), keys=WITH_STRUCT),
        Workload("cycle-10k", 1.5, _time(RULE), keys=WITH_STRUCT),
        Workload("cycle-100k", 2, _time(RULE), keys=WITH_STRUCT),
        Workload("cycle-1M", 4, _time(_each(5, 8)), keys=WITH_STRUCT),
        Workload(
            "cycle-1M-batch", 0.5, _time(_each(10, 10)), keys=WITH_STRUCT, others_run="cycle-1M"
        ),
        _long(Workload("cycle-10M", 28, growth, after="cycle-1M")),
        _long(Workload("cycle-30M", 10, _within(1.5, "cycle-10M"))),
    ]


def _pipelines(cores: int) -> list[Workload]:
    sizes = [1, 2, 4]
    while 2 * sizes[-1] <= cores:
        sizes.append(2 * sizes[-1])
    pipelines = []
    for n in sizes:
        plain = f"pipeline-{n}+{n}"
        targets = _each(8, 8) if 2 * n > cores else _each(2, 4)
        # One after the other, so that the machine's speed has little time to drift between them.
        pipelines += [
            Workload(plain, 3, _time(targets), keys=WITH_STRUCT),
            Workload(f"{plain}-scheduled", 1, _within(2, plain)),
        ]
    return pipelines


def _interfaces() -> list[Workload]:
    workloads = [
        Workload("monitored", 3, _time(5)),
        Workload("end-to-end", 5, _time(3), keys=("string",)),
        Workload("plain", 0.5, _time(None), keys=WITH_STRUCT),
        Workload("async", 0.5, _within(1.5, "plain"), keys=WITH_STRUCT),
        Workload("batch", 0.5, _within(1, "plain"), keys=WITH_STRUCT),
    ]
    for name in ("informer-threads", "memory-source-threads"):
        alone = (Figure("cpu_ns_per_key", "ns"),)
        shared = _within(3, f"{name}-1", "cpu_ns_per_key")
        workloads += [
            Workload(f"{name}-{n}", 0.4, shared if n > 1 else alone, ("ns_per_key",), ("string",))
            for n in (1, 4, 16)
        ]
    return workloads


def _latencies() -> list[Workload]:
    percentiles = ("p50_ms", "p999_ms", "max_ms")
    tail = tuple(Figure(name, "ns", 2) for name in ("p999_ns", "p9999_ns", "max_ns"))
    longest = (Figure("longest_us", "us", 1, Against.EMPTY_LOOP),)
    stalls = ("over_100us", "empty_longest_us", "empty_over_100us", "empty_longest_gap_us")
    handoff = ("handoff_p50_us", "handoff_p99_us")
    wake = (*_beside("futex", 1.25, "p50_us", "p99_us", *handoff), _under(5, "cpu_percent", "%"))
    spin = (*_beside("flag", 2, *handoff), *_beside("flag", None, "handoff_p999_us"))
    remote = _beside("futex", None, *handoff)
    return [
        Workload("lateness", 19, (Figure("p99_ms", "ms", 10),), percentiles, one_build=True),
        _long(Workload("lateness-loaded", 17, (Figure("p99_ms", "ms", RULE),), percentiles)),
        _long(Workload("add-tail", 26, tail, ("p50_ns", "p99_ns"))),
        _long(Workload("longest-add", 6.5, longest, stalls)),
        _long(Workload("wake", 7, wake)),
        _long(Workload("wake-spin", 4.5, spin)),
        _long(Workload("wake-loop", 4, _beside("client-go", 1, *handoff), others_run="wake")),
        _long(Workload("wake-loop-remote", 2, remote, others_run="wake")),
    ]


def _footprints() -> list[Workload]:
    more = ("peak_bytes_per_key", "released_bytes_per_key")
    kept = (Figure("bytes_per_key", "B", 4, Against.OWN_PEAK),)
    survivors = (_bytes(RULE), _under(8, "bytes_per_key", "B"))
    idle = (_under(0.1, "cpu_percent", "%"),)
    return [
        Workload("memory-ready", 5, (_bytes(_each(1.5, 2)),), more, most_runs=1),
        Workload("memory-backoff", 7, (_bytes(3),), more),
        Workload("memory-kept", 27, kept, more, most_runs=1, side_by_side=True),
        Workload("memory-survivors", 15, survivors, more, most_runs=1),
        # It gives a curve for a chart, and no row.
        Workload("memory-burst", 32, (), most_runs=1),
        Workload("idle", 35, idle, most_runs=1, one_build=True, side_by_side=True),
    ]


def _components() -> list[Workload]:
    """They have no target and no peer."""
    time, held = _time(None), ("bytes_per_key",)
    drained = (*held, "kept_bytes_per_key", "purged_bytes_per_key")
    stored = (*held, "unpurged_bytes_per_key")
    restart = ((Figure("restore_ms", "ms"),), ("for_each_ms", "shutdown_ms"))
    poll = ((Figure("p99_us", "us"),), ("p50_us", "longest_us"))
    scrape = (Figure("us_per_scrape", "us"),)
    workloads = [
        *(Workload(f"loop-{style}", 0.2, time) for style in ("plain", "batch")),
        *(Workload(name, 0.3, time, held) for name in ("retry", "retry-because")),
        Workload("restart", 0.6, *restart),
        *(Workload(f"poll-{budget}", 2, *poll) for budget in ("100us", "1ms")),
        *(Workload(f"dispatcher{step}", 1, time, held) for step in ("", "-add", "-merge", "-sync")),
        Workload("dispatcher-drain", 3, time, drained),
        *(
            Workload(f"informer-{step}{variant}", 1.2, time, stored, ("string",))
            for variant in ("", "-index", "-direct", "-queued", "-index-enqueue")
            for step in ("snapshot", "update", "relist", "delete")
        ),
        Workload("informer-get", 0.7, time, keys=("string",)),
        Workload("informer-list", 0.5, time, ("longest_update_us", "updates"), ("string",)),
        *(Workload(f"timed-cycle-{size}", 0.3, time) for size in ("1k", "1M")),
        *(Workload(f"scrape-{size}", 1, scrape, keys=("uint64",)) for size in ("10", "10M")),
    ]
    return [replace(one, most_runs=FEW_RUNS, one_build=True) for one in workloads]


def workloads(cores: int) -> list[Workload]:
    """In the order of running. A workload comes after any that it is judged against."""
    churn = (*_time(4), Figure("late_bytes", "B", 1, Against.OWN_EARLY))
    return [
        *_cycles(),
        Workload("duplicate", 5, _time(2)),
        Workload("hot-key", 1.5, _time(2)),
        *_pipelines(cores),
        Workload("pods", 1.5, _time(2)),
        Workload("zipf", 3, _time(3)),
        Workload("arm", 3, _time(4)),
        _long(Workload("arm-10M", 14, _time(0.75, share_of="arm"), after="arm")),
        Workload("churn", 45, churn, ("early_bytes",), after="cycle-100k", most_runs=FEW_RUNS),
        Workload("retry-storm", 2.5, (Figure("cpu_s", "s", 10),)),
        Workload("retry-storm-64", 0.5, _within(2, "retry-storm", "cpu_s", "s")),
        *_interfaces(),
        *_latencies(),
        *_footprints(),
        *_components(),
    ]


def cases(cores: int) -> list[Case]:
    return [Case(workload, keys) for workload in workloads(cores) for keys in workload.keys]


QUICK_RUNS = 3
QUICK_CASES = (
    "cycle-1k/uint64",
    "cycle-1M/string",
    "duplicate/uint64",
    "hot-key/string",
    "pipeline-2+2/string",
    "pods/string",
    "arm/uint64",
    "retry-storm/uint64",
    "memory-backoff/string",
)

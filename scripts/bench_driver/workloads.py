"""The workloads, the figures that each is judged on, and their targets."""

from dataclasses import dataclass
from enum import Enum

KEY_TYPES = ("uint64", "string")


class Against(Enum):
    """What a ratio divides by reconq's figure. Each is a cost, so a higher ratio is better."""

    BEST_PEER = "best peer"
    FUTEX = "futex"
    OWN_PEAK = "own peak"
    OWN_EARLY = "1.25 x early + 1 MiB"
    OWN_PLAIN = "own plain pipeline"
    LIMIT = "limit"


@dataclass(frozen=True)
class Figure:
    """With a key type, it makes one row of the report."""

    name: str
    unit: str
    target: float | None = None
    against: Against = Against.BEST_PEER
    # For Against.LIMIT: the figure must be under this.
    limit: float = 0
    # If set, the target is a share of reconq's ratio on that workload.
    share_of: str | None = None
    # For Against.OWN_PLAIN: the workload that does the same with no scheduling.
    plain: str | None = None


@dataclass(frozen=True)
class Workload:
    name: str
    # A rough wall time of one run on every contender. It only weights the estimate of time left.
    seconds: float
    figures: tuple[Figure, ...]
    # Also reported, for whoever prints them.
    details: tuple[str, ...] = ()
    several_threads: bool = False
    # What the peers and baselines run in its place.
    others_run: str | None = None
    most_runs: int | None = None


@dataclass(frozen=True)
class Case:
    """What one process runs."""

    workload: Workload
    keys: str

    @property
    def name(self) -> str:
        return f"{self.workload.name}/{self.keys}"


def _time(target: float | None = None, share_of: str | None = None) -> tuple[Figure]:
    return (Figure("ns_per_key", "ns", target, share_of=share_of),)


def _bytes(target: float | None = None, against: Against = Against.BEST_PEER) -> tuple[Figure]:
    return (Figure("bytes_per_key", "B", target, against),)


def _cpu_under(percent: float) -> Figure:
    return Figure("cpu_percent", "%", 1, Against.LIMIT, limit=percent)


def _pipelines(cores: int) -> list[Workload]:
    sizes = [1, 2, 4]
    while 2 * sizes[-1] <= cores:
        sizes.append(2 * sizes[-1])
    pipelines = []
    for n in sizes:
        plain = f"pipeline-{n}+{n}"
        half_of_plain = Figure("ns_per_key", "ns", 0.5, Against.OWN_PLAIN, plain=plain)
        # Side by side, so that the machine's speed has little time to drift between them.
        pipelines += [
            Workload(plain, 4, _time(3 if 2 * n > cores else 4), several_threads=True),
            Workload(f"{plain}-scheduled", 1, (half_of_plain,), several_threads=True),
        ]
    return pipelines


_LATENESS = ("p50_ms", "p999_ms", "max_ms")
_MEMORY = ("peak_bytes_per_key", "released_bytes_per_key")
_ADD_TAIL = (Figure("p999_ns", "ns", 1), Figure("p9999_ns", "ns", 1), Figure("max_ns", "ns"))
_CHURN = (*_time(4), Figure("late_bytes", "B", 1, Against.OWN_EARLY))
_WAKE = (
    *(
        Figure(name, "us", 1 / 1.5, Against.FUTEX)
        for name in ("p50_us", "p99_us", "handoff_p50_us", "handoff_p99_us")
    ),
    _cpu_under(5),
)


def workloads(cores: int) -> list[Workload]:
    """In the order of running. A workload comes after any that it is judged against."""
    return [
        Workload("cycle-1k", 1.5, _time(4)),
        Workload("cycle-10k", 1.5, _time()),
        Workload("cycle-100k", 2, _time()),
        Workload("cycle-1M", 4, _time(4)),
        Workload("cycle-10M", 45, _time(0.75, share_of="cycle-1M")),
        Workload("cycle-1M-batch", 4, _time(10), others_run="cycle-1M"),
        Workload("duplicate", 5, _time(3)),
        Workload("hot-key", 1.5, _time(1), several_threads=True),
        *_pipelines(cores),
        Workload("pods", 1.5, _time(), several_threads=True),
        Workload("zipf", 5, _time(), several_threads=True),
        Workload("arm", 3, _time(4)),
        Workload("arm-10M", 30, _time(0.75, share_of="arm")),
        Workload("lateness", 20, (Figure("p99_ms", "ms", 100),), _LATENESS),
        Workload("lateness-loaded", 20, (Figure("p99_ms", "ms"),), _LATENESS),
        Workload("retry-storm", 3, (Figure("cpu_s", "s", 5),)),
        Workload("memory-ready", 3, _bytes(1), _MEMORY),
        Workload("memory-backoff", 5, _bytes(2.5), _MEMORY),
        Workload("memory-kept", 50, _bytes(4, Against.OWN_PEAK), _MEMORY),
        Workload("memory-survivors", 13, _bytes(), _MEMORY),
        # It gives a curve for a chart, and no row.
        Workload("memory-burst", 26, (), most_runs=1),
        Workload("add-tail", 25, _ADD_TAIL, ("p50_ns", "p99_ns")),
        Workload("churn", 55, _CHURN, ("early_bytes",)),
        Workload("wake", 11, _WAKE),
        Workload("idle", 50, (_cpu_under(0.1),)),
    ]


def cases(cores: int) -> list[Case]:
    return [Case(workload, keys) for workload in workloads(cores) for keys in KEY_TYPES]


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

"""The rows, and the target of each."""

from dataclasses import dataclass
from enum import Enum, auto


class Against(Enum):
    """What a ratio compares reconq with. Every figure is a cost, so a higher ratio is better."""

    BEST_PEER = auto()
    OWN_PEAK = auto()


@dataclass(frozen=True)
class Workload:
    name: str
    figure: str
    unit: str
    target: float
    against: Against = Against.BEST_PEER


@dataclass(frozen=True)
class Row:
    workload: Workload
    keys: str

    @property
    def name(self) -> str:
        return f"{self.workload.name}/{self.keys}"


def _speed(name: str, target: float) -> Workload:
    return Workload(name, "ns_per_key", "ns", target)


def _memory(name: str, target: float, against: Against = Against.BEST_PEER) -> Workload:
    return Workload(name, "bytes_per_key", "B", target, against)


WORKLOADS = (
    _speed("cycle-1M", 2),
    _speed("duplicate", 2),
    _speed("pipeline-1+1", 2),
    _speed("pipeline-2+2", 2),
    _speed("pipeline-4+4", 2),
    _speed("arm", 2),
    _memory("memory-ready", 1),
    _memory("memory-backoff", 2.5),
    _memory("memory-kept", 4, Against.OWN_PEAK),
)

ROWS = tuple(Row(workload, keys) for workload in WORKLOADS for keys in ("uint64", "string"))

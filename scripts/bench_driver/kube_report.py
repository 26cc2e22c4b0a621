"""Writes perf-reports/kube.md, from the results alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import TypedDict

from .contenders import BUILDS
from .report import provenance, table
from .results import Figures
from .wording import number

PEERS = ("client-go-json", "client-go-protobuf")


class KubeResults(TypedDict):
    date: str
    commit: str
    dirty: bool
    hardware: dict[str, str]
    versions: dict[str, str]
    stream: dict[str, int]
    protocols: dict[str, str]
    runs: dict[str, list[Figures]]


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    is_rate: bool = False
    target: float | None = None


FIGURES = (
    Figure("events_per_second", "Events a second", is_rate=True, target=3),
    Figure("bytes_per_object", "Bytes an object, once synced", target=2),
    Figure("cpu_us_per_event", "CPU an event, µs"),
    Figure("listed_per_second", "Objects listed a second", is_rate=True),
    Figure("bytes_per_object_at_end", "Bytes an object, after the watch"),
)
SERVER = Figure("server_cpu_us_per_object", "The server's CPU an object sent, µs")


def _values(results: KubeResults, name: str, figure: Figure) -> list[float]:
    return [run[figure.name] for run in results["runs"][name]]


def _cell(values: list[float]) -> str:
    spread = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(median(values)) + spread


def _comparison(results: KubeResults, figure: Figure, peer: str) -> list[str]:
    theirs = median(_values(results, peer, figure))
    ours = [median(_values(results, build, figure)) for build in BUILDS]
    ratios = [one / theirs if figure.is_rate else theirs / one for one in ours]
    verdict = ["", ""]
    if figure.target:
        verdict = [f"{figure.target:g}", "met" if min(ratios) >= figure.target else "**missed**"]
    return [figure.title, peer, *map(number, ratios), *verdict]


def _blocks(results: KubeResults) -> Iterator[str]:
    stream = results["stream"]
    origin = provenance(
        "scripts/bench kube", results["commit"], results["dirty"], results["date"], "kube.json"
    )
    yield "# Kubernetes informer report"
    yield f"{origin}\n[Benchmarks](../docs/benchmarks.md#the-kubernetes-informer) has the method."
    yield (
        f"Each informer lists {stream['listed']:,} pods, and then watches {stream['events']:,} "
        f"events, which leave {stream['left']:,}.\nAn event averages "
        f"{stream['json_bytes'] / stream['events']:,.0f} bytes as JSON and "
        f"{stream['protobuf_bytes'] / stream['events']:,.0f} as protobuf.\n"
        "reconq reads JSON. client-go asks for protobuf for pods, and JSON for custom resources."
    )
    yield "## Ratios"
    yield "How many times better reconq's median is. A target must hold in both builds."
    yield from table(
        ("Figure", "Against", *BUILDS, "Target", "Verdict"),
        (_comparison(results, figure, peer) for figure in FIGURES for peer in PEERS),
    )
    yield "## Figures"
    yield (
        f"Each is the median of {len(results['runs'][BUILDS[0]])}, with the lowest and highest run "
        "in brackets. client-go on JSON gets one run.\nBytes are resident memory. "
        "client-go's are read after a forced collection\nand "
        "`debug.FreeOSMemory()`, and reconq's with nothing asked\nof its allocator."
    )
    names = (*BUILDS, *PEERS)
    rows = [
        [figure.title, *(_cell(_values(results, name, figure)) for name in names)]
        for figure in (*FIGURES, SERVER)
    ]
    protocols = ["Protocol", *(results["protocols"][name] for name in names)]
    yield from table(("Figure", *names), [*rows, protocols])
    yield "## Hardware and versions"
    yield from table(("Item", "Value"), (results["hardware"] | results["versions"]).items())


def markdown(results: KubeResults) -> str:
    return "\n\n".join(_blocks(results)) + "\n"

"""Writes perf-reports/README.md and its charts, from the results alone."""

import importlib.util
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from . import headline, wording
from .contenders import BASELINES, BUILDS, PEERS, RIVALS
from .progress import say
from .results import Results, Row
from .wording import number
from .workloads import FEW_RUNS, RULE

_HEADLINE_CHART = "headline.svg"
CHARTS = {
    _HEADLINE_CHART: "How many times lower reconq's cost is than each peer's",
    "ratios.svg": "Ratios against their targets",
    "key-count.svg": "Cost against the number of keys",
    "latency.svg": "Latency percentiles",
    "burst.svg": "Memory over a burst",
}
_ABOUT_CHARTS = (
    "The number beside a ratio is that of the build that does worse. A contender has no point "
    "where it\nwent over the cap, was left out, or cannot do the workload. "
    "The burst is one run of each."
)


def table(head: Sequence[str], body: Iterable[Sequence[str]]) -> Iterator[str]:
    lines = ["| " + " | ".join(c.replace("|", r"\|") for c in cells) + " |" for cells in body]
    if lines:
        yield "\n".join(["| " + " | ".join(head) + " |", "|" + "---|" * len(head), *lines])
    else:
        yield "None."


def _name(row: Row) -> str:
    return f"`{row['name']}`"


def _cell(results: Results, row: Row, contender: str) -> str:
    summary = row["contenders"].get(contender)
    if summary is None:
        return ""
    notes = [wording.spread(summary), wording.why_stopped(summary, results["method"])]
    note = "; ".join(filter(None, notes))
    if summary["median"] is None:
        return note
    return f"{number(summary['median'])} {row['unit']}" + (f" ({note})" if note else "")


def _both(texts: Iterable[str]) -> str:
    """The two builds' values, or one if they read the same."""
    return ", ".join(dict.fromkeys(texts))


def provenance(command: str, commit: str, dirty: bool, date: str, data: str) -> str:
    changes = ", with uncommitted changes" if dirty else ""
    return (
        f"`{command}` measured commit `{commit[:12]}`{changes}, on {date}.\n"
        f"It generated this page from [{data}]({data}), which holds every run."
    )


def _picture(name: str) -> str:
    return f"![{CHARTS[name]}]({name})"


def _opening(results: Results, charts: Sequence[str]) -> Iterator[str]:
    rows = results["rows"]
    yield "# Performance report"
    lost = sum(bool(row["lost_to"]) for row in rows)
    compared = sum(not row["contenders"].keys().isdisjoint((*PEERS, *RIVALS)) for row in rows)
    yield (
        f"{wording.score(rows)} reconq loses {lost} of the {compared} rows that a peer or baseline "
        "runs too."
    )
    if results["skipped"]:
        yield (
            f"**Skipped, for want of a toolchain: {', '.join(results['skipped'])}.** "
            "The best peer is the best of those that ran."
        )
    yield from table(headline.HEAD, headline.body(results))
    yield (
        "Under a peer is how many times lower reconq's cost is, in the build that does worse. A "
        "cell has integer keys, then 32-byte strings.\nThe target is against the best peer, and "
        f"bold if missed. Figures are medians of {results['method']['runs']} runs on "
        f"{results['hardware']['cores']} cores; † marks a peer that was far behind and got fewer."
    )
    if _HEADLINE_CHART in charts:
        yield _picture(_HEADLINE_CHART)
    yield "## Rows that reconq loses"
    yield from table(
        ("Row", "Lost to", "The winner's cost", *BUILDS),
        (
            (
                _name(row),
                ", ".join(row["lost_to"]),
                *(_cell(results, row, name) for name in (row["lost_to"][0], *BUILDS)),
            )
            for row in rows
            if row["lost_to"]
        ),
    )
    yield (
        "A row is lost if a peer, or the mutex or sharded baseline, has a lower median than one of "
        "the builds.\nThe Kubernetes informer runs beside client-go's in "
        "[a report of its own](kube.md)."
    )


def _method(results: Results) -> Iterator[str]:
    method = results["method"]
    yield "## Method"
    yield provenance(
        "scripts/bench", results["commit"], results["dirty"], results["date"], "results.json"
    )
    if amended := results.get("amended"):
        again = ", ".join(f"`{name}` at `{commit[:12]}`" for name, commit in amended.items())
        yield f"These rows were measured again, with their peers: {again}."
    yield "[Benchmarks](../docs/benchmarks.md) defines each workload, and has the method in full."
    yield f"""\
- A figure is a cost: the median of {method["runs"]} runs, with the lowest and highest in brackets.
  Each run is a fresh process, and the contenders take turns in a rotating order.
- Long rows outside the first table get {FEW_RUNS} runs, and so do the components. `idle` and the
  memory rows other than `memory-backoff` get one.
- `idle` and `memory-kept` mostly sleep, so their contenders run side by side.
- A ratio says how many times lower reconq's median is than the best peer's, unless the row names
  something else. Its target is {RULE} unless the row has its own.
- A target is met only if it holds under both jemalloc and glibc, and the row is not lost to the
  mutex or sharded baseline. Where the allocator plays no part, only the jemalloc build runs.
- A figure says "one run" if the first run cost over \
{method["behind_factor"]:g} times the best
  peer's, or reconq's for a baseline ({method["steady_behind_factor"]:g} times on long rows \
and memory), or if
  no target depends on it. client-go gets every run in the first table.
- A peer other than client-go is left out of `cycle-10M`, `arm-10M` and `churn` if it cost over \
{method["behind_factor"]:g} times
  the best peer's at a smaller size.
- A run is stopped after {method["cap_seconds"]:g} s, unless it is reconq's or client-go's. \
Its figure then says that it was
  over the cap."""
    yield "## Hardware and versions"
    yield from table(("Item", "Value"), (results["hardware"] | results["versions"]).items())


def _shortfalls(results: Results) -> Iterator[str]:
    rows = results["rows"]
    yield "## Missed targets"
    yield from table(
        ("Row", "Against", "Shortfall"),
        ((_name(r), r["against"], why) for r in rows if (why := "; ".join(wording.misses(r)))),
    )
    if unjudged := [_name(row) for row in rows if row["verdict"] == "not judged"]:
        yield f"Not judged, with nothing to compare them with: {', '.join(unjudged)}."
    if void := [(f"`{name}`", one["void"]) for name, one in results["raw"].items() if one["void"]]:
        yield "## Void rows"
        yield from table(("Row", "Failure"), void)


def _verdict_cells(results: Results, row: Row) -> Iterator[str]:
    builds = row["builds"].values()
    yield _name(row)
    yield from (_cell(results, row, build) for build in BUILDS)
    reference = _both(number(one["reference"]) for one in builds if one["reference"] is not None)
    yield f"{row['against']}: {reference} {row['unit']}" if reference else ""
    yield ", ".join(number(one["ratio"]) for one in builds)
    yield _both(wording.target(one["target"]) for one in builds) or wording.target(row["target"])
    yield {"no target": "", "met": "met"}.get(row["verdict"], f"**{row['verdict']}**")


def _peer_cell(results: Results, row: Row, peer: str) -> str:
    cell = _cell(results, row, peer)
    ratio = wording.times_lower(row, peer)
    return f"{cell}: {number(ratio)}" if ratio else cell


def _baseline_cells(results: Results, row: Row) -> Iterator[str]:
    yield _name(row)
    yield from (_cell(results, row, name) for name in BASELINES)
    yield ", ".join(number(b["times_floor"]) for b in row["builds"].values() if b["times_floor"])
    yield {None: "", True: "yes", False: "**no**"}[row["beats_baselines"]]


def _details(rows: Sequence[Row]) -> Iterator[Sequence[str]]:
    # The rows of one case share their details, and the first has every contender.
    firsts: dict[tuple[str, str], Row] = {}
    for row in rows:
        firsts.setdefault((row["workload"], row["keys"]), row)
    for row in firsts.values():
        details = [row["contenders"].get(name) for name in (*BUILDS, *PEERS)]
        medians = [one["details"] if one else {} for one in details]
        for figure in dict.fromkeys(name for one in medians for name in one):
            cells = (number(one[figure]) if figure in one else "" for one in medians)
            yield (f"`{row['workload']}/{row['keys']} {figure}`", *cells)


def _scheduling(results: Results) -> Iterator[str]:
    rows = [row for row in results["rows"] if row["workload"].endswith("-scheduled")]
    if not rows:
        return
    yield "## The cost of scheduling"
    yield (
        "The pipeline with three priorities and 1,000 tenants, against the same build's plain "
        "pipeline in this\nrun. The ratio is the share of the plain throughput that is kept."
    )
    yield from table(
        ("Row", "Build", "Plain", "Scheduled", "Ratio", "Target"),
        (
            (
                _name(row),
                build,
                "" if one["reference"] is None else f"{number(one['reference'])} {row['unit']}",
                _cell(results, row, build),
                number(one["ratio"]),
                wording.target(one["target"]),
            )
            for row in rows
            for build, one in row["builds"].items()
        ),
    )


def _is_component(row: Row) -> bool:
    """Whether one build of reconq ran it alone, with no target."""
    return row["verdict"] == "no target" and list(row["contenders"]) == [BUILDS[0]]


def _components(results: Results) -> Iterator[str]:
    if rows := list(filter(_is_component, results["rows"])):
        yield "## Components"
        yield (
            "What the controller's other calls, the dispatcher, the informer and the metrics cost, "
            "on jemalloc.\nThey have no peer and no target."
        )
        yield from table(
            ("Row", "Figure", "Cost", "Other figures"),
            (
                (
                    _name(row),
                    f"`{row['figure']}`",
                    _cell(results, row, BUILDS[0]),
                    ", ".join(
                        f"`{name}` {number(value)}"
                        for name, value in row["contenders"][BUILDS[0]]["details"].items()
                    ),
                )
                for row in rows
            ),
        )


def _every_row(results: Results) -> Iterator[str]:
    rows = [row for row in results["rows"] if not _is_component(row)]
    yield "## Every row"
    yield "Where a cell has two values, the first is under jemalloc and the second under glibc."
    yield from table(
        ("Row", *BUILDS, "Against", "Ratio", "Target", "Verdict"),
        (list(_verdict_cells(results, row)) for row in rows),
    )
    yield "### Peers"
    yield "After the colon is each peer's median over that of reconq's worse build."
    yield from table(
        ("Row", *PEERS),
        (
            (_name(row), *(_peer_cell(results, row, name) for name in PEERS))
            for row in rows
            if row["contenders"].keys() & PEERS
        ),
    )
    yield "### Baselines"
    yield from table(
        ("Row", *BASELINES, "reconq over the floor", "Beats mutex and sharded"),
        (list(_baseline_cells(results, r)) for r in rows if r["contenders"].keys() & BASELINES),
    )
    yield "### Other figures"
    yield (
        "Medians of the same runs, with no target. "
        "`released_bytes_per_key` is read after a peer has been made to return its free pages."
    )
    yield from table(("Figure", *BUILDS, *PEERS), _details(rows))


def markdown(results: Results, charts: Sequence[str]) -> str:
    pictures = [_picture(name) for name in charts if name != _HEADLINE_CHART]
    blocks = [
        *_opening(results, charts),
        *_shortfalls(results),
        *_method(results),
        *(["## Charts", _ABOUT_CHARTS, *pictures] if pictures else []),
        *_scheduling(results),
        *_every_row(results),
        *_components(results),
    ]
    return "\n\n".join(blocks) + "\n"


def write(results: Results, directory: Path) -> None:
    # A chart that these results cannot give must not survive from older ones.
    for name in CHARTS:
        (directory / name).unlink(missing_ok=True)
    drawn = []
    if importlib.util.find_spec("matplotlib"):
        from . import charts

        drawn = charts.write(results, directory)
    else:
        say("skipped the charts: matplotlib is not installed")
    (directory / "README.md").write_text(markdown(results, drawn), encoding="utf-8")
    say(f"wrote {directory / 'README.md'}")

"""Draws the report's charts. Only this module needs matplotlib."""

# The linters run without matplotlib, and Debian's has no type annotations.
# mypy: disable-error-code="import-not-found, import-untyped"

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from . import headline
from .contenders import BUILDS, PEERS
from .measure import cost, median
from .results import Figures, Results, Row
from .wording import number, times_lower
from .workloads import KEY_TYPES, WITH_STRUCT

Axes: TypeAlias = Any

# The background is transparent, so every colour is a mid tone that shows on white and on black.
_INK = "#7b828c"
_MISSED = "#e5484d"
_LOOKS = {
    "reconq-jemalloc": ("#2f81f7", "o", "-"),
    # Dotted, since it often lies on top of the other build.
    "reconq-glibc": ("#14a3a3", "d", ":"),
    "client-go": ("#d9730d", "s", "-"),
    "controller-runtime": ("#a371f7", "^", "-"),
    "kube-runtime": ("#db61a2", "v", "-"),
    "mutex": ("#a68a1f", "x", "--"),
    "sharded": ("#3f9f4f", "+", "--"),
    "floor": (_INK, ".", ":"),
    "futex": (_INK, "x", "--"),
    "flag": (_INK, "+", "--"),
}
_STYLE = {
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK
    ),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "grid.color": _INK,
    "grid.alpha": 0.2,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "savefig.transparent": True,
    # Text stays text, which keeps a file small. The salt fixes the ids of its elements.
    "svg.fonttype": "none",
    "svg.hashsalt": "reconq",
}
_LEGEND_INCHES = 0.55

_KEY_COUNTS = ("1k", "10k", "100k", "1M", "10M", "30M")
_PERCENTILES = {"p50": "p50", "p99": "p99", "p999": "p99.9", "p9999": "p99.99", "max": "max"}
_LATENCIES = {
    "lateness": ("ms", [f"{name}_ms" for name in ("p50", "p99", "p999", "max")]),
    "lateness-loaded": ("ms", [f"{name}_ms" for name in ("p50", "p99", "p999", "max")]),
    "add-tail": ("ns", [f"{name}_ns" for name in _PERCENTILES]),
    "wake": ("\N{MICRO SIGN}s", ["p50_us", "p99_us"]),
    "wake-spin": ("\N{MICRO SIGN}s", [f"handoff_{name}_us" for name in ("p50", "p99", "p999")]),
}


def _runs(results: Results, workload: str, keys: str) -> dict[str, list[Figures]]:
    measurement = results["raw"].get(f"{workload}/{keys}")
    series = measurement["contenders"] if measurement else {}
    return {name: one["runs"] for name, one in series.items() if one["runs"]}


def _line(axes: Axes, name: str, points: Sequence[tuple[float, float]], every: int = 1) -> None:
    if points:
        colour, marker, dashes = _LOOKS[name]
        xs, ys = zip(*points, strict=True)
        axes.plot(xs, ys, color=colour, marker=marker, ls=dashes, markevery=every, label=name)


def _log_ticks(axis: Axes) -> None:
    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high < 300 * low else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(NullLocator())


def _panels(
    rows: int, inches: float, share_x: bool = False, columns: int = len(KEY_TYPES)
) -> tuple[Figure, Axes]:
    """A column for each key type."""
    figure = Figure(figsize=(4.5 + 2.25 * columns, inches + _LEGEND_INCHES))
    return figure, figure.subplots(rows, columns, squeeze=False, sharex=share_x, sharey="row")


def _finish(figure: Figure) -> Figure | None:
    """Adds one legend for all panels. Gives None if nothing was drawn."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return None
    labels = sorted(entries, key=lambda label: [*_LOOKS, label].index(label))
    figure.legend([entries[label] for label in labels], labels, loc="upper center", ncol=5)
    figure.tight_layout(rect=(0, 0, 1, 1 - _LEGEND_INCHES / figure.get_figheight()))
    return figure


def _ratio_label(row: Row) -> str:
    label = row["name"].replace(f"/{row['keys']}", "")
    named = row["against"] == row["best_peer"] or row["against"] in label
    return label if named else f"{label} ({row['against']})"


def _ratio_panel(axes: Axes, rows: Sequence[Row], labels: Sequence[str]) -> None:
    places = [labels.index(_ratio_label(row)) for row in rows]
    for row, place in zip(rows, places, strict=True):
        if row["verdict"] == "missed":
            axes.axhspan(place - 0.45, place + 0.45, color=_MISSED, alpha=0.2, lw=0, label="missed")
        beside = {"transform": axes.get_yaxis_transform(), "va": "center", "size": 8}
        axes.text(1.02, place, number(row["ratio"]), **beside)
    axes.axvline(1, color=_INK, lw=0.8)
    targets = [row["target"] for row in rows]
    axes.plot(targets, places, "|", color=_INK, ms=13, mew=2.5, label="target")
    for build, offset in zip(BUILDS, (-0.14, 0.14), strict=True):
        colour, marker, _ = _LOOKS[build]
        ratios = [row["builds"][build]["ratio"] if build in row["builds"] else None for row in rows]
        axes.plot(ratios, [y + offset for y in places], marker, color=colour, label=build)


def _ratios(results: Results) -> Figure | None:
    rows = [row for row in results["rows"] if row["verdict"] in ("met", "missed")]
    if not rows:
        return None
    labels = list(dict.fromkeys(map(_ratio_label, rows)))
    figure, (panels,) = _panels(1, 1 + 0.22 * len(labels), share_x=True, columns=len(WITH_STRUCT))
    for axes, keys in zip(panels, WITH_STRUCT, strict=True):
        _ratio_panel(axes, [row for row in rows if row["keys"] == keys], labels)
        axes.set(title=f"{keys} keys", xscale="log", xlabel="ratio (higher is better)")
    _log_ticks(panels[0].xaxis)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    return _finish(figure)


def _headline(results: Results) -> Figure | None:
    by_title = headline.rows_by_title(results)
    if not by_title:
        return None
    figure, (panels,) = _panels(1, 0.7 + 0.24 * len(by_title), share_x=True)
    for axes, keys in zip(panels, KEY_TYPES, strict=True):
        rows = {
            y: r for y, found in enumerate(by_title.values()) for r in found if r["keys"] == keys
        }
        axes.axvline(1, color=_INK, lw=0.8)
        targets = [row["target"] for row in rows.values()]
        axes.plot(targets, list(rows), "|", color=_INK, ms=13, mew=2.5, label="target")
        for peer in PEERS:
            colour, marker, _ = _LOOKS[peer]
            ratios = [times_lower(row, peer) for row in rows.values()]
            axes.plot(ratios, list(rows), marker, color=colour, ms=6, label=peer)
        axes.set(title=f"{keys} keys", xscale="log", xlabel="the peer's cost over reconq's")
    _log_ticks(panels[0].xaxis)
    panels[0].set_yticks(range(len(by_title)), list(by_title))
    panels[0].set_ylim(len(by_title) - 0.5, -0.5)
    return _finish(figure)


def _key_count(results: Results) -> Figure | None:
    figure, (panels,) = _panels(1, 3.8)
    for axes, keys in zip(panels, KEY_TYPES, strict=True):
        sizes = [_runs(results, f"cycle-{count}", keys) for count in _KEY_COUNTS]
        for name in _LOOKS:
            points = [(x, cost(at[name], "ns_per_key")) for x, at in enumerate(sizes) if name in at]
            _line(axes, name, points)
        axes.set(title=f"cycle, {keys} keys", xlabel="keys", yscale="log")
        axes.set_xticks(range(len(_KEY_COUNTS)), _KEY_COUNTS)
    _log_ticks(panels[0].yaxis)
    panels[0].set_ylabel("ns a key (lower is better)")
    return _finish(figure)


def _latency(results: Results) -> Figure | None:
    figure, grid = _panels(len(_LATENCIES), 2.5 * len(_LATENCIES))
    for panels, (workload, (unit, figures)) in zip(grid, _LATENCIES.items(), strict=True):
        for axes, keys in zip(panels, KEY_TYPES, strict=True):
            for name, runs in _runs(results, workload, keys).items():
                points = [(x, cost(runs, f)) for x, f in enumerate(figures) if f in runs[0]]
                _line(axes, name, points)
            axes.set(title=f"{workload}, {keys} keys", yscale="log")
            axes.set_xticks(range(len(figures)), [_PERCENTILES[f.split("_")[-2]] for f in figures])
        _log_ticks(panels[0].yaxis)
        panels[0].set_ylabel(f"{unit} (lower is better)")
    return _finish(figure)


def _burst(results: Results) -> Figure | None:
    figure, (panels,) = _panels(1, 3.4)
    for axes, keys in zip(panels, KEY_TYPES, strict=True):
        for name, runs in _runs(results, "memory-burst", keys).items():
            samples = sorted(sample for sample in runs[0] if sample.startswith("mb_"))
            _line(axes, name, [(int(s[3:]) / 10, median(runs, s)) for s in samples], every=5)
        axes.set(title=f"1M {keys} keys, added from 0 s and drained from 2 s", xlabel="seconds")
    panels[0].set_ylabel("resident growth, MB")
    return _finish(figure)


_CHARTS: dict[str, Callable[[Results], Figure | None]] = {
    "headline.svg": _headline,
    "ratios.svg": _ratios,
    "key-count.svg": _key_count,
    "latency.svg": _latency,
    "burst.svg": _burst,
}


def write(results: Results, directory: Path) -> list[str]:
    """Returns the names of the charts that had something to show."""
    drawn = []
    with matplotlib.rc_context():
        # The user's matplotlibrc must not change the output.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        for name, draw in _CHARTS.items():
            if figure := draw(results):
                figure.savefig(directory / name, metadata={"Date": None, "Creator": None})
                drawn.append(name)
    return drawn

"""The shape of results.json, and how to read and write it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypedDict

FORMAT = 2

Figures = dict[str, float]
Role = Literal["reconq", "peer", "baseline"]
Stopped = Literal["behind", "left out", "over the cap"]
Verdict = Literal["met", "missed", "void", "not judged", "no target"]


class BenchError(Exception):
    """The suite cannot go on. The message is for the user."""


class Series(TypedDict):
    """One contender's runs of one case."""

    role: Role
    stopped: Stopped | None
    runs: list[Figures]


class Measurement(TypedDict):
    # Why the runs do not count.
    void: str | None
    contenders: dict[str, Series]


class Summary(TypedDict):
    """One contender on one row. The figures are None if no run finished."""

    role: Role
    stopped: Stopped | None
    runs: int
    median: float | None
    lowest: float | None
    highest: float | None
    details: Figures


class Judgement(TypedDict):
    """One build of reconq on one row."""

    reference: float | None
    ratio: float | None
    target: float | None
    holds: bool | None
    times_floor: float | None


class Row(TypedDict):
    name: str
    workload: str
    keys: str
    figure: str
    unit: str
    # The ratio and target are those of the build that does worse.
    ratio: float | None
    target: float | None
    met: bool | None
    verdict: Verdict
    void: str | None
    against: str
    best_peer: str | None
    # Whether both builds beat the mutex and sharded baselines; None if neither of those ran.
    beats_baselines: bool | None
    lost_to: list[str]
    builds: dict[str, Judgement]
    contenders: dict[str, Summary]


class Method(TypedDict):
    runs: int
    behind_factor: float
    # The same for long rows and memory, whose runs vary less.
    steady_behind_factor: float
    cap_seconds: float


class Amendable(TypedDict, total=False):
    # The commit of each row that was measured again after the full run.
    amended: dict[str, str]


class Results(Amendable):
    format: int
    date: str
    commit: str
    dirty: bool
    hardware: dict[str, str]
    versions: dict[str, str]
    # SHA-256, so that a resumed run can tell a rebuilt program from the one that it began with.
    programs: dict[str, str]
    skipped: list[str]
    method: Method
    rows: list[Row]
    raw: dict[str, Measurement]


def amend(results: Results, again: Results) -> None:
    """Replaces the rows that `again` has."""
    if again["dirty"] or again["hardware"] != results["hardware"]:
        raise BenchError("--amend needs a committed tree, and the report's own hardware")
    rows = {row["name"]: row for row in again["rows"]}
    results["rows"] = [rows.get(row["name"], row) for row in results["rows"]]
    results["raw"].update(again["raw"])
    results.setdefault("amended", {}).update(dict.fromkeys(rows, again["commit"]))


def save(results: Mapping[str, object], path: Path) -> None:
    """Replaces the file in one step, so that an interruption leaves the old one whole."""
    text = json.dumps(results, indent=1, allow_nan=False)
    # An object of numbers, such as a run, goes on one line.
    text = re.sub(r'\{(\s+"\w+": [-+.\w]+,?)+\s+\}', lambda m: " ".join(m[0].split()), text)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(text + "\n", encoding="utf-8")
    partial.replace(path)


def load(path: Path) -> Results:
    try:
        results: Results = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise BenchError(f"cannot read {path}: {error}") from error
    complete = isinstance(results, dict) and results.keys() >= Results.__required_keys__
    if not complete or results["format"] != FORMAT:
        raise BenchError(f"{path} does not hold results in format {FORMAT}")
    return results

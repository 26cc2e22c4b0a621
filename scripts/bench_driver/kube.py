"""scripts/bench kube: reconq::kube's informer beside client-go's, on one replayed stream."""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import kube_report, provenance
from .contenders import Peer, RunError, execute
from .kube_report import FIGURES, KubeResults
from .progress import say
from .results import Figures, save

RUNS = 5
PODS = 50_000
COPIES = 50
_RUN_SECONDS = 900
# It takes longer than the other three together, and the target that is hard to meet is against
# protobuf.
_RUNS_ONCE = "client-go-json"

# Each one's program, what follows the kubeconfig, and the allocator that it must report.
CONTENDERS = {
    "reconq-jemalloc": ("reconq-kube-bench", (), "jemalloc"),
    "client-go-json": ("client-go-informer-bench", ("json",), None),
    "reconq-glibc": ("reconq-kube-bench-glibc", (), "glibc"),
    "client-go-protobuf": ("client-go-informer-bench", ("protobuf",), None),
}


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench kube",
        allow_abbrev=False,
        description="Runs reconq::kube's informer and client-go's in turn, and writes "
        "perf-reports/kube.md. With any option, it only prints that page.",
    )
    parser.add_argument("--runs", type=int, metavar="N", help=f"runs of each (default {RUNS})")
    parser.add_argument("--pods", type=int, metavar="N", help=f"in the list (default {PODS})")
    parser.add_argument(
        "--copies", type=int, metavar="N", help=f"of the recording in the watch (default {COPIES})"
    )
    parser.add_argument("--root", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--plan", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args(arguments)
    sizes = [size for size in (given.runs, given.pods, given.copies) if size is not None]
    if any(size < 1 for size in sizes):
        parser.error("--runs, --pods and --copies must be at least 1")
    given.full = not sizes
    return given


@contextmanager
def _server(command: Sequence[str | Path]) -> Iterator[tuple[int, dict[str, int]]]:
    """Yields its process id and its description of the stream, once it is ready."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            ready = server.stdout.readline()
            if not ready:
                raise RunError("kube-replay-server ended before it was ready")
            yield server.pid, json.loads(ready)
        finally:
            server.kill()


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _run(name: str, programs: Path, kubeconfig: Path) -> tuple[str, Figures]:
    """Returns the version of HTTP too."""
    program, arguments, allocator = CONTENDERS[name]
    output = execute(name, programs / program, [str(kubeconfig), *arguments], _RUN_SECONDS)
    try:
        printed = json.loads(output)
        figures = {figure.name: round(float(printed[figure.name]), 3) for figure in FIGURES}
        protocol = str(printed["protocol"])
    except (ValueError, TypeError, LookupError) as error:
        raise RunError(f"{name} printed no readable figures", output) from error
    if not all(0 < value < math.inf for value in figures.values()):
        raise RunError(f"{name} printed a figure that is not positive and finite", output)
    if printed.get("allocator") != allocator:
        raise RunError(f"{name} ran on {printed.get('allocator')}, not {allocator}")
    return protocol, figures


def _measure(root: Path, runs: int, pods: int, copies: int) -> KubeResults:
    programs = root / "build" / "benchmarks"
    peer = Peer("client-go", "peer", programs / "client-go-informer-bench")
    commit, dirty = provenance.checkout(root)
    results = KubeResults(
        date=provenance.today(),
        commit=commit,
        dirty=dirty,
        hardware=provenance.hardware(),
        versions=provenance.versions(programs, [peer], ("reconq-kube-bench", "--help")),
        stream={},
        protocols={},
        runs={name: [] for name in sorted(CONTENDERS)},
    )
    names = list(CONTENDERS)
    with tempfile.TemporaryDirectory() as scratch:
        kubeconfig = Path(scratch) / "kubeconfig"
        command = [
            str(programs / "kube-replay-server"),
            f"-kubeconfig={kubeconfig}",
            f"-recording={root / 'bench' / 'data' / 'pods.jsonl.gz'}",
            f"-pods={pods}",
            f"-copies={copies}",
        ]
        with _server(command) as (pid, stream):
            results["stream"] = stream
            for run in range(runs):
                first = run % len(names)
                for name in names[first:] + names[:first]:
                    if run > 0 and name == _RUNS_ONCE:
                        continue
                    say(f"kube: run {run + 1} of {runs}: {name}")
                    before = _cpu_seconds(pid)
                    results["protocols"][name], figures = _run(name, programs, kubeconfig)
                    spent = (_cpu_seconds(pid) - before) * 1e6
                    sent = stream["listed"] + stream["events"]
                    figures[kube_report.SERVER.name] = round(spent / sent, 3)
                    results["runs"][name].append(figures)
    return results


def main(arguments: Sequence[str]) -> int:
    given = _parse(arguments)
    if given.plan:
        return 0
    try:
        results = _measure(
            given.root, given.runs or RUNS, given.pods or PODS, given.copies or COPIES
        )
        page = kube_report.markdown(results)
        print(page, end="")
        if given.full:
            reports = given.root / "perf-reports"
            save(results, reports / "kube.json")
            (reports / "kube.md").write_text(page, encoding="utf-8")
            say(f"wrote {reports / 'kube.md'}")
    except RunError as error:
        say(f"{error}\n{error.output}".rstrip())
    except OSError as error:
        say(str(error))
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    else:
        return 0
    return 1


if __name__ == "__main__":
    # As an exception, a request to stop also ends the server and the program that is measured.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(sys.argv[1:]))

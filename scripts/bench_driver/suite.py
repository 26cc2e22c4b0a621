"""Runs the chosen cases, printing each as it ends."""

from collections.abc import Sequence
from pathlib import Path

from . import pod_keys, provenance, table
from .contenders import Contender, RunError, contenders_in
from .judge import judge
from .measure import BEHIND_FACTOR, CAP_SECONDS, STEADY_BEHIND_FACTOR, measure
from .options import Options
from .progress import announced, say
from .results import BenchError, Measurement, Method, Results, load, save
from .workloads import Case


def programs_in(root: Path) -> Path:
    return root / "build" / "benchmarks"


def checkpoint_in(root: Path) -> Path:
    """Outside perf-reports, so that an unfinished run leaves the last report whole."""
    return programs_in(root) / "unfinished-results.json"


def _built(options: Options) -> tuple[list[Contender], list[str]]:
    """The contenders that can run, and the names of the peers that cannot."""
    built, skipped = [], []
    for contender in contenders_in(programs_in(options.root)):
        if contender.name not in options.contenders:
            continue
        if contender.program.exists():
            built.append(contender)
        elif contender.role == "peer":
            skipped.append(contender.name)
        else:
            raise BenchError(f"{contender.program} has not been built")
    return built, skipped


def _begin(options: Options, contenders: Sequence[Contender], skipped: list[str]) -> Results:
    method = Method(
        runs=options.runs,
        behind_factor=BEHIND_FACTOR,
        steady_behind_factor=STEADY_BEHIND_FACTOR,
        cap_seconds=CAP_SECONDS,
    )
    now = provenance.begin(options.root, programs_in(options.root), contenders, skipped, method)
    checkpoint = checkpoint_in(options.root)
    if not options.resume:
        if options.full and checkpoint.exists():
            say("starting afresh; --resume would have carried on the unfinished run")
        return now
    saved = load(checkpoint)
    provenance.check_same(saved, now)
    saved["dirty"] |= now["dirty"]
    saved["raw"] = {name: one for name, one in saved["raw"].items() if not one["void"]}
    return saved


def _measure_or_void(case: Case, contenders: Sequence[Contender], results: Results) -> Measurement:
    try:
        return measure(case, contenders, results["method"], results["raw"])
    except RunError as error:
        say(f"{case.name} is void: {error}\n{error.output}".rstrip())
        return Measurement(void=str(error), contenders={})


def run(options: Options) -> Results:
    contenders, skipped = _built(options)
    cases = [
        case
        for case in options.cases
        if any(
            one.takes_part(case) and (one.role == "reconq" or one.can_run(case))
            for one in contenders
        )
    ]
    if not cases:
        raise BenchError("none of the chosen contenders can run any of the chosen rows")
    results = _begin(options, contenders, skipped)
    recording = options.root / "bench" / "data" / "pods.jsonl.gz"
    pod_keys.export(recording, programs_in(options.root) / "pod-keys.txt")

    method, raw = results["method"], results["raw"]
    print(table.header(method["runs"]), flush=True)
    for case in announced([case for case in cases if case.name not in raw], method["runs"]):
        raw[case.name] = _measure_or_void(case, contenders, results)
        results["rows"] = judge(cases, raw)
        if options.full:
            save(results, checkpoint_in(options.root))
        for row in results["rows"]:
            if (row["workload"], row["keys"]) == (case.workload.name, case.keys):
                print(*table.lines(row, method), sep="\n", flush=True)
        if not case.workload.figures and not raw[case.name]["void"]:
            print(f"{case.name}: ran; it gives only a chart", flush=True)
    print("", *table.summary(results), sep="\n", flush=True)
    return results

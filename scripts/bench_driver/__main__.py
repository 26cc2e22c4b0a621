"""The entry point, which scripts/bench calls once to plan and once to run."""

import signal
import sys
from collections.abc import Sequence

from . import provenance, report, suite
from .contenders import RunError
from .options import Options, parse
from .progress import say
from .results import BenchError, amend, load, save


def _plan(options: Options) -> list[str]:
    """What scripts/bench must prepare."""
    if options.report:
        return ["charts"]
    # A resumed run is past the Kubernetes informer, which goes first.
    kube = ["kube"] if options.full and not options.resume else []
    charts = ["charts"] if options.full or options.amend else []
    return ["programs", *options.contenders, *charts, *kube]


def _act(options: Options) -> int:
    reports = options.root / "perf-reports"
    checkpoint = suite.checkpoint_in(options.root)
    if options.resume and not checkpoint.exists():
        raise BenchError("--resume: there is no unfinished run")
    if options.report and not (reports / "results.json").exists():
        raise BenchError("--report: there is no perf-reports/results.json; a full run writes it")
    if options.plan:
        print(*_plan(options))
        return 0
    if options.report:
        report.write(load(reports / "results.json"), reports)
        return 0

    results = suite.run(options)
    failed = any(measurement["void"] for measurement in results["raw"].values())
    if options.amend and not failed:
        whole = load(reports / "results.json")
        amend(whole, results)
        save(whole, reports / "results.json")
        report.write(whole, reports)
    if options.full:
        save(results, reports / "results.json")
        report.write(results, reports)
        if failed:
            say("--resume runs the void rows again")
        else:
            checkpoint.unlink()
    return 1 if failed else 0


def main(arguments: Sequence[str]) -> int:
    options = parse(arguments, provenance.cores())
    try:
        return _act(options)
    except RunError as error:
        say(f"{error}\n{error.output}".rstrip())
    except (BenchError, OSError) as error:
        say(str(error))
    except KeyboardInterrupt:
        saved = options.full and suite.checkpoint_in(options.root).exists()
        say("interrupted; --resume carries on" if saved else "interrupted")
        return 130
    return 1


if __name__ == "__main__":
    # As an exception, a request to stop also ends the program that is being measured.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(sys.argv[1:]))

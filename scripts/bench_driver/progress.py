"""Says on stderr how far a run has come, and how long the rest may take."""

import math
import sys
import time
from collections.abc import Iterator, Sequence

from .workloads import Case

# Keeps the first few cases from swinging the estimate.
_PRIOR_SECONDS = 60


def say(message: str) -> None:
    print(f"scripts/bench: {message}", file=sys.stderr, flush=True)


def announced(cases: Sequence[Case], runs: int) -> Iterator[Case]:
    """Yields each case, after a line that scales the guesses by the pace so far."""
    guesses = [case.workload.seconds * min(runs, case.workload.most_runs or runs) for case in cases]
    start = time.monotonic()
    for done, case in enumerate(cases):
        elapsed = time.monotonic() - start
        pace = (elapsed + _PRIOR_SECONDS) / (sum(guesses[:done]) + _PRIOR_SECONDS)
        left = math.ceil(pace * sum(guesses[done:]) / 60)
        say(
            f"[{done + 1}/{len(cases)}] {case.name}: {elapsed / 60:.0f} min gone, about {left} left"
        )
        yield case

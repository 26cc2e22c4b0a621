"""The cost of an operation on each hot path, and the file that records it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


class GuardError(Exception):
    """The guard could not reach a verdict."""


@dataclass(frozen=True)
class Cost:
    instructions: float | None  # None if they were not counted.
    locked: float | None  # Locked instructions; None as above.
    allocations: float


@dataclass(frozen=True)
class Budgets:
    toolchain: str
    cases: dict[str, Cost]


def load(path: Path) -> Budgets:
    try:
        data = json.loads(path.read_text())
        cases = {
            name: Cost(
                float(cost["instructions"]), float(cost["locked"]), float(cost["allocations"])
            )
            for name, cost in data["cases"].items()
        }
        return Budgets(str(data["toolchain"]), cases)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise GuardError(f"cannot read {path} ({error!r}); --record rewrites it") from error


def save(path: Path, budgets: Budgets) -> None:
    path.write_text(json.dumps(asdict(budgets), indent=2) + "\n")

"""Runs clang-tidy, with clang's own warnings, on each C++ source of the project.

scripts/lint calls it from the root. It checks the build's translation units, most of which include
all the sources of a target.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
SOURCE_FOLDERS = ("bench", "engine", "examples", "stress", "tests")
# For sources that the build does not compile, as in tests/packaging.
DEFAULT_FLAGS = ("-std=c++20", "-Iinclude")

# The static analyzer takes minutes on GoogleTest's macros, so it runs on shipped code only.
ANALYZED_FOLDERS = ("engine", "bench/replay")
ANALYZER_OPTIONS = (
    # Not the opt-in checkers, which object to cache-line padding, nor those for other platforms.
    "--checks="
    + ",".join(
        f"clang-analyzer-{family}.*"
        for family in ("core", "cplusplus", "deadcode", "security", "unix")
    ),
    # At the default depth, fifteen times this, one of the engine's files takes a minute.
    *(f"--extra-arg={a}" for a in ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=15000")),
)


@dataclass(frozen=True)
class Unit:
    sources: list[Path]
    flags: tuple[str, ...]


def sources_of(compiled: Path) -> list[Path]:
    """The file itself or, for one of CMake's unity files, those that it includes."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]


def find_units(build: Path, folders: list[str]) -> list[Unit]:
    """Puts each source in the first unit that has it: the engine is compiled again for tests."""
    unseen = {path.resolve() for folder in folders for path in Path(folder).rglob("*.cpp")}
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])  # COMPILER FLAG... -o OBJECT -c SOURCE
        compiled = [path.resolve() for path in sources_of(Path(entry["file"]))]
        if sources := [path for path in compiled if path in unseen]:
            units.append(Unit(sources, tuple(words[1 : words.index("-o")])))
            unseen.difference_update(sources)
    return units + [Unit([source], DEFAULT_FLAGS) for source in sorted(unseen)]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def join(sources: list[Path], scratch: Path) -> Path:
    # The analyzer looks into included .cpp files only from a file with this name.
    joined = scratch / "UnifiedSource.cpp"
    joined.write_text(
        "".join(f'#include "{path}"  // NOLINT(bugprone-suspicious-include)\n' for path in sources)
    )
    return joined


def check(unit: Unit) -> bool:
    first = unit.sources[0].relative_to(Path.cwd().resolve())
    analyzed = any(first.is_relative_to(folder) for folder in ANALYZED_FOLDERS)
    start = time.monotonic()
    # A joined file is outside the checkout, so it is given its sources' configuration.
    config = run(CLANG_TIDY, "--dump-config", first, "--")
    config.check_returncode()
    options = [f"--config={config.stdout}", *(ANALYZER_OPTIONS if analyzed else ())]
    with tempfile.TemporaryDirectory() as scratch:
        source = join(unit.sources, Path(scratch)) if len(unit.sources) > 1 else first
        done = run(CLANG_TIDY, "--quiet", *options, source, "--", *unit.flags)
    passed = done.returncode == 0
    sys.stdout.write(
        f"{'' if passed else done.stdout + done.stderr}{'ok' if passed else 'FAILED':<6} "
        f"{time.monotonic() - start:4.0f} s  {first} (sources: {len(unit.sources)})\n"
    )
    sys.stdout.flush()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with compile_commands.json")
    parser.add_argument("folders", nargs="*", default=SOURCE_FOLDERS, help="relative to the root")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    units = find_units(options.build, options.folders)
    if not units:
        parser.error("no sources found")
    # The largest go first, so that no core is left with a long one at the end.
    units.sort(key=lambda unit: len(unit.sources), reverse=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(check, units))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

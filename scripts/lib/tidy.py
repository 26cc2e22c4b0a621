"""Runs clang-tidy on each C++ source of the project. scripts/lint calls it from the root.

Nearly all of clang-tidy's time on a file goes on system headers. So sources that share a folder and
flags are checked as one translation unit, where they compile as one.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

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
class Group:
    sources: list[Path]
    flags: tuple[str, ...]


def flags_by_source(build: Path) -> dict[Path, tuple[str, ...]]:
    """Keeps a file's first command: the engine is compiled a second time, for tests."""
    flags: dict[Path, tuple[str, ...]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])  # COMPILER FLAG... -o OBJECT -c SOURCE
        # Compiler warnings are the build's job, and joining sources would make up new ones.
        flags.setdefault(Path(entry["file"]), (*words[1 : words.index("-o")], "-w"))
    return flags


def find_groups(build: Path, folders: list[str]) -> list[Group]:
    flags = flags_by_source(build)
    groups: defaultdict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for source in sorted(path for folder in folders for path in Path(folder).rglob("*.cpp")):
        groups[source.parent, flags.get(source.resolve(), DEFAULT_FLAGS)].append(source)
    return [Group(sources, shared) for (_, shared), sources in groups.items()]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def join(group: Group, scratch: Path) -> Path | None:
    """Writes a file that includes the whole group. None if the sources' private names clash."""
    # The analyzer looks into included .cpp files only from a file with this name.
    unit = scratch / "UnifiedSource.cpp"
    unit.write_text(
        "".join(
            f'#include "{source.resolve()}"  // NOLINT(bugprone-suspicious-include)\n'
            for source in group.sources
        )
    )
    if run("clang++-19", *group.flags, "-fsyntax-only", "-Wfatal-errors", unit).returncode != 0:
        return None
    return unit


def check(group: Group) -> bool:
    first = group.sources[0]
    analyzed = any(first.is_relative_to(folder) for folder in ANALYZED_FOLDERS)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        unit = join(group, Path(scratch)) if len(group.sources) > 1 else None
        # The joined file is outside the checkout, so it is given its sources' configuration.
        config = run("clang-tidy-19", "--dump-config", first, "--")
        config.check_returncode()
        options = [f"--config={config.stdout}", *(ANALYZER_OPTIONS if analyzed else ())]
        results = [
            run("clang-tidy-19", "--quiet", *options, source, "--", *group.flags)
            for source in ([unit] if unit else group.sources)
        ]
    findings = "".join(done.stdout + done.stderr for done in results if done.returncode != 0)
    passed = all(done.returncode == 0 for done in results)
    sys.stdout.write(
        f"{findings}{'ok' if passed else 'FAILED':<6} {time.monotonic() - start:4.0f} s  "
        f"{first.parent} (sources: {len(group.sources)}, translation units: {len(results)})\n"
    )
    sys.stdout.flush()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with compile_commands.json")
    parser.add_argument("folders", nargs="*", default=SOURCE_FOLDERS, help="relative to the root")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    groups = find_groups(options.build, options.folders)
    if not groups:
        parser.error("no sources found")
    # The largest go first, so that no core is left with a long one at the end.
    groups.sort(key=lambda group: len(group.sources), reverse=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(check, groups))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

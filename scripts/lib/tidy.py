"""Runs clang-tidy once on each C++ source of the project. scripts/lint calls it from the root."""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

SOURCE_FOLDERS = ("bench", "engine", "examples", "stress", "tests")
# The static analyzer takes minutes on GoogleTest's macros, so it runs on shipped code only.
ANALYZED_FOLDERS = ("engine", "bench/replay")


def write_database(build: Path) -> Path:
    """Keeps one command a file: the engine is compiled twice, and clang-tidy would check both."""
    commands: dict[str, dict[str, str]] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        commands.setdefault(command["file"], command)
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))
    return database


def tidy(database: Path, source: Path) -> bool:
    command = ["clang-tidy-19", "--quiet", "-p", str(database), str(source)]
    analyzed = any(source.is_relative_to(folder) for folder in ANALYZED_FOLDERS)
    if analyzed and not source.stem.endswith("_test"):
        command.append("--checks=clang-analyzer-*")
    start = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    passed = done.returncode == 0
    line = f"{time.monotonic() - start:5.1f} s  {source}"
    sys.stdout.write(f"{line}\n" if passed else f"{line}: FAILED\n{done.stdout}{done.stderr}")
    sys.stdout.flush()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    # A source that this build does not compile, as in tests/packaging, borrows a neighbour's flags.
    sources = sorted(source for folder in SOURCE_FOLDERS for source in Path(folder).rglob("*.cpp"))
    if not sources:
        parser.error("no sources found: run it from the root of the checkout")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(partial(tidy, write_database(options.build)), sources))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""What a run was made on and from. Nothing here names the host, the user or a path."""

import hashlib
import os
import platform
import re
import subprocess
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from .contenders import Contender, Peer
from .results import FORMAT, BenchError, Method, Results


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _find(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else "unknown"


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _output(*command: str | Path, **environment: str) -> str:
    """Both streams, or nothing if the command fails."""
    try:
        return subprocess.check_output(
            command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            env=os.environ | environment,
            text=True,
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.SubprocessError):
        return ""


def hardware() -> dict[str, str]:
    cpu = _output("lscpu", LC_ALL="C")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    huge_pages = _read("/sys/kernel/mm/transparent_hugepage/enabled")
    return {
        "processor": _find(r"^\s*Model name:\s*(.+)", cpu),
        "architecture": platform.machine(),
        "cores": str(cores()),
        "threads a core": _find(r"^\s*Thread\(s\) per core:\s*(.+)", cpu),
        "L2 cache": _find(r"^\s*L2(?: cache)?:\s*(.+)", cpu),
        "L3 cache": _find(r"^\s*L3(?: cache)?:\s*(.+)", cpu),
        "memory": f"{memory / 2**30:.0f} GiB",
        "virtual machine": "yes" if "Hypervisor vendor" in cpu else "not detected",
        "transparent huge pages": _find(r"\[(\w+)\]", huge_pages),
    }


def versions(
    programs: Path, contenders: Sequence[Contender], on_jemalloc: tuple[str, str]
) -> dict[str, str]:
    """`on_jemalloc` is a program that links it, and an argument that makes that return at once."""
    # CMake leaves one of these for each version of itself that has configured the directory.
    found = programs.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")
    compiler = _read(max(found, key=lambda path: path.stat().st_mtime, default=os.devnull))
    jemalloc = _output(programs / on_jemalloc[0], on_jemalloc[1], MALLOC_CONF="stats_print:true")
    return {
        "system": _find(r'^PRETTY_NAME="?([^"\n]+)', _read("/etc/os-release")),
        # The rest of a kernel's release is free text.
        "Linux": _find(r"^([\d.]+)", platform.release()),
        "C++ compiler": " ".join(
            _find(rf'^set\(CMAKE_CXX_COMPILER_{part} "(.+)"', compiler)
            for part in ("ID", "VERSION")
        ),
        "C library": " ".join(platform.libc_ver()).strip() or "unknown",
        "jemalloc": _find(r'^Version: "?([\d.]+)', jemalloc),
        **{one.name: one.version() for one in contenders if isinstance(one, Peer)},
    }


def today() -> str:
    return datetime.now(timezone.utc).date().isoformat()


def checkout(root: Path) -> tuple[str, bool]:
    """The commit, and whether anything but the reports differs from it."""
    commit = _find(r"^([0-9a-f]{40,})$", _output("git", "-C", root, "rev-parse", "HEAD"))
    changes = _output("git", "-C", root, "status", "--porcelain", "--", ".", ":!perf-reports")
    return commit, bool(changes)


def begin(
    root: Path, programs: Path, contenders: Sequence[Contender], skipped: list[str], method: Method
) -> Results:
    """Results that have no rows yet."""
    commit, dirty = checkout(root)
    return Results(
        format=FORMAT,
        date=today(),
        commit=commit,
        dirty=dirty,
        hardware=hardware(),
        versions=versions(programs, contenders, ("reconq-bench", "--benchmark_list_tests")),
        programs={
            one.program.name: hashlib.sha256(one.program.read_bytes()).hexdigest()
            for one in contenders
        },
        skipped=skipped,
        method=method,
        rows=[],
        raw={},
    )


def check_same(saved: Results, now: Results) -> None:
    """Raises BenchError unless the runs in `saved` are comparable with runs made now."""
    for what, before, after in (
        ("commit", {"commit": saved["commit"]}, {"commit": now["commit"]}),
        ("machine", saved["hardware"], now["hardware"]),
        ("set of versions", saved["versions"], now["versions"]),
        ("build", saved["programs"], now["programs"]),
    ):
        for name in before | after:
            if before.get(name) != after.get(name):
                raise BenchError(
                    f"cannot resume a run from a different {what}: "
                    f"{name} was {before.get(name, 'absent')}, and is {after.get(name, 'absent')}"
                )

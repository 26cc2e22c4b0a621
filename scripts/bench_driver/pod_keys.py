"""Hands the recorded pod stream to the programs, so that none of them needs a JSON reader."""

import gzip
import json
import os
from pathlib import Path

from .results import BenchError


def export(recording: Path, destination: Path) -> None:
    """Writes one key an event, and names the file in the environment that the programs inherit."""
    try:
        with gzip.open(recording, "rt", encoding="utf-8") as lines:
            events = [json.loads(line) for line in lines if line.strip()]
        pods = [event["object"]["metadata"] for event in events if event["type"] != "BOOKMARK"]
        keys = "".join(f"{pod['namespace']}/{pod['name']}\n" for pod in pods)
    except (OSError, EOFError, ValueError, KeyError) as error:
        raise BenchError(f"cannot read the pod stream {recording}: {error}") from error
    destination.write_text(keys, encoding="utf-8")
    os.environ["RECONQ_POD_KEYS"] = str(destination)

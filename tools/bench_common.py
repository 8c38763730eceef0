"""What the parts of `make bench` share."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from statistics import median

Figures = dict[str, float]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the median time, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def run_python(*arguments: object) -> Figures:
    """Time a new Python process. Its peak memory starts from this one's, so that must be low."""
    command, quiet = [sys.executable, *map(str, arguments)], subprocess.DEVNULL
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"seconds": time.perf_counter() - start, "peak MB": peak_mb}


def run_command(*arguments: object) -> Figures:
    """Run `tilescribe` as a user would, start-up included."""
    return run_python("-m", "tilescribe.cli", *arguments)


def report(name: str, figures: Mapping[str, float]) -> None:
    """Print figures as a line of JSON."""
    print(json.dumps({name: {key: round(value, 2) for key, value in figures.items()}}), flush=True)

"""Each contender runs in a process of its own, so that its peak memory is its own."""

import multiprocessing
import platform
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

MEMORY_CAP = 16 << 30


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # the process's peak, with its input and its libraries
    value: object


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss starts at the parent's size
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _in_child(function, load, repeats, warm_rows):
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("ignore")
    inputs = load()
    if warm_rows:
        function(*(array[:warm_rows] for array in inputs))
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function(*inputs)
        times.append(time.perf_counter() - start)
    return Measured(min(times), peak_megabytes(), value)


def measure(function, load, repeats=1, warm_rows=3000):
    """The best time of function(*load()), after a small call that imports and loads its code."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_in_child, function, load, repeats, warm_rows).result()


def race(contenders, rounds, **options):
    """Contenders take turns, so that a slow spell of the machine falls on all of them."""
    runs = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (function, load) in contenders.items():
            runs[name].append(measure(function, load, **options))
    return {
        name: sorted(found, key=lambda m: m.seconds)[len(found) // 2]
        for name, found in runs.items()
    }


def describe_machine(*packages):
    from corank._core.machine import available_cores

    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    print(
        f"{platform.machine()}, {available_cores()} cores, "
        f"Python {platform.python_version()}, {versions}"
    )


def table(title, header):
    print(f"\n{title}\n")
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)

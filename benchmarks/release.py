"""The command of this checkout beside that of the last release. See docs/performance.md."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inputs
import numpy as np
from harness import describe_machine, row, table

RELEASE = "bee8107"
CHECKOUT = Path(__file__).resolve().parents[1]
# The points, the options of the release, and those of this checkout.
WORKS = {
    "exact": (20_000, [], []),
    "small": (20_000, [], ["--quick"]),
    "medium": (100_000, ["--sample", "2000"], ["--quick"]),
    "million": (1_000_000, ["--sample", "2000"], ["--quick"]),
}


def released_source(folder):
    if not (folder / "src").exists():
        archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "src"


def run(source, arguments, folder):
    """The seconds and the peak megabytes of one whole process."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "corank", *arguments],
        env=os.environ | {"PYTHONPATH": str(source)},
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"corank {' '.join(arguments)} failed with the source in {source}.")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def assess(n, folder):
    """The command for n points of 50 columns in 30 clusters, and their map."""
    names = [f"{side}{n}.npy" for side in "XY"]
    if not (folder / names[1]).exists():
        for name, array in zip(names, inputs.atlas(n, 50), strict=True):
            np.save(folder / name, array)
    return ["assess", *names]


def side_by_side(work, old, folder, rounds):
    n, before, now = WORKS[work]
    contenders = [(old, assess(n, folder) + before), (CHECKOUT / "src", assess(n, folder) + now)]
    found = [[run(*one, folder) for one in contenders] for _ in range(rounds)]
    (old_seconds, old_peak), (seconds, peak) = np.min(found, axis=0)
    row(
        f"{n:,}",
        " ".join(before) or "exact",
        " ".join(now) or "exact",
        *(f"{x:.1f}" for x in (old_seconds, seconds, old_seconds / seconds)),
        *(f"{x:,.0f}" for x in (old_peak, peak)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=WORKS)
    parser.add_argument("--rounds", type=int, default=3, help="the first of them may compile")
    parser.add_argument("--folder", type=Path, help="keep the inputs and the compiled release here")
    options = parser.parse_args()
    describe_machine()
    table(
        "corank assess DATA MAP",
        ["points", "release", "now", "release, s", "now, s", "times faster", "release, MB", "MB"],
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        for work in options.only or WORKS:
            side_by_side(work, released_source(folder), folder, options.rounds)

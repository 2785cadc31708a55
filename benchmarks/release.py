"""This checkout beside the last release, each as a whole process. See docs/performance.md."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import inputs
import numpy as np
from harness import describe_machine, row, table

RELEASE = "5aa488e"
CHECKOUT = Path(__file__).resolve().parents[1]
REPORT = ["--report", "report.html", "--force"]
# It prints the seconds of the call alone, which then count in place of the process's.
WIDE = """
import time, corank, numpy as np
X, Y = np.load("wide-X.npy"), np.load("wide-Y.npy")
corank.assess(X[:4000], Y[:4000], progress=False)
began = time.perf_counter()
corank.assess(X, Y, progress=False)
open("seconds", "w").write(str(time.perf_counter() - began))
"""


def command(*arguments):
    return ["-m", "corank", *map(str, arguments)]


def arrays(make, n, d, folder, name):
    names = [f"{name}-{side}.npy" for side in "XY"]
    if not (folder / names[1]).exists():
        for path, array in zip(names, make(n, d), strict=True):
            np.save(folder / path, array)
    return names


def points(n, *options):
    return lambda folder: command("assess", *arrays(inputs.atlas, n, 50, folder, n), *options)


def pbmc3k(_):
    if public := os.environ.get("CORANK_PUBLIC_DATA"):
        return command("assess", Path(public, "pbmc3k.h5ad"), "--labels", "cell_type", *REPORT)
    return None


def atlas(folder):
    if not (folder / "atlas.h5ad").exists():
        inputs.atlas_of_cells(200_000).write_h5ad(folder / "atlas.h5ad")
    return command("assess", "atlas.h5ad", "--quick", "--labels", "cell_type", *REPORT)


def wide(folder):
    arrays(inputs.clusters, 10_000, 784, folder, "wide")
    return ["-c", WIDE]


def seurat(folder):
    if not (folder / "cells.rds").exists():
        if not shutil.which("Rscript"):
            return None
        script = Path(__file__).with_name("seurat_object.R")
        subprocess.run(["Rscript", script, "20000", folder / "cells.rds"], check=True)
    return ["-c", "import corank; corank.read('cells.rds::pca')"]


WORKS = {
    "first": ("the first run ever, 20,000 points", points(20_000)),
    "exact": ("20,000 points, exact", points(20_000)),
    "small": ("20,000 points, `--quick`", points(20_000, "--quick")),
    "pbmc3k": ("`pbmc3k.h5ad` with labels and a report", pbmc3k),
    "atlas": ("200,000 cells in an `.h5ad`, `--quick`, labels and a report", atlas),
    "million": ("a million points, `--quick`", points(1_000_000, "--quick")),
    "wide": ("`corank.assess` at all K, 10,000 points of 784 columns", wide),
    "seurat": ("reading a Seurat object of 20,000 cells", seurat),
}


def released_source(folder):
    if not (folder / "src").exists():
        archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    for source in (folder / "src", CHECKOUT / "src"):  # as installing does
        compileall.compile_dir(source / "corank", quiet=1)
    return folder / "src"


def run(source, arguments, folder, *, is_first):
    """The seconds and the peak megabytes of one whole process."""
    own_seconds = folder / "seconds"
    own_seconds.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as no_kernels:
        settings = {"PYTHONPATH": str(source)}
        if is_first:
            settings["NUMBA_CACHE_DIR"] = no_kernels
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            env=os.environ | settings,
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed with the source in {source}.")
    if own_seconds.exists():
        seconds = float(own_seconds.read_text())
    return seconds, usage.ru_maxrss / 1024


def side_by_side(work, old, folder, rounds):
    title = WORKS[work][0]
    # Another process makes the inputs, since a child's peak memory starts at its parent's size.
    with ProcessPoolExecutor(1) as pool:
        arguments = pool.submit(_arguments, work, folder).result()
    if arguments is None:
        row(title, "skipped: it needs CORANK_PUBLIC_DATA, or R with SeuratObject")
        return
    sources = old, CHECKOUT / "src"
    found = [
        [run(source, arguments, folder, is_first=work == "first") for source in sources]
        for _ in range(rounds)
    ]
    (old_seconds, old_peak), (seconds, peak) = np.min(found, axis=0)
    row(
        title,
        f"{seconds:.1f}",
        f"{peak:,.0f}",
        f"{old_seconds:.1f}",
        f"{old_peak:,.0f}",
        f"{old_seconds / seconds:.2f}",
    )


def _arguments(work, folder):
    return WORKS[work][1](folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=WORKS)
    parser.add_argument("--rounds", type=int, default=3, help="the first of them may compile")
    parser.add_argument("--folder", type=Path, help="keep the inputs and the compiled release here")
    options = parser.parse_args()
    describe_machine()
    table(
        "The best of the rounds",
        ["work", "seconds", "peak MB", "release, s", "release, MB", "times faster"],
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        for work in options.only or WORKS:
            side_by_side(work, released_source(folder), folder, options.rounds)

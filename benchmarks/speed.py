"""corank beside scikit-learn and ZADU, on the same arrays and cores. See docs/performance.md."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from harness import describe_machine, measure, race, row, table

import corank
from corank._core.machine import available_cores

N, K, WIDTHS = 10_000, 12, (50, 784)


def scikit_learn(X, Y):
    from sklearn.manifold import trustworthiness

    return trustworthiness(X, Y, n_neighbors=K)


def zadu(X, Y):
    from zadu import zadu

    criteria = [{"id": name, "params": {"k": K}} for name in ("tnc", "mrre", "lcmc")]
    return zadu.ZADU(criteria, X).measure(Y)[0]["trustworthiness"]


def trustworthiness(X, Y):
    return corank.trustworthiness(X, Y, n_neighbors=K)


def up_to_k(X, Y):
    return corank.assess(X, Y, up_to_k=K, progress=False).trustworthiness.at(K)


def all_k(X, Y):
    return corank.assess(X, Y, progress=False).trustworthiness.at(K)


def bare_product(dtype, X, Y):
    X = X.astype(dtype)
    out = np.empty((500, len(X)), dtype)
    for start in range(0, len(X), 500):
        np.matmul(X[start : start + 500], X.T, out=out)


def bare_sort(X, Y):
    """As many 32-bit keys as both spaces have distances."""
    keys = np.random.default_rng(0).integers(2**32, size=(20, len(X)), dtype=np.uint32)
    with ThreadPoolExecutor(available_cores()) as pool:
        list(pool.map(lambda _: np.sort(keys).size, range(2 * len(X) // len(keys))))


OURS = {
    "corank.trustworthiness": trustworthiness,
    "corank.assess, up to K": up_to_k,
    "corank.assess, all K": all_k,
}
FLOORS = {
    "bare product, float32": partial(bare_product, np.float32),
    "bare product, float64": partial(bare_product, np.float64),
    "bare sort": bare_sort,
}


def peers(folder, options):
    for make in (inputs.clusters, inputs.photographs):
        for d in WIDTHS:
            load = inputs.stored(make, N, d, folder)
            contenders = {"scikit-learn": scikit_learn, **OURS, **FLOORS}
            found = race(
                {name: (f, load) for name, f in contenders.items()}, options.rounds, repeats=2
            )
            if not options.no_zadu and make is inputs.clusters:
                found["ZADU, five criteria"] = measure(zadu, load, warm_rows=200)
            narrow, wide, sort = (found[name].seconds for name in FLOORS)
            floors = dict(zip(OURS, (narrow, narrow, wide + sort), strict=True))
            header = [
                "",
                "seconds",
                "peak MB",
                "times faster than scikit-learn",
                "times the floor",
                "trustworthiness",
            ]
            table(f"{make.__name__}, N = {N:,}, D = {d}, K = {K}", header)
            for name, (seconds, megabytes, value) in found.items():
                row(
                    name,
                    f"{seconds:.2f}",
                    f"{megabytes:,.0f}",
                    f"{found['scikit-learn'].seconds / seconds:.2f}",
                    f"{seconds / floors[name]:.2f}" if name in floors else "",
                    "" if value is None else f"{value:.9f}",
                )


def hard(folder, options):
    cases = [
        inputs.clusters,
        inputs.far_outlier,
        inputs.integer_lattice,
        inputs.decimal_lattice,
        inputs.hundred_points,
        inputs.half_one_point,
    ]
    for d in WIDTHS:
        loads = {make.__name__: inputs.stored(make, N, d, folder) for make in cases}
        found = [
            race({case: (f, load) for case, load in loads.items()}, options.rounds)
            for f in OURS.values()
        ]
        table(f"Hard cases, N = {N:,}, D = {d}: time against the clusters'", ["", *OURS])
        for case in list(loads)[1:]:
            row(
                case, *(f"{times[case].seconds / times['clusters'].seconds:.2f}" for times in found)
            )


def large(folder, options):
    loads = {n: inputs.stored(inputs.clusters, n, 50, folder) for n in (N, 70_000)}
    before, big, after = (measure(all_k, loads[n], 1 if n > N else 5) for n in (N, 70_000, N))
    small = before._replace(seconds=(before.seconds + after.seconds) / 2)
    table("All K, D = 50", ["N", "seconds", "peak MB", "ns for a pair"])
    for n, found in zip(loads, (small, big), strict=True):
        row(
            f"{n:,}",
            f"{found.seconds:.2f}",
            f"{found.megabytes:,.0f}",
            f"{found.seconds / n**2 * 1e9:.1f}",
        )


def start(folder, options):
    def seconds(code, repeats=7, **environment):
        times = []
        for _ in range(repeats):
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", code],
                env=os.environ | environment,
                check=True,
                capture_output=True,
            )
            times.append(time.perf_counter() - began)
        return f"{min(times):.2f}"

    data = "import corank, numpy; X = numpy.random.default_rng(0).random((1000, 50)); "
    one_function = folder / "one_function.py"
    one_function.write_text("import numba\nnumba.njit(cache=True)(lambda x: x)(1)\n")
    table("Whole processes", ["", "seconds"])
    row("corank --help", seconds("from corank.cli import main; main(['--help'])"))
    row("import numba", seconds("import numba"))
    row(
        "import numba and call one cached function",
        seconds("import one_function", PYTHONPATH=str(folder)),
    )
    for name in ("assess", "trustworthiness"):
        code = f"{data}corank.{name}(X, X[:, :2])"
        row(f"corank.{name} of 1,000 points", seconds(code))
        row(
            "the same on first use",
            seconds(code, 1, NUMBA_CACHE_DIR=str(folder / name)),
        )


PARTS = {part.__name__: part for part in (peers, hard, large, start)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-zadu", action="store_true", help="it takes minutes")
    options = parser.parse_args()
    describe_machine("scikit-learn", *([] if options.no_zadu else ["zadu"]))
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only or PARTS:
            PARTS[name](Path(folder), options)

"""Millions of points, checkpoints and a cluster. See docs/large-data.md."""

import argparse
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from harness import describe_machine, measure, peak_megabytes, row, table

import corank


def assess(X, Y, save=None, **options):
    a = corank.assess(X, Y, progress=False, **options)
    if save:
        a.save(save)
    return a.auc, a.auc_interval


def mapped(folder, n):
    return [np.load(folder / f"{side}{n}.npy", mmap_mode="r") for side in "XY"]


def write_clusters(folder, n, dtype):
    X, Y = (
        np.lib.format.open_memmap(folder / f"{side}{n}.npy", "w+", dtype, (n, d))
        for side, d in (("X", 50), ("Y", 2))
    )
    some = inputs.clusters(5000, 50)
    axes, rng = np.linalg.lstsq(*some)[0], np.random.default_rng(1)
    centres = np.random.default_rng(0).uniform(-10, 10, (10, 50))
    for start in range(0, n, 100_000):
        part = centres[rng.integers(10, size=100_000)] + rng.normal(size=(100_000, 50))
        X[start : start + 100_000], Y[start : start + 100_000] = part, part @ axes
    return (X.nbytes + Y.nbytes) / 1e6


def sampled(folder, n, dtype, rows):
    small = partial(measure, assess, inputs.stored(inputs.clusters, 10_000, 50, folder), 5)
    megabytes = write_clusters(folder, n, dtype)
    before = small()
    large = measure(
        partial(assess, sample=rows, save=folder / "run.npz"),
        partial(mapped, folder, n),
        warm_rows=100_000 if n < 2e6 else 0,
    )
    per_pair = (before.seconds + small().seconds) / 2 / 10_000**2
    table(
        f"N = {n:,}, D = 50, {dtype} memory map of {megabytes:,.0f} MB, {rows:,} rows, all K",
        [
            "seconds",
            "time per pair against N = 10,000",
            "peak MB beside the input",
            "saved MB",
            "auc",
        ],
    )
    auc, (low, high) = large.value
    row(
        f"{large.seconds:.0f}",
        f"{large.seconds / (n * rows) / per_pair:.2f}",
        f"{large.megabytes - megabytes:,.0f}",
        f"{(folder / 'run.npz').stat().st_size / 1e6:.2f}",
        f"{auc:.4f} ({low:.4f} to {high:.4f})",
    )


def million(folder):
    sampled(folder, 1_000_000, "float64", 2000)


def ten_million(folder):
    sampled(folder, 10_000_000, "float32", 600)


def timed(call):
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def cluster(folder):
    import psutil
    from distributed import Client, LocalCluster

    def traffic():
        return (
            next(
                c
                for name, c in psutil.net_io_counters(pernic=True).items()
                if name.startswith("lo")
            ).bytes_sent
            / 1e6
        )

    header = [
        "N",
        "D",
        "rows",
        "2 threads, s",
        "with a checkpoint, s",
        "2 workers, s",
        "ratio",
        "model, s",
        "worker's peak MB",
        "model",
        "traffic MB",
        "model",
    ]
    table("Two one-thread workers beside two threads", header)
    for n, d, rows in ((40_000, 50, 40_000), (20_000, 784, 20_000), (300_000, 50, 3000)):
        X, Y = inputs.clusters(n, d)
        run = partial(assess, X, Y, sample=rows)
        with (
            LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.ERROR,
            ) as workers,
            Client(workers) as client,
        ):
            for backend in (None, client):
                assess(X, Y, sample=24, backend=backend)  # loads the kernels
            before, expected = timed(run)
            sent, tasks = traffic(), []
            there, a = timed(
                partial(
                    corank.assess,
                    X,
                    Y,
                    sample=rows,
                    backend=client,
                    progress=lambda *_, t=tasks: t.append(1),
                )
            )
            sent = traffic() - sent
            assert a.auc == expected[0]
            kept, _ = timed(partial(run, checkpoint=folder / f"{n}-{d}"))
            here = (before + timed(run)[0]) / 2
            peak = max(client.run(peak_megabytes).values())
        model = cost_model(n, d, rows, len(tasks) - 1)
        row(
            f"{n:,}",
            d,
            f"{rows:,}",
            *(f"{x:.1f}" for x in (here, kept, there)),
            f"{there / here:.2f}",
            f"{model[0]:.1f}",
            *(f"{x:,.0f}" for x in (peak, model[1], sent, model[2])),
        )


def cost_model(n, d, rows, tasks, workers=2):
    """Seconds, a worker's megabytes, and megabytes sent: the formulas of docs/large-data.md."""
    data, tally = 8 * n * (d + 2), 36 * n + 500_000
    records = 3500 * rows * (rows < n)
    seconds = rows * n * ((26 if n < 64_000 else 42) + d / 17) / workers / 1e9
    block = min(48 if d < 240 else 192, 25e6 / n) * n
    memory = 200e6 + 3 * data + 17 * block + 3 * tally
    return seconds, memory / 1e6, ((1 + workers) * data + 2 * (tasks * tally + records)) / 1e6


PARTS = {part.__name__: part for part in (million, cluster, ten_million)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    describe_machine("distributed")
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().only or PARTS:
            PARTS[name](Path(folder))

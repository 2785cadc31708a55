"""This checkout beside release 0.2.0, which git unpacks. See docs/performance.md."""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from harness import describe_machine, measure, race, row, table

RELEASE, K = "657b122", 12
CHECKOUT = Path(__file__).resolve().parents[1]
_WARM_ROWS = 12_000  # enough to load the code of every route
_HEADER = ["work", "0.2.0, s", "now, s", "times faster", "peak MB, 0.2.0", "now", "same bits"]


def assess(source, options, X, Y):
    """A digest of the curves and of every point's scores, by the corank in `source`."""
    sys.path.insert(0, str(source))
    import corank

    assert Path(corank.__file__).is_relative_to(source)
    a = corank.assess(X, Y, k=K, progress=False, **options)
    numbers = [a.q_nx.values, a.trustworthiness.values, a.continuity.values, a.matrix.corner]
    numbers += [a.pointwise(K)[name].to_numpy() for name in ("trustworthiness", "continuity")]
    return hashlib.sha256(b"".join(np.ascontiguousarray(x).data for x in numbers)).hexdigest()


def sources(folder):
    if not (folder / "src").exists():
        archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "src", CHECKOUT / "src"


def side_by_side(work, load, folder, rounds, warm_rows=_WARM_ROWS, **options):
    contenders = {source: (partial(assess, source, options), load) for source in sources(folder)}
    old, new = race(contenders, rounds, warm_rows=warm_rows).values()
    row(
        work,
        *(f"{x:.2f}" for x in (old.seconds, new.seconds, old.seconds / new.seconds)),
        *(f"{found.megabytes:,.0f}" for found in (old, new)),
        "yes" if old.value == new.value else "NO",
    )


def fashion(n, d, folder):
    """The images or their first principal components, and one UMAP of 50 components."""
    images, path = inputs.fashion_images(), folder / "fashion.npz"
    if not path.exists():
        from sklearn.decomposition import PCA
        from umap import UMAP

        components = PCA(50, random_state=0).fit_transform(images.astype(np.float32))
        np.savez(path, components=components, umap=UMAP().fit_transform(components))
    made = np.load(path)
    return (images if d == 784 else made["components"])[:n], made["umap"][:n]


def stored_fashion(n, d, folder):
    make = partial(fashion, folder=folder)
    make.__name__ = "fashion"
    return inputs.stored(make, n, d, folder)


def up_to_k(folder, options):
    table(f"up_to_k={K}", _HEADER)
    for work, load in (
        ("30 clusters, 80,000 x 50", inputs.stored(inputs.atlas, 80_000, 50, folder)),
        ("30 clusters, 30,000 x 784", inputs.stored(inputs.atlas, 30_000, 784, folder)),
        ("Fashion-MNIST, 784 bytes", stored_fashion(60_000, 784, folder)),
        ("Fashion-MNIST, 50 components", stored_fashion(60_000, 50, folder)),
        ("one cloud, 40,000 x 50", inputs.stored(inputs.cloud, 40_000, 50, folder)),
        ("one cloud, 20,000 x 784", inputs.stored(inputs.cloud, 20_000, 784, folder)),
    ):
        side_by_side(work, load, folder, options.rounds, up_to_k=K)


def all_k(folder, options):
    table("All K", _HEADER)
    for work, load in (
        ("10,000 x 50", inputs.stored(inputs.clusters, 10_000, 50, folder)),
        ("30,000 x 50", inputs.stored(inputs.clusters, 30_000, 50, folder)),
        ("Fashion-MNIST, 10,000 x 784 bytes", stored_fashion(10_000, 784, folder)),
    ):
        side_by_side(work, load, folder, options.rounds, warm_rows=3000)


def sampled(folder, options):
    table("All K, sampled", _HEADER)
    load = inputs.stored(inputs.clusters, 1_000_000, 50, folder)
    side_by_side("2,000 rows of a million", load, folder, 1, warm_rows=70_000, sample=2000)


def ours(X, Y):
    from corank._engine.search import nearest
    from corank._engine.sources import source_for
    from corank._spaces.validation import as_space

    return nearest(source_for(as_space(X)), np.arange(len(X)), K, os.cpu_count())[:2000]


def pynndescent(X, Y):
    from pynndescent import NNDescent

    return NNDescent(X, n_neighbors=K + 1, random_state=0, n_jobs=-1).neighbor_graph[0][:2000, 1:]


def faiss_flat(X, Y, rows):
    import faiss

    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    return index.search(X[:rows], K + 1)[1][:2000, 1:]


def million(folder, options):
    """Without --whole, those who measure every pair are timed on a part of the rows."""
    n = 1_000_000
    load, (old, new) = inputs.stored(inputs.atlas, n, 50, folder), sources(folder)
    rows = n if options.whole else n // 25
    every = measure(partial(assess, new, {"up_to_k": K}), load, warm_rows=70_000)
    some = {"up_to_k": K, "sample": rows}
    before, now = (measure(partial(assess, s, some), load, warm_rows=70_000) for s in (old, new))
    table(f"Every one of a million points, up_to_k={K}; 0.2.0 on {rows:,} rows, scaled", _HEADER)
    seconds = before.seconds * n / rows
    row(
        "30 clusters, 1,000,000 x 50",
        *(f"{x:.1f}" for x in (seconds, every.seconds, seconds / every.seconds)),
        *(f"{found.megabytes:,.0f}" for found in (before, every)),
        "yes" if before.value == now.value else "NO",
    )
    table(
        f"The {K} nearest of each; FAISS on {rows:,} rows, scaled", ["", "s", "recall", "peak MB"]
    )
    exact = measure(ours, load, warm_rows=_WARM_ROWS)
    for name, found, factor in (
        ("corank", exact, 1),
        ("pynndescent", measure(pynndescent, load, warm_rows=_WARM_ROWS), 1),
        ("FAISS, flat", measure(partial(faiss_flat, rows=rows), load), n / rows),
    ):
        recall = (found.value[:, :, None] == exact.value[:, None]).any(axis=1).mean()
        row(name, f"{found.seconds * factor:.1f}", f"{recall:.4f}", f"{found.megabytes:,.0f}")


def process_seconds(source, arguments, folder, **environment):
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": str(source), **environment},
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - began


def command(folder, options):
    old, new = sources(folder)
    for n in (1000, 40_000):
        for side, array in zip("XY", inputs.atlas(n, 50), strict=True):
            np.save(folder / f"{side}{n}.npy", array)
    bare = "import corank, numpy as np; corank.assess(np.load('X40000.npy'), np.load('Y40000.npy'))"
    large, small = (["-m", "corank", "assess", f"X{n}.npy", f"Y{n}.npy"] for n in (40_000, 1000))

    table("Whole processes", ["", "0.2.0, s", "now, s"])
    works = {
        "bare assess, 40,000 points": ["-c", bare],
        "the command, 40,000 points": large,
        "the command, 1,000 points": small,
    }
    times = {work: [] for work in works}
    for _ in range(options.rounds + 1):  # in turns; the first may compile
        for work, arguments in works.items():
            times[work].append([process_seconds(s, arguments, folder) for s in (old, new)])
    for work, found in times.items():
        row(work, *(f"{seconds:.1f}" for seconds in np.min(found, axis=0)))
    with tempfile.TemporaryDirectory() as empty:
        firsts = [process_seconds(s, small, folder, NUMBA_CACHE_DIR=empty) for s in (old, new)]
    row("the same with nothing compiled", *(f"{seconds:.1f}" for seconds in firsts))


PARTS = {part.__name__: part for part in (up_to_k, all_k, sampled, million, command)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--whole", action="store_true", help="time all of the million: an hour")
    parser.add_argument("--folder", type=Path, help="keep the UMAP and the compiled release here")
    options = parser.parse_args()
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only or PARTS:
            PARTS[name]((options.folder or Path(scratch)).resolve(), options)

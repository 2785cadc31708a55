"""Sammon's mapping and CCA beside scikit-learn's MDS and R's MASS. See docs/reducing.md."""

import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import describe_machine, race, row, table
from inputs import clusters, photographs, stored
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.manifold import MDS

import corank
from corank.reduce.cca import CCA
from corank.reduce.sammon import Sammon


def mds(X, _):
    return MDS(n_init=1, init="classical_mds").fit_transform(X)


def sammon(X, _):
    return Sammon(progress=False).fit_transform(X)


def cca(X, _):
    return CCA(progress=False).fit_transform(X)


def in_r(code, text=""):
    return subprocess.check_output(["Rscript", "-e", code], input=text, text=True)


def stress_of_mass(distances):
    text = io.StringIO()
    np.savetxt(text, squareform(distances))
    code = 'cat(MASS::sammon(as.dist(read.table(file("stdin"))), trace = FALSE)$stress)'
    return float(in_r(code, text.getvalue()))


if __name__ == "__main__":
    describe_machine("scikit-learn")
    if shutil.which("Rscript"):
        table("Sammon's stress", ["data", "MASS", "corank"])
        for name, distances in {
            "iris": pdist(np.unique(load_iris().data, axis=0)),
            "eurodist": np.array(in_r("cat(eurodist)").split(), float),
            "wine, standardised": pdist(load_wine().data, "seuclidean"),
            "500 digits": pdist(load_digits().data[:500]),
        }.items():
            ours = Sammon().fit(corank.Distances(distances)).stress_
            row(name, f"{stress_of_mass(distances):.6f}", f"{ours:.6f}")

    table("Time", ["data", "N", "method", "seconds", "times faster", "peak MB", "auc"])
    with tempfile.TemporaryDirectory() as folder:
        for n, rounds in ((1000, 3), (5000, 1), (20_000, 1)):
            for make in (clusters, photographs):
                load = stored(make, n, 50, Path(folder))
                methods = [mds] * (n <= 5000) + [sammon, cca]
                found = race({f.__name__: (f, load) for f in methods}, rounds, warm_rows=300)
                for name, (seconds, megabytes, Y) in found.items():
                    ratio = f"{found['mds'].seconds / seconds:.1f}" if "mds" in found else ""
                    auc = corank.assess(load()[0], Y, ties="random", progress=False).auc
                    row(
                        make.__name__,
                        n,
                        name,
                        f"{seconds:.2f}",
                        ratio,
                        f"{megabytes:.0f}",
                        f"{auc:.3f}",
                    )

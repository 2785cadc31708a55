"""What does a search lose if sentence vectors are cut short or quantised?

It needs the package sentence-transformers, which fetches its model on first use. The sentences
are the first lines of the docstrings of the libraries that corank itself installs.
"""

import ast
from pathlib import Path

import numpy as np
import pandas
import scipy
import sklearn
from sentence_transformers import SentenceTransformer

import corank


def sentences():
    found = set()
    for package in (np, pandas, scipy, sklearn):
        for path in Path(package.__file__).parent.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    found.add((ast.get_docstring(node) or "").partition("\n")[0])
    return sorted(line for line in found if len(line.split()) >= 5)


def variants(X, largest):
    return {
        "int8": (np.rint(X / largest * 127).astype(np.int8), "dot"),
        "bits": (np.packbits(X > 0, axis=1), "bits"),
        "first 128": (X[:, :128], "cosine"),
        "first 64": (X[:, :64], "cosine"),
    }


if __name__ == "__main__":
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(sentences())
    queries, points = np.split(np.random.default_rng(0).permutation(vectors), [1000])
    largest = abs(vectors).max()
    comparison = corank.compare(
        points,
        {name: corank.Points(Y, metric=m) for name, (Y, m) in variants(points, largest).items()},
        queries=(queries, {name: Y for name, (Y, _) in variants(queries, largest).items()}),
        metric="cosine",
        k=10,
        controls=True,
    )
    print(comparison)

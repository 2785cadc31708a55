"""How small can sentence vectors be, if a search must still find 95% of their neighbours?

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


if __name__ == "__main__":
    plain = {"use_kernels": False}  # or transformers asks for one more package
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", model_kwargs=plain)
    vectors = model.encode(sentences())
    queries, points = np.split(np.random.default_rng(0).permutation(vectors), [1000])
    found = corank.shrink(points, queries=queries, metric="cosine", k=10, target=0.95)
    print(found, found.to_frame().to_string(), sep="\n\n")

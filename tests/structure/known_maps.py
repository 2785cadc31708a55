"""Data whose groups are known, and what the tests ask of a structure."""

import numpy as np

import corank


def blobs(sizes=(200, 200, 200), columns=20, apart=10, seed=0):
    """The data, each point's group, and an honest map."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    noise = rng.normal(size=(len(groups), columns))
    places = noise[:, :2] + 20 * np.c_[groups % 3, groups // 3]
    return noise + apart * np.eye(columns)[::-1][groups], groups, places


def found(X, Y, **options):
    return corank.assess(X, Y, structure=True, **options).structure


def said(X, Y, **options):
    """The entry of the JSON, which has the verdict and the answers."""
    return corank.assess(X, Y, structure=True, **options).to_dict()["embeddings"][0]


def answers(structure, truth):
    """By whether two islands are of one true group."""
    owners = [
        np.bincount(truth[structure.islands == i]).argmax() for i in np.unique(structure.islands)
    ]
    return {
        (bool(owners[g.first] == owners[g.second]), g.answer) for g in structure.gaps.itertuples()
    }


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))

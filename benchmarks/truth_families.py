"""Data whose populations are known, and maps of it with known faults."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    data: np.ndarray
    groups: np.ndarray  # the true population of each point
    flat: np.ndarray  # an honest map of each population by itself, with a spread of about 1
    along: np.ndarray  # a coordinate within the population, at which a map can be cut


def lifted(latent, columns, noise, rng):
    """Turned into more columns, with noise in all of them."""
    columns = max(columns, latent.shape[1])
    turn = np.linalg.qr(rng.normal(size=(columns, latent.shape[1])))[0]
    return latent @ turn.T + noise * rng.normal(size=(len(latent), columns))


def _one(data, flat, along):
    return Case(data, np.zeros(len(data), int), flat / flat.std(axis=0).max(), along)


def _centres(number, columns, apart, rng):
    centres = rng.normal(size=(number, columns))
    if columns < 5:  # a jittered row, since random centres may nearly coincide
        centres = 0.2 * centres + np.arange(number)[:, None] * np.eye(columns)[0]
    lengths = np.linalg.norm(centres[:, None] - centres, axis=2)
    return centres * apart / lengths[lengths > 0].min()


def _groups(shares, n, rng):
    sizes = np.maximum(np.array(shares) / np.sum(shares) * n, 20).astype(int)
    return rng.permutation(np.repeat(np.arange(len(sizes)), sizes))


def _mixture(groups, inner, apart, rng):
    # Noise in many columns lengthens every distance, so a clear gap is wider there.
    apart *= max(1, (inner.shape[1] / 100) ** 0.25)
    data = inner + _centres(groups.max() + 1, inner.shape[1], apart, rng)[groups]
    return Case(data, groups, inner[:, :2] / inner[:, :2].std(), inner[:, 0])


def cloud(n, columns, rng):
    data = rng.normal(size=(n, columns))
    return _one(data, data[:, :2], data[:, 0])


def trajectory(n, columns, rng):
    t = rng.uniform(0, 1, n)
    latent = 10 * np.c_[np.cos(4 * t), np.sin(4 * t), 2 * t][:, :columns]
    return _one(lifted(latent, columns, 0.5, rng), np.c_[t, rng.normal(0, 0.03, n)], t)


def blobs(n, columns, rng):
    groups = _groups([1] * 5, n, rng)
    return _mixture(groups, rng.normal(size=(len(groups), columns)), 10, rng)


def rare(n, columns, rng):
    groups = _groups([1, 1, 0.5, 0.01], n, rng)
    return _mixture(groups, rng.normal(size=(len(groups), columns)), 12, rng)


def sheet(n, columns, rng):
    t, height = np.sqrt(rng.uniform(1.5**2, 4**2, n)) * np.pi, rng.uniform(0, 20, n)
    latent = np.c_[t * np.cos(t), t * np.sin(t), height]
    return _one(lifted(latent, columns, 0.1, rng), np.c_[t**2 / 2, height], t)


def branches(n, columns, rng):
    arm, t = rng.integers(3, size=n), rng.uniform(0, 1, n)
    latent = 20 * t[:, None] * np.c_[np.cos(2.1 * arm), np.sin(2.1 * arm)]
    latent += rng.normal(0, 0.7, (n, 2))
    return _one(lifted(latent, columns, 0.4, rng), latent, latent[:, 0])


def rings(n, columns, rng):
    groups, angle = _groups([1, 2], n, rng), rng.uniform(0, 2 * np.pi, n + 40)
    flat = np.c_[np.cos(angle), np.sin(angle)][: len(groups)]
    flat += rng.normal(0, 0.03, flat.shape)
    latent = flat * np.array([10, 25])[groups, None]
    return Case(lifted(latent, columns, 0.3, rng), groups, flat, flat[:, 0])


def unequal(n, columns, rng):
    groups = _groups([8, 4, 2, 1, 1, 0.5], n, rng)
    inner = rng.normal(size=(len(groups), columns)) / np.arange(1, columns + 1) ** 0.3
    return _mixture(groups, inner * rng.uniform(0.5, 1.5, 6)[groups, None], 14, rng)


def heavy_tails(n, columns, rng):
    groups = _groups([3, 2, 1], n, rng)
    inner = rng.normal(size=(len(groups), columns)) / np.sqrt(
        rng.chisquare(5, (len(groups), 1)) / 5
    )
    return _mixture(groups, inner, 18, rng)


def counts(n, columns, rng):
    """Overdispersed counts of four cell types, normalised and logged as usual."""
    groups, genes = _groups([4, 3, 2, 1], n, rng), max(columns, 200)
    state = rng.normal(size=(len(groups), 2))
    logs = rng.normal(0.5, 1, genes) + 0.15 * state @ rng.normal(size=(2, genes))
    logs += (2 * (rng.random((4, genes)) < 0.15))[groups] + rng.normal(0, 0.3, (len(groups), 1))
    drawn = rng.poisson(np.exp(logs) * rng.gamma(3, 1 / 3, logs.shape))
    return Case(np.log1p(drawn / drawn.mean(axis=1, keepdims=True)), groups, state, state[:, 0])


def uneven_path(n, columns, rng):
    """A winding trajectory that is three times as dense in some stretches as in others."""
    t = rng.uniform(0, 1, 4 * n)
    t = t[rng.random(4 * n) < (2 + np.sin(14 * t)) / 3][:n]
    latent = np.c_[60 * t, 8 * np.sin(7 * t)]
    return _one(lifted(latent, columns, 0.7, rng), np.c_[t, rng.normal(0, 0.03, n)], t)


def hierarchy(n, columns, rng):
    """Three lineages of three types each."""
    groups = _groups([3, 2, 1] * 3, n, rng)
    types = _mixture(groups % 3, rng.normal(size=(len(groups), columns)), 9, rng)
    return types._replace(
        data=types.data + _centres(3, columns, 60, rng)[groups // 3], groups=groups
    )


# No constant was chosen on the second of these.
TUNED = [cloud, trajectory, blobs, rare]
HELD_OUT = [sheet, branches, rings, unequal, heavy_tails, counts, uneven_path, hierarchy]


def honest(case):
    """Each population by itself, on a grid."""
    return case.flat + 25 * np.c_[case.groups % 3, case.groups // 3]


def cut(case):
    """The largest population in three."""
    own = case.groups == np.bincount(case.groups).argmax()
    thirds = np.searchsorted(np.quantile(case.along[own], [1 / 3, 2 / 3]), case.along)
    return honest(case) + (own * thirds)[:, None] * np.array([0, -20])


def overlaid(case):
    """The last population on top of the first."""
    groups = np.where(case.groups == case.groups.max(), 0, case.groups)
    return honest(case._replace(groups=groups))


def planted(case, places, rng):
    """A hundredth of the points, each moved into another population or far along its own."""
    rows = rng.choice(len(places), max(len(places) // 100, 5), replace=False)
    moved = places.copy()
    for row in rows:
        lengths = np.linalg.norm(places - places[row], axis=1)
        far = case.groups != case.groups[row] if case.groups.any() else lengths > np.median(lengths)
        moved[row] = places[rng.choice(np.flatnonzero(far))] + rng.normal(0, 1e-3 * places.std(), 2)
    return moved, rows

"""Data that runs in closed loops, and maps that draw those whole or open."""

from typing import NamedTuple

import numpy as np
from inputs import fashion_images
from scipy import ndimage
from truth_families import lifted

TURN = 2 * np.pi


class Loops(NamedTuple):
    data: np.ndarray
    groups: np.ndarray  # the loop of each point
    angle: np.ndarray  # along its loop
    across: np.ndarray  # its offset from the loop's middle line, as a share of the radius


def _circle(angle):
    return np.c_[np.cos(angle), np.sin(angle)]


def _one(data, angle, across):
    return Loops(data, np.zeros(len(data), int), angle, across)


def ring(n, columns, rng):
    angle = rng.uniform(0, TURN, n)
    across = rng.normal(0, 0.05, n)
    return _one(
        lifted(10 * (1 + across[:, None]) * _circle(angle), columns, 0.4, rng), angle, across
    )


def rotating_objects(n, columns, rng):
    """Eight loops, each in a plane of its own."""
    groups = np.arange(n) % 8
    angle = rng.uniform(0, TURN, n)
    data = 8 * rng.normal(size=(8, columns))[groups]
    for group in range(8):
        own = groups == group
        data[own] += lifted(5 * _circle(angle[own]), columns, 0.1, rng)
    return Loops(data, groups, angle, rng.normal(0, 0.03, n))


def cell_cycle(n, columns, rng):
    """Counts of genes that each peak at one phase, as principal components. G1 is the longest."""
    angle = rng.vonmises(0, 0.6, n) % TURN
    logs = rng.normal(0.5, 1, 400) + 0.6 * np.cos(angle[:, None] - rng.uniform(0, TURN, 400))
    logged = np.log1p(rng.poisson(np.exp(logs)))
    left, sizes, _ = np.linalg.svd(logged - logged.mean(axis=0), full_matrices=False)
    return _one((left * sizes)[:, :columns], angle, rng.normal(0, 0.06, n))


def knot(n, columns, rng):
    angle = rng.uniform(0, TURN, n)
    latent = np.c_[_circle(angle) + 2 * _circle(-2 * angle), np.sin(3 * angle)]
    return _one(lifted(4 * latent, columns, 0.2, rng), angle, rng.normal(0, 0.03, n))


def tube(n, columns, rng):
    angle = rng.uniform(0, TURN, n)
    across = rng.uniform(-0.5, 0.5, n)
    return _one(lifted(10 * np.c_[_circle(angle), across], columns, 0.3, rng), angle, across)


def turned_photographs(n, columns, rng):
    """Real images of shoes and bags, each turned through a whole circle. `columns` is not used."""
    number = max(n // 200, 2)
    images = fashion_images()[rng.choice(60_000, 40 * number)].reshape(-1, 28, 28).astype(float)
    # An image that looks the same upside down would give a loop that is run through twice.
    images = images[np.argsort(-abs(images - images[:, ::-1, ::-1]).sum(axis=(1, 2)))[:number]]
    groups = np.arange(n) % number
    angle = rng.uniform(0, TURN, n)
    turned = [
        ndimage.rotate(images[group], np.degrees(turn), reshape=False, order=1).ravel()
        for group, turn in zip(groups, angle, strict=True)
    ]
    return Loops(np.array(turned), groups, angle, rng.normal(0, 0.03, n))


# No constant was chosen on the second of these.
TUNED = [ring, rotating_objects]
HELD_OUT = [cell_cycle, knot, tube, turned_photographs]


def _on_a_grid(loops, places):
    return places + 12 * np.c_[loops.groups % 3, loops.groups // 3]


def whole(loops):
    return _on_a_grid(loops, (1 + loops.across[:, None]) * _circle(loops.angle))


def as_a_line(loops, cut):
    return _on_a_grid(loops, np.c_[(loops.angle - cut) % TURN, loops.across])


def as_a_horseshoe(loops, cut):
    bent = (loops.angle - cut) % TURN * 2 / 3
    return _on_a_grid(loops, (1.5 + loops.across[:, None]) * _circle(bent))

"""Data that runs in closed loops, and maps that draw those whole or open."""

from typing import NamedTuple

import numpy as np
from inputs import fashion_images, fashion_labels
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
    """Real images of a pullover, a bag and a boot, each turned through a whole circle."""
    number = 3
    chosen = [rng.choice(np.flatnonzero(fashion_labels() == label)) for label in (2, 8, 9)]
    images = fashion_images()[chosen].reshape(-1, 28, 28).astype(float)
    groups = np.arange(n) % number
    angle = rng.uniform(0, TURN, n)
    turned = [
        ndimage.rotate(images[group], np.degrees(turn), reshape=False, order=1).ravel()
        for group, turn in zip(groups, angle, strict=True)
    ]
    centred = np.array(turned) - np.mean(turned, axis=0)
    components = np.linalg.eigh(centred.T @ centred)[1][:, -columns:]
    return Loops(centred @ components, groups, angle, rng.normal(0, 0.03, n))


def heartbeats(n, columns, rng):
    """Windows of a noisy periodic signal with one sharp peak, each from a random phase."""
    angle = rng.uniform(0, TURN, n)
    phases = angle[:, None] + np.linspace(0, TURN, columns, endpoint=False)
    signal = np.exp(2 * np.cos(phases)) + np.sin(2 * phases)
    return _one(signal + rng.normal(0, 0.4, signal.shape), angle, rng.normal(0, 0.05, n))


def ring_and_cloud(n, columns, rng):
    """A flat loop of uneven width and density, with a tenth of its points scattered around it."""
    angle = rng.vonmises(1, 0.8, n) % TURN
    across = rng.normal(0, 0.04 + 0.03 * np.sin(angle), n) * np.where(rng.random(n) < 0.1, 4, 1)
    latent = (1 + across[:, None]) * _circle(angle) * [14, 7]
    return _one(lifted(latent, columns, 0.5, rng), angle, across)


# No constant was chosen on the second of these.
TUNED = [ring, rotating_objects, cell_cycle, turned_photographs]
HELD_OUT = [knot, tube, heartbeats, ring_and_cloud]


def _on_a_grid(loops, places):
    return places + 12 * np.c_[loops.groups % 3, loops.groups // 3]


def whole(loops):
    return _on_a_grid(loops, (1 + loops.across[:, None]) * _circle(loops.angle))


def as_a_line(loops, cut):
    return _on_a_grid(loops, np.c_[(loops.angle - cut) % TURN, loops.across])


def as_a_horseshoe(loops, cut):
    bent = (loops.angle - cut) % TURN * 2 / 3
    return _on_a_grid(loops, (1.5 + loops.across[:, None]) * _circle(bent))

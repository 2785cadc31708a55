"""intrinsic_dimension: every estimator, and one recommendation."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core import checks
from corank._core.arrays import Array
from corank._core.checks import DEFAULT_METRIC
from corank._core.progress import Report, reporting
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import Space
from corank._core.text import count
from corank._read.prepare import one_space
from corank.dimension import linear, plateau
from corank.dimension import survey as growth
from corank.dimension.cloud import cloud_of
from corank.dimension.plateau import Reading
from corank.dimension.result import Dimension, ScaleCurve
from corank.dimension.survey import Survey, survey

_PATCH_SIZE = 64  # at which local PCA and the angles give their own answers
_FEW_POINTS = 100


def intrinsic_dimension(
    data: Any,
    *,
    metric: MetricLike = DEFAULT_METRIC,
    scale: bool = False,
    data_dims: int | None = None,
    variance: float = linear.DEFAULT_VARIANCE,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Dimension:
    """Estimate how many dimensions the data has, by linear and nonlinear methods and over scale.

    Duplicate rows and constant columns are left out.

    Parameters
    ----------
    data, metric, scale, data_dims, seed, n_jobs, progress
        As for `assess`.
    variance
        The share that the variance rule keeps.

    Returns
    -------
    Dimension

    Examples
    --------
    >>> import corank
    >>> found = corank.intrinsic_dimension(corank.datasets.sphere(n_features=20).points)
    >>> found.estimate, found.methods["bic"]
    (2, 3)
    """
    space = one_space(data, metric, scale=scale, data_dims=data_dims)
    return dimension_of(space, variance=variance, seed=seed, n_jobs=n_jobs, progress=progress)


def dimension_of(
    space: Space,
    *,
    variance: float = linear.DEFAULT_VARIANCE,
    seed: int,
    n_jobs: int | None = None,
    progress: bool | Report,
) -> Dimension:
    threads = checks.thread_count(n_jobs)
    variance = checks.share("The share of the variance", variance)
    rng = np.random.default_rng(checks.seed(seed))
    cloud = cloud_of(space, rng)
    spectrum = cloud.spectrum(rng)
    with reporting(progress, task="Measured", steps="blocks of neighbourhoods") as report:
        seen = survey(cloud, spectrum.n_features, rng, threads, report)
        if reach := seen.reach_of_groups(cloud.n) or seen.reach_of_copies():
            cloud.merge_groups(reach, rng)
            seen = survey(cloud, spectrum.n_features, rng, threads, report)

    largest = plateau.scales_within_clusters(seen.patches)
    if largest:
        cloud.notes.append(
            f"The curve stops at {largest:,} neighbours: more reach across to other clusters."
        )
    if cloud.n < _FEW_POINTS:
        cloud.notes.append(f"{cloud.n} points are few: take every answer as rough.")
    radii = seen.doubling[:, : largest.bit_length() if largest else None]
    curve, reading = _over_scale(seen, radii, max(spectrum.rank, seen.local_rank()), cloud.n)
    # Loud noise hides a flat subspace at every scale, but leaves its mark on the spectrum.
    flat = None if largest else linear.above_flat_floor(spectrum)
    if flat and flat < reading.estimate and cloud.is_gaussian_beyond(flat, spectrum.rank):
        reading = Reading(flat, flat, reading.high, None, by_floor=True)
    # N points span at most N - 1 dimensions, however many the data has.
    is_bounded = reading.high >= cloud.n - 1 and (space.n_features or cloud.n) >= cloud.n
    if is_bounded:
        reading = replace(reading, high=space.n_features or reading.high, scales=None)
    level = None if reading.scales is None else curve.k[reading.scales]

    methods: dict[str, Any] = {name: rule(spectrum) for name, rule in linear.RULES.items()}
    methods["variance"] = linear.by_variance(spectrum, variance)
    methods |= _nonlinear(seen, curve, reading)
    reasons = {
        name: "there are too few points"
        if name in ("local_pca", "angles") and not seen.patches
        else "the neighbours are all equally far, as on a lattice"
        for name, value in methods.items()
        if math.isnan(value)
    }
    with np.errstate(over="ignore"):
        eigenvalues = spectrum.values * cloud.unit * cloud.unit
    return Dimension(
        estimate=reading.estimate,
        range=(reading.low, reading.high),
        plateau=None if level is None else (int(level[0]), int(level[-1])),
        methods=methods | dict.fromkeys(reasons),
        reasons=reasons,
        curve=curve._replace(radius=curve.radius * cloud.lengths.scale * cloud.unit),
        spectrum=eigenvalues,
        variance=variance,
        n_points=space.n,
        n_features=space.n_features,
        verdict=_lower_bound(reading, cloud.n) if is_bounded else _verdict(reading, curve),
        notes=cloud.notes,
    )


def _over_scale(seen: Survey, radii: Array, rank: int, n: int) -> tuple[ScaleCurve, Reading]:
    k = 2 ** np.arange(1, radii.shape[1])
    logs = np.diff(np.log(radii)).T
    shaped = [patch for patch in seen.patches if patch.size <= k[-1]]
    tangents = [patch.tangent(rank) for patch in shaped]
    too_small = [math.nan] * (len(k) - len(shaped))

    steps = list(zip(logs, (k // 2).tolist(), strict=True))
    by_distances = np.array([growth.calibrated(*step, n) for step in steps])
    by_angles = np.array([*too_small, *(patch.by_angles() for patch in shaped)])
    smooth = plateau.blend(by_distances, by_angles, rank)
    reading = plateau.read(smooth, by_distances, by_angles, shaped, tangents, rank, n)
    if reading.by_gap:
        smooth[reading.scales] = reading.estimate
    curve = ScaleCurve(
        k,
        np.median(radii[:, 1:], axis=0),
        smooth,
        np.array([growth.gride(*step) for step in steps]),
        by_distances,
        by_angles,
        np.array([*too_small, *(axes or math.nan for axes in tangents)]),
    )
    return curve, reading


def _nonlinear(seen: Survey, curve: ScaleCurve, reading: Reading) -> dict[str, float]:
    small = [patch for patch in seen.patches if patch.size <= min(_PATCH_SIZE, curve.k[-1])]
    at_plateau = curve.gride[reading.scales or slice(3)]
    at_plateau = at_plateau[np.isfinite(at_plateau)]
    return {
        "local_pca": small[-1].by_local_pca() if small else math.nan,
        "correlation": growth.correlation_dimension(seen.limits, seen.pairs_within),
        "mle": growth.maximum_likelihood(seen.near),
        "twonn": growth.two_nn(seen.near),
        "gride": float(np.median(at_plateau)) if len(at_plateau) else math.nan,
        "angles": small[-1].by_angles() if small else math.nan,
    }


def _lower_bound(reading: Reading, n: int) -> str:
    return (
        f"The data has at least {count(reading.low, 'dimension')}. Its {n:,} points cannot show "
        f"more than {n - 1:,}, so the true number may be far larger."
    )


def _verdict(reading: Reading, curve: ScaleCurve) -> str:
    size = count(reading.estimate, "dimension")
    if reading.low < reading.high:
        size = f"about {size} (from {reading.low} to {reading.high})"
    if reading.by_floor:
        return (
            f"The data has {size}, read from its spectrum: "
            "the other directions hold Gaussian noise "
            "of one size. The noise is too loud for a plateau at that dimension."
        )
    if reading.scales is None:
        if reading.low == reading.high:
            return f"The data has {size}, but there are too few scales to show a plateau."
        span = f"from {reading.low} to {reading.high}"
        return (
            f"The data has no single dimension: the readings run {span}, with no plateau. "
            "They change with the scale, and so also with the number of points."
        )
    first, last = curve.k[reading.scales][[0, -1]]
    where = f"the plateau from {first:,} to" if first < last else "a gap in the spectra at"
    verdict = f"The data has {size}, read from {where} {last:,} neighbours."
    if reading.under_noise or curve.dimension[0] > reading.high + 1:
        verdict += (
            f" At the smallest scale it has {curve.dimension[0]:.0f}, which is taken for noise."
        )
    return verdict

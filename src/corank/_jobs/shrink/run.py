"""shrink: try smaller forms of the vectors, one at a time, against one ranking of the data."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corank._base import checks
from corank._base.arrays import Array, is_sparse, spaced_rows
from corank._base.checks import DEFAULT_METRIC, TARGET, as_default, whole_number
from corank._base.clusters import sample_rows
from corank._base.errors import InputError, without_repeats
from corank._base.progress import Report, reporting
from corank._base.text import count, quoted, tell, visible
from corank._compression import quantisers
from corank._compression.codec import Codec
from corank._compression.own import Finished, Own, is_method
from corank._compression.quantisers import Quantiser
from corank._compression.standard import standard_recipes, usual_widths
from corank._inputs.given import Given
from corank._inputs.prepare import prepare
from corank._jobs.shrink.judge import Judge
from corank._record.variants import Goal, Trial, Variant
from corank._results.shrinkage import Original, Shrinkage
from corank._spaces.spaces import Points, PointSpace, Space
from corank._spaces.validation import as_space

_METRICS = ("euclidean", "cosine", "dot")
_HELD_OUT = 1000  # points that serve as queries, if none are given
_FITTED_VALUES = 1 << 24  # about so many of the data's numbers are fitted on
_MOST_COLUMNS = 8192
_FAISS_UP_TO = 100_000  # points, unless it is asked for


def shrink(
    data: Any,
    *,
    queries: Any = None,
    metric: str = DEFAULT_METRIC,
    k: int = 10,
    target: float = TARGET,
    shortlist: int | None = None,
    dims: Iterable[int] | None = None,
    faiss: bool | None = None,
    variants: Mapping[str, Any] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Shrinkage:
    """Find the smallest form of some vectors in which a search still finds their neighbours.

    It tries the first columns and PCA, each as float32, float16, int8 and sign bits. All are
    fitted on the data alone, and judged by an exhaustive search.

    Parameters
    ----------
    data
        One vector in each row: an array, a memory map, a DataFrame or a `Table`.
    queries
        Vectors like those that will be searched for. Without them, up to 1,000 of the points
        serve, and nothing is fitted on those.
    metric
        "euclidean", "cosine" or "dot".
    k
        The number of neighbours that a search must find.
    target
        The share of them that it must find.
    shortlist
        Allow a search to fetch this many candidates, and rank them again with the original
        vectors. The target then holds for that.
    dims
        The numbers of columns to try; by default the four powers of two below the data's.
    faiss
        Whether to try FAISS's PQ, OPQ and RaBitQ. By default, if it is installed and there are
        at most 100,000 points.
    variants
        Your own, by name: a string for FAISS's `index_factory`, an estimator with `fit` and
        `transform`, a function that changes each row by itself, or finished vectors, in a pair
        with their queries. Vectors that are searched under another metric come as `Points`.
    seed, n_jobs, progress
        As for `assess`.

    Returns
    -------
    Shrinkage

    Examples
    --------
    >>> import corank
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(600, 32)) * 0.6 ** np.arange(32)
    >>> corank.shrink(X[:500], queries=X[500:], faiss=False).best
    'first 8, int8'
    """
    threads, rng = checks.thread_count(n_jobs), np.random.default_rng(checks.seed(seed))
    if not isinstance(variants := {} if variants is None else variants, Mapping):
        raise InputError('Give your own variants by name, such as {"mine": estimator}.')
    problem = prepare(
        Given(data=data, metric=metric, queries=None if queries is None else [queries])
    )
    space, held_out = _space_of(problem.data, rng)
    (n, columns), others = space.values.shape, space.n - 1 - (space.own_rows is not None)
    k = whole_number("K", k, 1, others - 1, f" for {n:,} points")
    if shortlist is not None:
        shortlist = whole_number("The shortlist", shortlist, k, others, f" for K = {k:,}")
    goal = Goal(k, checks.share("target", target), shortlist)
    widths = usual_widths(columns) if dims is None else _checked_widths(dims, columns)
    notes = list(problem.notes)
    if held_out is not None:
        notes.append(f"The queries are {len(held_out):,} of the points.")

    rows = np.arange(n) if held_out is None else np.delete(np.arange(n), held_out)
    sample = space.values[
        rows[sample_rows(len(rows), max(_FITTED_VALUES // columns, 4 * columns), rng)]
    ]
    metric, original_bytes = space.metric.name, space.values[0].nbytes
    recipes = standard_recipes(sample, metric, widths, rng)
    recipes = [recipe for recipe in recipes if recipe.bytes < original_bytes]
    factories = _factories(faiss, space, len(sample), notes)
    taken = {*factories, *(recipe.name for recipe in recipes)} & set(variants)
    if clash := [name for name in taken if variants[name] != name]:
        raise InputError(f"{quoted(clash[0])} is one of corank's variants. Name yours otherwise.")

    judge, codecs, judged = Judge(space, goal, threads), {}, list[Variant]()

    def attempt(codec: Codec) -> None:
        judged.append(judge.variant(codec))
        codecs[codec.name] = codec

    # The user's come first, so that a mistake in them shows at once.
    for name, given in {**variants, **{name: name for name in factories}}.items():
        if isinstance(given, str):
            if progress is True:
                tell(f"Training {visible(name)}...")
            attempt(Quantiser.fit(str(name), given, metric, sample, threads))
        elif is_method(given):
            attempt(Own(str(name), given, metric, sample))
        else:
            attempt(_finished(str(name), given, data, queries, metric))
    with reporting(progress, task="Tried", steps="columns of variants") as report:
        total, done = sum(recipe.width for recipe in recipes), 0
        for recipe in recipes:
            try:
                attempt(recipe.with_ranges_of(sample) if recipe.precision == "int8" else recipe)
            except InputError as error:
                notes.append(f"Left out {quoted(recipe.name)}. {error}")
            report(done := done + recipe.width, total)
    trial = Trial(
        goal=goal,
        metric=metric,
        n_points=n,
        n_features=columns,
        n_queries=space.n_queries or 0,
        original_bytes=original_bytes,
        variants=sorted(judged, key=lambda v: (v.bytes, -v.judged.value, v.shared_bytes or 0)),
        notes=notes,
    )
    return Shrinkage(trial, codecs, Original.of(data, space.values, problem.rows.point_names))


def _finished(name: str, given: Any, data: Any, queries: Any, metric: str) -> Finished:
    """Its rows are matched with the data's, as those of an embedding are."""
    title, is_pair = f"the variant {quoted(name)}", isinstance(given, tuple) and len(given) == 2
    if is_pair != (queries is not None):
        how = "alone, as the data has none" if is_pair else "with its queries, as a pair"
        raise InputError(f"Give {title} {how}.")
    vectors, asked = (given[0], [queries, given[1]]) if is_pair else (given, None)
    with without_repeats():
        inputs = Given(
            data=data,
            embeddings={name: vectors},
            metric=metric,
            embedding_metric=as_default(metric),
            queries=asked,
            noun="variant",
        )
        space = prepare(inputs).embeddings[name]
    if not isinstance(space, PointSpace):
        raise InputError(f"{title.capitalize()} holds distances, and no vectors.")
    return Finished(name, space)


def _space_of(space: Space, rng: np.random.Generator) -> tuple[PointSpace, Array | None]:
    """With its queries, and which of the points those are if the user gave none."""
    if not isinstance(space, PointSpace) or is_sparse(space.values):
        raise InputError("shrink needs dense vectors, and not distances or a sparse matrix.")
    if space.metric.name not in _METRICS:
        raise InputError(
            f"shrink takes the metrics {', '.join(_METRICS)}, not {space.metric.name}."
        )
    if space.n_features > _MOST_COLUMNS:
        raise InputError(
            f"The data has {space.n_features:,} columns; shrink takes {_MOST_COLUMNS:,}."
        )
    if (largest := abs(space.raw(spaced_rows(space.values))).max()) and not 1e-18 < largest < 1e18:
        raise InputError(
            f"The vectors have values of about {largest:.0e}, whose squares float32 cannot hold. "
            "Scale them to an ordinary size first."
        )
    if space.queries is not None:
        return space, None
    held_out = sample_rows(space.n, min(_HELD_OUT, max(space.n // 5, 1)), rng)
    points = Points(space.values, metric=space.metric.name)
    space = as_space(points, space.values[held_out])
    assert isinstance(space, PointSpace)
    return replace(space, own_rows=held_out), held_out


def _checked_widths(dims: Any, columns: int) -> list[int]:
    why = f" for {count(columns, 'column')}"
    given = dims if isinstance(dims, Iterable) else [dims]
    return sorted({whole_number("dims", width, 1, columns - 1, why) for width in given})[::-1]


def _factories(
    wanted: bool | None, space: PointSpace, n_fitted: int, notes: list[str]
) -> list[str]:
    if wanted is not None and not wanted:
        return []
    if wanted:
        quantisers.library()
    if not quantisers.has_faiss():
        why = "pip install 'corank[faiss]' adds them"
    elif n_fitted < quantisers.FEWEST_ROWS:
        why = f"they need {quantisers.FEWEST_ROWS} points to train on"
    elif space.n > _FAISS_UP_TO + 1 and not wanted:
        why = "they take minutes at this size, and --faiss (faiss=True) asks for them"
    else:
        return quantisers.usual_factories(space.n_features)
    notes.append(f"FAISS's PQ, OPQ and RaBitQ were not tried: {why}.")
    return []

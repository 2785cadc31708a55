"""shrink: try smaller forms of the vectors, one at a time, against one ranking of the data."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core import checks
from corank._core.arrays import Array, is_sparse, spaced_rows
from corank._core.checks import DEFAULT_METRIC, TARGET, as_default, whole_number
from corank._core.errors import InputError, option, without_repeats
from corank._core.files import PathLike
from corank._core.linear import sample_rows
from corank._core.measures.relevance import TITLES
from corank._core.privacy import without_folders
from corank._core.problem import Judgements
from corank._core.progress import Report, reporting
from corank._core.spaces.spaces import Points, PointSpace, Space, is_collapsed
from corank._core.spaces.validation import as_space
from corank._core.text import count, quoted, tell, visible
from corank._read.given import File, Given
from corank._read.opening import is_path, opened
from corank._read.prepare import prepare
from corank._shrink import quantisers
from corank._shrink.codec import Finished, Own, is_method
from corank._shrink.quantisers import Quantiser
from corank._shrink.recipe import Recipes, usual_widths
from corank._shrink.result import Original, Shrinkage
from corank._shrink.trials import Goal, Judge, Trials, Tried

_METRICS = ("euclidean", "cosine", "dot")
_HELD_OUT = 1000  # points that serve as queries, if none are given
_FITTED_VALUES = 1 << 24  # about so many of the data's numbers are fitted on
_ENOUGH_SEEN = 0.1  # of the points of a large set
_BY_ITS_ANSWERS = "corank assess can judge any index by the ids that it returns."
_ROWS_FOR_A_COLUMN = 16
_ROWS_FOR_CODEBOOKS = 5000
_MOST_COLUMNS = 8192
_FAISS_UP_TO = 100_000  # points, unless it is asked for


def shrink(
    data: Any,
    *,
    queries: Any = None,
    metric: str = DEFAULT_METRIC,
    k: int = 10,
    target: float = TARGET,
    max_bytes: int | None = None,
    relevance: Mapping[Any, Mapping[Any, float]] | PathLike | None = None,
    aim: str = "recall",
    shortlist: int | None = None,
    dims: Iterable[int] | None = None,
    faiss: bool | None = None,
    variants: Mapping[str, Any] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Report = True,
) -> Shrinkage:
    """Find the smallest form of some vectors in which a search still finds their neighbours.

    It tries the first columns and PCA, each as float32, float16, int8 and sign bits. Each is
    judged by the same exhaustive search among all points. If a fitted one serves the points of its
    fit better than others, that gain is taken off.

    Parameters
    ----------
    data
        One vector in each row: an array, a memory map, a DataFrame, a `Table` or a path.
    queries
        Vectors like those that will be searched for. Without them, up to 1,000 of the points
        serve, and nothing is fitted on those.
    metric
        "euclidean", "cosine" or "dot".
    k
        The number of neighbours that a search must find.
    target
        The share of them that it must find.
    max_bytes
        Choose instead the form that finds most within this many bytes for a vector.
    relevance
        Judgements of the queries' results, as for `assess`. Each form then also gets its nDCG and
        MRR at K.
    aim
        "recall", or "ndcg" or "mrr". The target is then a share of the full vectors' score.
    shortlist
        Allow a search to fetch this many candidates, and rank them again with the original
        vectors. The target then holds for that.
    dims
        The numbers of columns to try; by default the four powers of two below the data's, and
        then those between, until the smallest that reaches the target is found.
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
    >>> corank.shrink(X[:500], queries=X[500:], faiss=False).vectors().codes.shape
    (500, 6)
    """
    threads = checks.thread_count(n_jobs)
    seed = checks.seed(seed)
    if variants is None:
        variants = {}
    if not isinstance(variants, Mapping):
        raise InputError('Give your own variants by name, such as {"mine": estimator}.')
    if is_path(data):
        data = File(os.fsdecode(data))
    if isinstance(data, File):  # vectors are never distances, whatever their shape
        data = replace(data, overrides=replace(data.overrides, distances=False))
    asked = None if queries is None else [queries]
    inputs = opened(Given(data=data, metric=metric, queries=asked, relevance=relevance))
    data = inputs.data
    if isinstance(inputs.queries, list):
        queries = inputs.queries[0]
    problem = prepare(inputs)
    rng = np.random.default_rng(seed)
    space, held_out = _space_of(problem.data, rng)
    goal = _checked_goal(
        Goal(k, target, shortlist, aim, max_bytes), space, is_judged=relevance is not None
    )
    n, columns = space.values.shape
    metric = space.metric.name
    widths = usual_widths(columns) if dims is None else _checked_widths(dims, columns)

    trials = _prepare_trials(space, goal, problem.judgements, rng, threads)
    trials.notes += problem.notes
    if held_out is not None:
        trials.notes.append(f"The queries are {len(held_out):,} of the points.")
    maker = Recipes(trials.sample, space.queries if space.own_rows is None else None, metric, seed)
    original_bytes = space.values[0].nbytes
    filling = maker.filling(goal.max_bytes) if goal.max_bytes and dims is None else []
    by_name = {recipe.name: recipe for recipe in [*maker.usual(widths), *filling]}
    recipes = [recipe for recipe in by_name.values() if recipe.bytes < original_bytes]
    factories = _factories(faiss, space, len(trials.sample), goal.max_bytes, trials.notes)
    taken = {*factories, *(recipe.name for recipe in recipes)} & set(variants)
    if clash := [name for name in taken if variants[name] != name]:
        raise InputError(f"{quoted(clash[0])} is one of corank's variants. Name yours otherwise.")

    # The user's come first, so that a mistake in them shows at once.
    for name, given in {**variants, **{name: name for name in factories}}.items():
        if isinstance(given, str):
            if progress is True:
                tell(f"Training {visible(name)}...")
            fit = Quantiser.fit if name in factories else quantisers.fit_apart
            try:
                trials.attempt(fit(str(name), given, metric, trials.sample, threads))
            except quantisers.UnusableIndexError as error:
                trials.notes.append(f"Left out {quoted(name)}. {error} {_BY_ITS_ANSWERS}")
        elif is_method(given):
            trials.attempt(Own(str(name), given, metric, trials.sample))
        else:
            trials.attempt(_finished(str(name), given, data, queries, metric))
    with reporting(progress, task="Tried", steps="columns of variants") as report:
        total = sum(recipe.width for recipe in recipes)
        done = 0
        for recipe in recipes:
            trials.attempt_recipe(recipe)
            report(done := done + recipe.width, total)
    if dims is None and goal.max_bytes is None:
        trials.search_widths(maker)
    if favouring := sum(variant.favours_its_fit for variant in trials.variants):
        trials.notes.append(
            f"The {len(trials.sample):,} points that were fitted on are found more often than new "
            f"ones by {count(favouring, 'variant')}, whose recall is lowered by that gain."
        )
    trial = Tried(
        goal=goal,
        metric=metric,
        n_points=n,
        n_features=columns,
        n_queries=space.n_queries or 0,
        original_bytes=original_bytes,
        variants=trials.variants,
        notes=list(map(without_folders, trials.notes)),
    )
    return Shrinkage(
        trial, trials.codecs, Original.of(data, space.values, problem.rows.point_names)
    )


def _checked_goal(goal: Goal, space: PointSpace, *, is_judged: bool) -> Goal:
    others = space.n - 1 - (space.own_rows is not None)
    shortlist = goal.shortlist
    k = whole_number("K", goal.k, 1, others - 1, f" for {space.n_points:,} points")
    if shortlist is not None:
        shortlist = whole_number("The shortlist", shortlist, k, others, f" for K = {k:,}")
    if goal.aim not in ("recall", *TITLES):
        raise InputError(f"aim must be recall, ndcg or mrr, not {goal.aim!r}.")
    if goal.aim != "recall" and not is_judged:
        raise InputError(
            f"To aim at {TITLES[goal.aim]}, give judgements with {option('relevance')}."
        )
    max_bytes = goal.max_bytes
    if max_bytes is not None:
        max_bytes = whole_number("The number of bytes", max_bytes, 1, 1 << 40)
    return Goal(k, checks.share("target", goal.target), shortlist, goal.aim, max_bytes)


def _prepare_trials(
    space: PointSpace,
    goal: Goal,
    judgements: Judgements | None,
    rng: np.random.Generator,
    threads: int,
) -> Trials:
    """Choose the points to fit on, and set up the judging of the forms.

    As a rule at most half of the points are fitted on, and none that serves as a query.
    """
    n, columns = space.values.shape
    judge = Judge(space, goal, threads, judgements)
    judge.check_aim()
    allowed = np.arange(n)
    if space.own_rows is not None and np.sum(space.own_rows >= 0) < n / 2:
        allowed = np.setdiff1d(allowed, space.own_rows)
    size = min(max(_FITTED_VALUES // columns, 4 * columns), max(n // 2, 1))
    if (few := int(_ENOUGH_SEEN * n)) >= max(_ROWS_FOR_A_COLUMN * columns, _ROWS_FOR_CODEBOOKS):
        size = min(size, few)  # which is enough for a fit
    elif size < quantisers.FEWEST_ROWS <= 0.8 * n:
        size = quantisers.FEWEST_ROWS
    is_fitted_on = np.zeros(n, bool)
    is_fitted_on[allowed[sample_rows(len(allowed), size, rng)]] = True
    return Trials(judge, space.values, is_fitted_on, goal)


def _finished(name: str, given: Any, data: Any, queries: Any, metric: str) -> Finished:
    """Read a variant that the user gave as finished vectors.

    Its rows are matched with the data's, as those of an embedding are.
    """
    title = f"the variant {quoted(name)}"
    is_pair = isinstance(given, tuple) and len(given) == 2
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
    """Check that the data can be shrunk, and return it with its queries.

    If the user gave none, some points serve, and their rows are returned too.
    """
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
    if is_collapsed(space):
        raise InputError(
            "The vectors have collapsed: all are the same, so none is nearer than another."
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
    wanted: bool | None, space: PointSpace, n_fitted: int, max_bytes: int | None, notes: list[str]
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
        why = f"they take minutes at this size, and {option('faiss', True)} asks for them"
    else:
        return quantisers.usual_factories(space.n_features, max_bytes)
    notes.append(f"FAISS's PQ, OPQ and RaBitQ were not tried: {why}.")
    return []

"""FAISS's quantisers. Each is judged by FAISS's own search, as it would be used."""

import faulthandler
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from corank._core.arrays import Array, Matrix, row_blocks
from corank._core.errors import InputError
from corank._core.text import quoted
from corank._shrink.codec import FAISS, Codec, unit_rows
from corank._shrink.recipe import ASYMMETRIC, BITS, BITS_OF_VALUE, Recipe

FEWEST_ROWS = 256  # one for each entry of a codebook
_MOST_ROWS = 16_384  # to train on; more gain little
# equally near results may come in either order
_CHECKED_ROWS = 1000
_SAME_RESULTS = 0.97
_FAST_SCAN = r"(PQ\d+x4|RaBitQ)fsr?(_\d+)?$"
_ROTATION_ROUNDS = 10  # of OPQ. FAISS's own 50 would take minutes.


def has_faiss() -> bool:
    return find_spec("faiss") is not None


def library() -> Any:
    if not has_faiss():
        raise InputError("FAISS is not installed. Install it with: pip install 'corank[faiss]'")
    import faiss

    return faiss


def usual_factories(columns: int, max_bytes: int | None) -> list[str]:
    """List the FAISS indexes that are tried by default.

    They have a byte for about two, four and eight columns, or one bit for each. Under a limit,
    they are the largest that fit.
    """
    divisors = [m for m in range(1, columns + 1) if columns % m == 0]
    if max_bytes is not None:
        size = max(m for m in divisors if m <= max_bytes)
        return [f"PQ{size}", f"OPQ{size},PQ{size}", "RaBitQ"]
    sizes = sorted({max(m for m in divisors if m <= max(columns // per, 1)) for per in (2, 4, 8)})
    return [*(f"PQ{m}" for m in sizes), f"OPQ{sizes[0]},PQ{sizes[0]}", "RaBitQ"]


class Quantiser(Codec):
    """`trained` is an index without vectors, as FAISS serialises it."""

    family = FAISS

    def __init__(self, name: str, metric: str, trained: Array) -> None:
        self.name = name
        self.metric = metric
        self.trained = trained

    @classmethod
    def fit(cls, name: str, factory: str, metric: str, sample: Array, threads: int) -> "Quantiser":
        """Train a FAISS index on the sample.

        Unit vectors are searched by distance, which a quantiser keeps better than products.
        """
        faiss = library()
        rows = sample[:: -(-len(sample) // _MOST_ROWS)]
        if "OPQ" in factory and len(rows) < rows.shape[1]:  # FAISS would crash
            raise UnusableIndexError(
                f"Its rotation needs as many rows to learn from as there are columns, and has "
                f"{len(rows):,}."
            )
        kind = faiss.METRIC_INNER_PRODUCT if metric == "dot" else faiss.METRIC_L2
        # A fast scan is another layout of the same codes, and FAISS cannot fill it from codes.
        plain = re.sub(_FAST_SCAN, r"\1", factory)
        # Without "np", PQ also orders its codes for a kind of search that is not used here.
        plain = re.sub(r"(^|,)(PQ\d+(x\d+)?)$", r"\1\2np", plain)
        with _running(name, threads):
            index = faiss.index_factory(sample.shape[1], plain, kind)
            if isinstance(inner := _innermost(index), faiss.IndexIVFPQ):
                inner.by_residual = not re.search(r"fs(_\d+)?$", factory)
            kept_alive = _train_briefly(index)
            index.train(_prepared(rows, metric))
            del kept_alive
            index.sa_code_size()  # a graph has no codes that stand alone, and is refused here
            return cls(name, metric, faiss.serialize_index(index))

    @property
    def shared_bytes(self) -> int:
        return self.trained.nbytes

    def encode(self, rows: Matrix) -> Array:
        return self.encode_all(rows, 1)

    def encode_all(self, rows: Matrix, threads: int) -> Array:
        with _running(self.name, threads):
            index = self._index()
            blocks = row_blocks(rows.shape[0], rows.shape[1], 1 << 21)
            return np.concatenate(
                [index.sa_encode(_prepared(rows[b], self.metric)) for b in blocks]
            )

    @property
    def search_metric(self) -> str:
        return "dot" if self.metric == "dot" else "euclidean"

    def decode(self, codes: Array) -> Array:
        with _running(self.name, 1):
            return self._index().sa_decode(np.ascontiguousarray(codes))

    def queries(self, rows: Matrix) -> Array:
        return _prepared(rows, self.metric)

    def search(self, codes: Array, queries: Matrix, length: int, threads: int) -> Array:
        with _running(self.name, threads):
            return self.filled(codes).search(self.queries(queries), length)[1]

    def filled(self, codes: Array) -> Any:
        index = self._index()
        inner = _innermost(index)
        inner.add_sa_codes(codes)
        index.ntotal = inner.ntotal
        return index

    def _index(self) -> Any:
        index = library().deserialize_index(self.trained)
        if isinstance(inner := _innermost(index), library().IndexIVF):
            inner.nprobe = inner.nlist  # the codes are judged, not the cells
        return index


class UnusableIndexError(InputError):
    """FAISS builds the index, but it cannot stand for a form of the vectors."""


def fit_apart(name: str, factory: str, metric: str, sample: Array, threads: int) -> Quantiser:
    """Fit and check an index of the user's choice in another process, since some of them crash."""
    from joblib.externals import loky

    with _running(name, threads):
        library().index_factory(sample.shape[1], factory)
    pool = loky.ProcessPoolExecutor(1)
    try:
        found: Quantiser = pool.submit(
            _fit_and_check, name, factory, metric, sample, threads
        ).result()
    except loky.BrokenProcessPool:
        raise UnusableIndexError(f"FAISS crashes on the codes of {quoted(name)}.") from None
    except InputError as error:
        raise UnusableIndexError(str(error)) from None
    finally:
        pool.shutdown(kill_workers=True)
    return found


def _fit_and_check(name: str, factory: str, metric: str, sample: Array, threads: int) -> Quantiser:
    """Fit a quantiser, and check its codes.

    A search among its stored codes must find what the index finds when FAISS fills it.
    """
    faulthandler.disable()
    quantiser = Quantiser.fit(name, factory, metric, sample, threads)
    rows = sample[:_CHECKED_ROWS]
    queries = quantiser.queries(rows[::5])
    length = min(10, len(rows))
    ours = quantiser.search(quantiser.encode_all(rows, threads), queries, length, threads)
    with _running(name, threads):
        index = quantiser._index()
        index.add(quantiser.queries(rows))
        theirs = index.search(queries, length)[1]
    if np.mean((ours[:, :, None] == theirs[:, None]).any(axis=2)) < _SAME_RESULTS:
        raise InputError(f"The codes of {quoted(name)} do not give that index's own results.")
    return quantiser


def _innermost(index: Any) -> Any:
    faiss = library()
    return (
        faiss.downcast_index(index.index) if isinstance(index, faiss.IndexPreTransform) else index
    )


def _prepared(rows: Matrix, metric: str) -> Array:
    block = np.ascontiguousarray(rows, np.float32)
    return unit_rows(block) if metric == "cosine" else block


def _train_briefly(index: Any) -> list[Any]:
    """Set an index to train briefly, and without FAISS's own complaints of few rows.

    Returns what must outlive the training.
    """
    faiss = library()
    parts = [index]
    helpers = []
    if isinstance(index, faiss.IndexPreTransform):
        steps = (index.chain.at(place) for place in range(index.chain.size()))
        parts = [*map(faiss.downcast_VectorTransform, steps), _innermost(index)]
    for part in parts:
        if isinstance(part, faiss.OPQMatrix):
            helpers.append(helper := faiss.ProductQuantizer(part.d_out, part.M, 8))
            part.pq = helper
            part.niter = _ROTATION_ROUNDS
            part.niter_pq_0 = 4
            part.niter_pq = 2
        if getattr(part, "pq", None) is not None:
            part.pq.cp.min_points_per_centroid = 1
    return helpers


@contextmanager
def _running(name: str, threads: int) -> Iterator[None]:
    faiss = library()
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(threads)
    try:
        yield
    except RuntimeError as error:
        cause = re.split(r"\.cpp:\d+: ", str(error))[-1].strip()
        raise InputError(
            f"FAISS cannot make codes of {quoted(name)}: {cause.rstrip('.')}."
        ) from None
    finally:
        faiss.omp_set_num_threads(before)


def as_index(codec: Recipe | Quantiser, codes: Array, columns: int) -> Any:
    faiss = library()
    if isinstance(codec, Quantiser):
        index = codec.filled(codes)
        steps = [faiss.NormalizationTransform(columns)] if codec.metric == "cosine" else []
    else:
        index = _empty_index(codec)
        steps = _steps(codec, columns)
        for rows in row_blocks(len(codes), codec.width):
            index.add(codec.decode(codes[rows]))
    if not steps:
        return index
    whole = faiss.IndexPreTransform(index)
    for step in reversed(steps):
        whole.prepend_transform(step)
    return whole


def _steps(recipe: Recipe, columns: int) -> list[Any]:
    """List the FAISS transforms that do what `Recipe.reduced` does to a query."""
    faiss = library()
    if recipe.query_axes is not None:
        return [_linear(recipe.query_axes)]
    steps = []
    if recipe.axes is None and recipe.width < columns:
        steps.append(_linear(np.eye(recipe.width, columns)))
    if recipe.mean is not None and recipe.metric != "dot":
        if recipe.metric == "cosine":
            steps.append(faiss.NormalizationTransform(len(recipe.mean)))
        steps.append(centring := faiss.CenteringTransform(len(recipe.mean)))
        centring.train(np.array([recipe.mean], np.float32))
    if recipe.axes is not None:
        steps.append(_linear(recipe.axes))
    if recipe.metric == "cosine":
        steps.append(faiss.NormalizationTransform(recipe.width))
    return steps


def _linear(matrix: Array) -> Any:
    faiss = library()
    step = faiss.LinearTransform(matrix.shape[1], len(matrix), False)
    faiss.copy_array_to_vector(np.ravel(matrix).astype(np.float32), step.A)
    step.is_trained = True
    return step


def _empty_index(recipe: Recipe) -> Any:
    """Make an index that stores a vector in as many bytes as the recipe does, and without loss."""
    faiss = library()
    width = recipe.width
    kind = faiss.METRIC_L2 if recipe.search_metric == "euclidean" else faiss.METRIC_INNER_PRODUCT
    if recipe.precision == BITS:
        return faiss.IndexLSH(width, width, False, False)
    if recipe.precision == ASYMMETRIC:
        index = faiss.IndexPQ(width, width, 1, kind)
        faiss.copy_array_to_vector(
            np.tile(np.array([-1, 1], np.float32), width), index.pq.centroids
        )
    elif BITS_OF_VALUE[recipe.precision] == 8:
        assert recipe.step is not None
        index = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_8bit, kind)
        # FAISS decodes its code c, from 0 to 255, as lowest + (c + 0.5) * range / 255.
        step = np.broadcast_to(recipe.step, width)
        lowest = (0 if recipe.offset is None else recipe.offset) - 128.5 * step
        faiss.copy_array_to_vector(np.r_[lowest, 255 * step].astype(np.float32), index.sq.trained)
    elif recipe.precision == "float16":
        index = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_fp16, kind)
    else:
        index = faiss.IndexFlat(width, kind)
    index.is_trained = True
    return index

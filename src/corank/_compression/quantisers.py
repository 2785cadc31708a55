"""FAISS's quantisers. Each is judged by FAISS's own search, as it would be used."""

import faulthandler
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from corank._base.arrays import Array, Matrix, row_blocks
from corank._base.errors import InputError
from corank._base.text import quoted
from corank._compression.codec import FAISS, Codec, unit_rows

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


def usual_factories(columns: int) -> list[str]:
    """A byte for about two, four and eight columns; and one bit for each."""
    divisors = [m for m in range(1, columns + 1) if columns % m == 0]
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
        """Unit vectors are searched by distance, which a quantiser keeps better than products."""
        faiss = library()
        rows = sample[:: -(-len(sample) // _MOST_ROWS)]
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
    """For any index of the user's choice. Some of them crash, so another process tries it."""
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
    """A search among its stored codes must find what the index finds when FAISS fills it."""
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
    """And without FAISS's own complaints of few rows. Returns what must outlive the training."""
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

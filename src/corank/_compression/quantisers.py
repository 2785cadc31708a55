"""FAISS's quantisers. Each is judged by FAISS's own search, as it would be used."""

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
        self.name, self.metric, self.trained = name, metric, trained

    @classmethod
    def fit(cls, name: str, factory: str, metric: str, sample: Array, threads: int) -> "Quantiser":
        """Unit vectors are searched by distance, which a quantiser keeps better than products."""
        faiss, rows = library(), sample[:: -(-len(sample) // _MOST_ROWS)]
        kind = faiss.METRIC_INNER_PRODUCT if metric == "dot" else faiss.METRIC_L2
        # Without "np", PQ also orders its codes for a kind of search that is not used here.
        plain = re.sub(r"(^|,)(PQ\d+(x\d+)?)$", r"\1\2np", factory)
        with _running(name, threads):
            index = faiss.index_factory(sample.shape[1], plain, kind)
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
            index, blocks = self._index(), row_blocks(rows.shape[0], rows.shape[1], 1 << 21)
            return np.concatenate(
                [index.sa_encode(_prepared(rows[b], self.metric)) for b in blocks]
            )

    def search(self, codes: Array, queries: Matrix, length: int, threads: int) -> Array:
        faiss = library()
        with _running(self.name, threads):
            index = self._index()
            inner = index
            if isinstance(index, faiss.IndexPreTransform):
                inner = faiss.downcast_index(index.index)
            inner.add_sa_codes(codes)
            index.ntotal = inner.ntotal
            if isinstance(inner, faiss.IndexIVF):  # the codes are judged, not the cells
                inner.nprobe = inner.nlist
            return index.search(_prepared(queries, self.metric), length)[1]

    def _index(self) -> Any:
        return library().deserialize_index(self.trained)


def _prepared(rows: Matrix, metric: str) -> Array:
    block = np.ascontiguousarray(rows, np.float32)
    return unit_rows(block) if metric == "cosine" else block


def _train_briefly(index: Any) -> list[Any]:
    """And without FAISS's own complaints of few rows. Returns what must outlive the training."""
    faiss, parts, helpers = library(), [index], []
    if isinstance(index, faiss.IndexPreTransform):
        steps = (index.chain.at(place) for place in range(index.chain.size()))
        parts = [*map(faiss.downcast_VectorTransform, steps), faiss.downcast_index(index.index)]
    for part in parts:
        if isinstance(part, faiss.OPQMatrix):
            helpers.append(helper := faiss.ProductQuantizer(part.d_out, part.M, 8))
            part.pq, part.niter, part.niter_pq_0, part.niter_pq = helper, _ROTATION_ROUNDS, 4, 2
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
        raise InputError(f"FAISS cannot make codes of {quoted(name)}: {cause}") from None
    finally:
        faiss.omp_set_num_threads(before)

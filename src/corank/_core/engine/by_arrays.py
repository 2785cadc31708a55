"""The few operations in which numpy and PyTorch differ. Operators and indexing are alike."""

from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import Array
from corank._core.engine.kernels import tiles
from corank._core.engine.sources.base import DistanceSource
from corank._core.engine.sources.dense import DenseSource
from corank._core.engine.threads import shared
from corank._core.errors import InputError
from corank._core.machine import free_memory
from corank._core.spaces.metrics import ABSOLUTE_DIFFERENCE, PRODUCT

Tensor = Any  # an array of either library
_BYTES_FOR_A_PAIR = 160  # of a block, at the peak and with room to spare

_FEW_FEATURES = 4  # up to here the canonical formula is as fast as a product
_DOUBTFUL_SHARE = 16  # with more than one doubt in this many ranks, measuring again is faster


class Numpy:
    block_pairs = 1 << 18
    out_of_memory: type[BaseException] = MemoryError

    def size_blocks(self) -> None:
        """Fit `block_pairs` to a GPU's free memory. Call it once the data is uploaded."""

    def put(self, values: Array) -> Tensor:
        return values

    def fetch(self, values: Tensor) -> Array:
        return np.asarray(values)

    def arange(self, start: int, stop: int) -> Tensor:
        return np.arange(start, stop)

    def zeros_like(self, values: Tensor) -> Tensor:
        return np.zeros_like(values)

    def nonzero(self, mask: Tensor) -> Tensor:
        return np.flatnonzero(mask)

    def bincount(self, values: Tensor, length: int) -> Tensor:
        return np.bincount(values, minlength=length)

    def gather(self, table: Tensor, columns: Tensor) -> Tensor:
        return np.take_along_axis(table, columns, axis=1)

    def scatter(self, out: Tensor, columns: Tensor, values: Tensor) -> None:
        np.put_along_axis(out, columns, values, axis=1)

    def sort(self, table: Tensor) -> tuple[Tensor, Tensor]:
        """Each row sorted, and where its values came from. Equal ones keep their order."""
        order = np.argsort(table)
        values = self.gather(table, order)
        has_ties = (values[:, 1:] == values[:, :-1]).any(axis=1)
        order[has_ties] = np.argsort(table[has_ties], kind="stable")  # which is far slower
        return values, order


class Torch(Numpy):
    def __init__(self, device: Any) -> None:
        try:
            import torch
        except ImportError:
            raise InputError(
                f"The backend {str(device)!r} needs PyTorch. "
                "Install corank with its extra: corank[cuda]."
            ) from None
        self._torch = torch
        self._device = torch.device(device)
        self.block_pairs = 1 << 20
        self.out_of_memory = torch.cuda.OutOfMemoryError
        if self._device.type == "cuda":
            self._check_gpu()

    def size_blocks(self) -> None:
        if self._device.type == "cuda":
            torch = self._torch
            torch.cuda.empty_cache()  # or what an earlier pass has freed would count as taken
            # Random ties and the intervals of a sample take a block to the host too.
            free = torch.cuda.mem_get_info(self._device.index)[0]  # torch 2.4 takes no bare "cuda"
            self.block_pairs = int(min(free, free_memory())) // _BYTES_FOR_A_PAIR

    def _check_gpu(self) -> None:
        torch = self._torch
        found = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if (self._device.index or 0) < found:
            return
        reason = f"PyTorch finds {found or 'no'} GPU{'s' * (found > 1)} here"
        if torch.version.cuda is None:
            reason = f"PyTorch {torch.__version__} was built without CUDA"
        raise InputError(
            f"The backend {str(self._device)!r} is not there: {reason}. "
            "Without a backend, corank ranks on this machine's cores, to the same result."
        )

    def put(self, values: Array) -> Tensor:
        return self._torch.from_numpy(np.require(values, None, ["C", "W"])).to(self._device)

    def fetch(self, values: Tensor) -> Array:
        return np.asarray(values.cpu().numpy())

    def arange(self, start: int, stop: int) -> Tensor:
        return self._torch.arange(start, stop, device=self._device)

    def zeros_like(self, values: Tensor) -> Tensor:
        return self._torch.zeros_like(values)

    def nonzero(self, mask: Tensor) -> Tensor:
        return mask.reshape(-1).nonzero()[:, 0]

    def bincount(self, values: Tensor, length: int) -> Tensor:
        return values.bincount(minlength=length)

    def gather(self, table: Tensor, columns: Tensor) -> Tensor:
        return table.gather(1, columns)

    def scatter(self, out: Tensor, columns: Tensor, values: Tensor) -> None:
        out.scatter_(1, columns, values.expand(columns.shape))

    def sort(self, table: Tensor) -> tuple[Tensor, Tensor]:
        values, order = table.sort(dim=1, stable=True)
        return values, order

    def smallest(self, table: Tensor, number: int) -> tuple[Tensor, Tensor]:
        """The smallest values of each row, rising, and where they came from."""
        values, order = table.topk(number, dim=1, largest=False)
        return values, order

    def count_below(self, table: Tensor, limits: Tensor) -> Tensor:
        """Count each row's values below each of its limits, in one pass over the table."""
        edges, order = limits.sort(dim=1)
        bins = self._torch.searchsorted(edges, table, right=True)
        width = limits.shape[1]
        # Most values are above all limits, and counting those in one bin would make threads queue.
        inside = self.nonzero(bins < width)
        cells = inside // table.shape[1] * width + bins.reshape(-1)[inside]
        below = cells.bincount(minlength=len(table) * width).reshape(-1, width).cumsum(1)
        return self.zeros_like(below).scatter_(1, order, below)


class Measured(NamedTuple):
    """[row, point], with the row's own point lowest. docs/engine.md derives the bound."""

    values: Tensor
    absolute: Tensor
    relative: float

    def are_close(self, before: Tensor, after: Tensor) -> Tensor:
        """Whether rounding may have changed the order of two values, or they are equal."""
        return after - before <= 2 * self.absolute + self.relative * (before + after)


class Sorter:
    """Measures and orders the rows of one source.

    Dense points are measured where the arrays are. Other sources measure on the host.
    """

    def __init__(self, source: DistanceSource, library: Numpy) -> None:
        self.source = source
        self.library = library

    @property
    def _multiplies(self) -> bool:
        source = self.source
        if not isinstance(source, DenseSource) or source.term == ABSOLUTE_DIFFERENCE:
            return False
        return source.space.n_features > _FEW_FEATURES

    def upload(self) -> None:
        if isinstance(self.source, DenseSource):
            _ = self._columns if self._multiplies else self._features

    def measure(self, rows: Array) -> "Measured":
        if not self._multiplies:
            values = self._canonical(rows)
            absolute = 0.0
            relative = 0.0
        else:
            assert isinstance(self.source, DenseSource)
            tile_kernel = self.source.wide
            put = self.library.put
            offsets, norms = tile_kernel.offsets(rows)
            columns, column_terms = self._columns
            values = put(-2 * offsets) @ columns.T
            values += put(tile_kernel.row_terms(norms))[:, None]
            values += column_terms
            values = values.clip(0, None)
            absolute = put(tile_kernel.absolute(norms))[:, None]
            relative = tile_kernel.relative
        return Measured(self._own_first(values, rows), absolute, relative)

    def order(self, rows: Array) -> tuple[Tensor, Tensor]:
        """As `Ordered`: the point of each rank from 0 on, and whether it ties with the last."""
        if not self._multiplies:
            return self._by_formula(rows)
        source = self.source
        measured = self.measure(rows)
        assert isinstance(source, DenseSource)
        values, points = self.library.sort(measured.values)
        close = self.library.zeros_like(points) != 0
        close[:, 2:] = measured.are_close(values[:, 1:-1], values[:, 2:])
        if not source.wide.decisive:
            failed = self.library.nonzero(close.sum(1) > source.n // _DOUBTFUL_SHARE)
            close[failed] = False
            self._settle(rows, points, close)
            if len(failed):
                points[failed], close[failed] = self._by_formula(rows[self.library.fetch(failed)])
        return points, close

    def _own_first(self, values: Tensor, rows: Array) -> Tensor:
        values[self.library.arange(0, len(rows)), self.library.put(self.source.own(rows))] = -np.inf
        return values

    def _settle(self, rows: Array, points: Tensor, close: Tensor) -> None:
        """Turn the marks of close ranks into marks of ties."""
        put = self.library.put
        fetch = self.library.fetch
        in_run = close | close  # a copy, in either library
        in_run[:, :-1] |= close[:, 1:]
        places = self.library.nonzero(in_run)
        if not len(places):
            return
        flat_points = points.reshape(-1)
        flat_close = close.reshape(-1)
        candidates = fetch(flat_points[places])
        tied = fetch(flat_close[places])
        distances = self.source.pairs(rows[fetch(places) // self.source.n], candidates)
        order = np.lexsort((candidates, distances, np.cumsum(~tied)))
        tied[1:] &= np.diff(distances[order]) == 0
        flat_points[places] = put(candidates[order])
        flat_close[places] = put(tied)

    def _by_formula(self, rows: Array) -> tuple[Tensor, Tensor]:
        values, points = self.library.sort(self._own_first(self._canonical(rows), rows))
        tied = self.library.zeros_like(points) != 0
        tied[:, 1:] = values[:, 1:] == values[:, :-1]
        return points, tied

    def _canonical(self, rows: Array) -> Tensor:
        """The canonical distances from the rows to all points, or values in the same order.

        Each operator rounds alone, so that nothing is fused.
        """
        source = self.source
        put = self.library.put
        if not isinstance(source, DenseSource):
            out = np.empty((tiles.round_up(len(rows), tiles.ROWS), tiles.round_up(source.n)))
            source.exact.fill(source.exact.probe(rows), 0, source.n, out)
            return put(out[: len(rows), : source.n] + 0.0)  # a GPU sorts -0 before 0
        sums: Tensor = 0.0
        for x, y in zip(put(source.space.take(rows).T[:, :, None]), self._features, strict=True):
            if source.term == PRODUCT:
                sums += x * y
            else:
                difference = x - y
                sums += (
                    abs(difference)
                    if source.term == ABSOLUTE_DIFFERENCE
                    else difference * difference
                )
        if source.space.metric.angular:
            lengths = put(source.norms[rows, None]) * put(source.norms[: source.n])
            return 1.0 - (sums / lengths).clip(-1.0, 1.0)
        return 0.0 - sums if source.term == PRODUCT else sums

    @shared
    def _features(self) -> Tensor:
        """The points as [feature, point], where the library keeps its arrays."""
        assert isinstance(self.source, DenseSource)
        points = self.source.space.take(slice(0, self.source.n))
        return self.library.put(np.ascontiguousarray(points.T))

    @shared
    def _columns(self) -> tuple[Tensor, Tensor]:
        assert isinstance(self.source, DenseSource)
        offsets, norms = self.source.wide.offsets(slice(0, self.source.n))
        return self.library.put(offsets), self.library.put(self.source.wide.column_terms(norms))


def shuffle_ties(points: Array, tied: Array, own: Array, key: np.uint64) -> None:
    """Shuffle each run of ties in place, as the kernel of this name does.

    The second of every run takes its turn, then the third.
    """
    rows, places = np.nonzero(tied)
    starts = np.maximum.accumulate(np.where(tied, 0, np.arange(tied.shape[1])), axis=1)
    turns = places - starts[rows, places]
    streams = _mix(_mix(np.array([key])) + own.astype(np.uint64))
    draws = _mix(streams[rows] + places.astype(np.uint64)) % (turns + 1).astype(np.uint64)
    others = places - turns + draws.astype(np.int64)
    by_turn = np.argsort(turns)
    for now in np.split(by_turn, np.flatnonzero(np.diff(turns[by_turn])) + 1):
        r = rows[now]
        p = places[now]
        q = others[now]
        points[r, p], points[r, q] = points[r, q], points[r, p]


def _mix(states: Array) -> Array:
    """The next numbers of the SplitMix64 generator."""
    z = states + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)

"""The few operations in which numpy and PyTorch differ. Operators and indexing are alike."""

from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.machine import free_memory

Tensor = Any  # an array of either library
_BYTES_FOR_A_PAIR = 160  # of a block, at the peak and with room to spare


class Numpy:
    block_pairs = 1 << 18
    out_of_memory: type[BaseException] = MemoryError

    def size_blocks(self) -> None:
        """Once the data is where the arrays are."""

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
        """Each row, and where its values came from. Equal ones keep their order."""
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
        """Of each row, rising, and where they came from."""
        values, order = table.topk(number, dim=1, largest=False)
        return values, order

    def count_below(self, table: Tensor, limits: Tensor) -> Tensor:
        """For each row and each of its limits, in one pass over the table."""
        edges, order = limits.sort(dim=1)
        bins = self._torch.searchsorted(edges, table, right=True)
        width = limits.shape[1]
        # Most values are above all limits, and counting those in one bin would make threads queue.
        inside = self.nonzero(bins < width)
        cells = inside // table.shape[1] * width + bins.reshape(-1)[inside]
        below = cells.bincount(minlength=len(table) * width).reshape(-1, width).cumsum(1)
        return self.zeros_like(below).scatter_(1, order, below)

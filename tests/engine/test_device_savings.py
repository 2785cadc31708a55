"""The GPU's code on CPU tensors: counting in place of sorting, and a lack of memory."""

import numpy as np
import pytest
from helpers import assert_same_bits, example

import corank
from corank._core.engine.array_job import ArrayJob

torch = pytest.importorskip("torch")
X, Y = example(400)


def test_up_to_k_sorts_no_row_whose_ranks_are_sure(monkeypatch):
    expected = corank.assess(X, Y, up_to_k=12)
    monkeypatch.setattr(ArrayJob, "_sorted", None)
    assert_same_bits(corank.assess(X, Y, up_to_k=12, backend="cpu"), expected)


def test_rows_with_ties_are_sorted():
    data = np.r_[X[:360], X[:40]]
    ours, theirs = (
        corank.assess(data, Y, up_to_k=12, ties="index", backend=one) for one in ("cpu", None)
    )
    assert_same_bits(ours, theirs)


@pytest.mark.parametrize("most_rows", [0, 30])
def test_blocks_shrink_until_they_fit(most_rows, monkeypatch):
    def limited(self, block, original=ArrayJob._sorted):
        if len(block) > most_rows:
            raise torch.cuda.OutOfMemoryError
        return original(self, block)

    expected = corank.assess(X, Y)
    monkeypatch.setattr(ArrayJob, "_sorted", limited)
    if most_rows:
        assert_same_bits(corank.assess(X, Y, backend="cpu"), expected)
    else:
        with pytest.raises(MemoryError, match="Without a backend"):
            corank.assess(X, Y, backend="cpu")

import errno
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_bits, example

import corank
from corank._assess.options import Options
from corank._assess.run import checkpoints as _checkpoint
from corank._core.engine.request import Request
from corank._core.engine.tally import Tally

X, Y = example(1500)
EMBEDDINGS = {"a": Y, "b": X[:, 3:]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def always_due(monkeypatch):
    monkeypatch.setattr(_checkpoint, "SECONDS", 0)
    monkeypatch.setattr(_checkpoint, "SHARE", np.inf)


def stop_at(rows):
    def report(done, total):
        if done >= rows:
            raise KeyboardInterrupt

    return report


def resumed(path, **options):
    """The result, and the rows that were done before."""
    seen = []
    result = corank.compare(
        X, EMBEDDINGS, checkpoint=path, progress=lambda done, _: seen.append(done), **options
    )
    return result, seen[0] if seen else result.n_sampled


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": [(1.5, 1)], "ties": "random"},
        {"up_to_k": 12},
        {"sample": 1300},
        {"tolerance": 0.0015},
    ],
)
@pytest.mark.slow
def test_ctrl_c_loses_nothing(options, path):
    for rows in (1, 500):
        with pytest.raises(KeyboardInterrupt):
            corank.compare(
                X, EMBEDDINGS, checkpoint=path, progress=stop_at(rows), n_jobs=1, **options
            )
    result, before = resumed(path, n_jobs=3, **options)
    assert 500 <= before < result.n_sampled
    assert_same_bits(result, corank.compare(X, EMBEDDINGS, **options))
    again, before = resumed(path, **options)
    assert before == result.n_sampled
    assert_same_bits(again, result)


@pytest.mark.slow
def test_ctrl_c_in_the_middle_of_a_merge(path, monkeypatch):
    def half_merge(self, later):
        self.by_k += later.by_k
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Tally, "merge", half_merge)
        with pytest.raises(KeyboardInterrupt):
            resumed(path)
    assert_same_bits(resumed(path)[0], corank.compare(X, EMBEDDINGS))


KILLED = """
import os, signal, sys, corank
from corank._assess.run import checkpoints as _checkpoint
from run.test_checkpoints import X, EMBEDDINGS
_checkpoint.SECONDS, _checkpoint.SHARE = 0, float("inf")
name, calls = sys.argv[2], []
real = getattr(os, name)
def deadly(*args):
    calls.append(real(*args))
    if len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
setattr(os, name, deadly)
corank.compare(X, EMBEDDINGS, checkpoint=sys.argv[1])
"""


@pytest.mark.parametrize("moment", ["fsync", "replace"])
@pytest.mark.slow
def test_a_hard_kill_while_writing(moment, path):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, path, moment], cwd=Path(__file__).parents[1]
    )
    assert killed.returncode == -signal.SIGKILL
    result, before = resumed(path)
    assert 0 < before < 1500
    assert_same_bits(result, corank.compare(X, EMBEDDINGS))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("data", "embeddings", "options", "reason"),
    [
        (np.r_[X[:-1], np.nextafter(X[-1:], 9)], EMBEDDINGS, {}, "the data differs"),
        (X, {"a": Y, "b": X[:, 2:]}, {}, "'b' differs"),
        (X, {"a": Y}, {}, "2 embeddings, not 1"),
        (X, EMBEDDINGS, {"k": 5}, r"k=\[12\], not \[5\]"),
        (X, EMBEDDINGS, {"seed": 1}, "seed=0, not 1"),
        (X, EMBEDDINGS, {"sample": 101}, "sample=100, not 101"),
        (X, EMBEDDINGS, {"metric": "cosine"}, "cosine"),
        (X, EMBEDDINGS, {"scale": True}, "the data differs"),
    ],
)
@pytest.mark.slow
def test_another_runs_checkpoint_is_refused(data, embeddings, options, reason, path):
    resumed(path, sample=100)
    before = path.read_bytes()
    with pytest.raises(corank.InputError, match=f"another run: .*{reason}"):
        corank.compare(data, embeddings, checkpoint=path, **{"sample": 100} | options)
    assert path.read_bytes() == before


def test_another_function_of_the_same_name_is_refused(path):
    corank.assess(X[:20], Y[:20], checkpoint=path, metric=lambda a, b: abs(a - b).sum())
    with pytest.raises(corank.InputError, match="the data differs"):
        corank.assess(X[:20], Y[:20], checkpoint=path, metric=lambda a, b: abs(a - b).max())


def test_a_damaged_checkpoint_is_refused(path):
    resumed(path, sample=100)
    whole = path.read_bytes()
    flipped = whole[:20_000] + bytes([whole[20_000] ^ 1]) + whole[20_001:]
    for content, reason in (
        (flipped, "damaged"),
        (whole[:-99], "damaged"),
        (b"x,y\n", "not a corank checkpoint"),
    ):
        path.write_bytes(content)
        with pytest.raises(corank.InputError, match=reason):
            resumed(path, sample=100)
        assert path.read_bytes() == content


@pytest.mark.slow
def test_a_full_disk(path, always_due, monkeypatch):
    writes = []

    def filling(descriptor):
        writes.append(descriptor)
        if len(writes) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", filling)
        with pytest.raises(
            OSError, match="checkpoint cannot be written: No space left.*run.checkpoint"
        ):
            resumed(path)
    assert list(path.parent.iterdir()) == [path]
    result, before = resumed(path)
    assert before > 0
    assert_same_bits(result, corank.compare(X, EMBEDDINGS))


@pytest.mark.parametrize(("cost", "interval"), [(0.01, 5), (1, 50)])
def test_writing_is_spaced_by_its_cost(cost, interval, path, monkeypatch):
    now, writes = [0.0], []

    def write(self, tallies):
        writes.append(now[0])
        now[0] += cost

    monkeypatch.setattr(_checkpoint.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(_checkpoint.Checkpoint, "_write", write)
    checkpoint = _checkpoint.Checkpoint(
        path, [], {}, Request(3, None, (1,), np.ones(2)), Options(k=(1,)), _checkpoint.StoredPlan()
    )
    for _ in range(1000):
        now[0] += 0.25
        checkpoint.write_if_due([])
    assert writes[0] == 5
    assert np.all(abs(np.diff(writes) - cost - interval) <= 0.25)

"""A real Dask cluster of worker processes on the loopback address."""

import json
import logging
import os
import signal
import time
from contextlib import contextmanager

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from helpers import KINDS, assert_same_bits, example
from scipy import sparse
from scipy.spatial.distance import pdist

import corank
from corank._core.engine import cluster as cluster_module
from corank.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::corank.TieWarning")
X, Y = example(1200)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (X, {"weights": [(1.5, 1)], "k": [3, 50]}),
        (X, {"up_to_k": 12, "metric": "cosine"}),
        (X, {"tolerance": 0.003}),
        (X, {"controls": True, "labels": np.arange(1200) % 7, "sample": 400}),
        (
            X,
            {
                "metric": "dot",
                "queries": (X[:700] + 1, {"a": Y[:700], "b": Y[500:]}),
                "up_to_k": 12,
            },
        ),
        (np.packbits(X > 0, axis=1), {"metric": "bits", "controls": True}),
        (KINDS["decimals"](np.random.default_rng(0), 1200, 6), {}),
        (np.round(X), {"ties": "random", "sample": 300}),
        (sparse.csr_array(X * (X > 0)), {"metric": "manhattan"}),
        (corank.Distances(pdist(X)), {}),
        (X, {"metric": lambda a, b: abs(a[0] - b[0]), "sample": 20}),
    ],
)
@pytest.mark.slow
def test_same_bits_as_one_machine(data, options, client):
    embeddings = {"a": Y, "b": np.round(Y)}
    here, there = (
        corank.compare(data, embeddings, backend=backend, **options) for backend in (None, client)
    )
    assert_same_bits(there, here)
    assert there.to_dict() == here.to_dict()


@pytest.mark.slow
def test_workers_build_their_own_trees_and_cells(client):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(9000, 80)) + 5 * rng.normal(size=(9, 80))[rng.integers(9, size=9000)]
    here, there = (
        corank.assess(data, data[:, :2], sample=50, every_point=True, backend=backend)
        for backend in (None, client)
    )
    assert_same_bits(there, here)
    assert len(there.pointwise()) == 9000


@pytest.mark.parametrize(
    "victims", [[0], [0, 1], [(0, 1)]], ids=["one", "each in turn", "all at once"]
)
@pytest.mark.slow
def test_workers_may_die(victims, client):
    data, pending = example(5000), list(victims)
    client.wait_for_workers(2)
    processes = list(client.run(os.getpid).values())

    def kill(done, total):
        if pending and total * (len(victims) - len(pending) + 1) / 4 < done < total:
            for victim in np.atleast_1d(pending.pop(0)):
                os.kill(processes[victim], signal.SIGKILL)

    assert_same_bits(corank.assess(*data, backend=client, progress=kill), corank.assess(*data))
    assert not pending


@pytest.mark.slow
def test_data_travels_once_and_few_tasks_are_in_flight(client):
    def count_jobs():
        from corank._core.engine.job import Job

        def counting(self, *args, original=Job.__init__):
            Job.made += 1
            original(self, *args)

        Job.made, Job.__init__ = 0, counting

    def jobs_made():
        from corank._core.engine.job import Job

        return Job.made

    client.wait_for_workers(2)
    # A task that an earlier test left behind may still bring its own job.
    for _ in range(100):
        if not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values()):
            break
        time.sleep(0.1)
    client.run(count_jobs)
    in_flight = []
    corank.assess(
        *example(6000), backend=client, progress=lambda *_: in_flight.append(len(client.futures))
    )
    assert list(client.run(jobs_made).values()) == [1, 1]
    assert len(in_flight) > 14
    assert max(in_flight) <= 2 + 1 + 3 * 2  # both spaces, the job, and three tasks for each thread


def test_a_checkpoint_moves_between_threads_and_a_cluster(client, tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        corank.assess(X, Y, backend=client, checkpoint=tmp_path / "c", progress=interrupt)
    assert_same_bits(corank.assess(X, Y, checkpoint=tmp_path / "c"), corank.assess(X, Y))


def test_errors_on_workers_reach_the_caller(client, monkeypatch):
    with pytest.raises(corank.InputError, match="must be finite"):
        corank.assess(X[:20], Y[:20], metric=lambda a, b: -1.0, backend=client)
    monkeypatch.setattr(cluster_module, "__version__", "0.0.0")
    with pytest.raises(corank.InputError, match="the client 0.0.0"):
        corank.assess(X, Y, backend=client)


@pytest.mark.slow
def test_the_command(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("y.npy", Y)
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    command = [
        "assess",
        "x.npy",
        "y.npy",
        "--sample",
        "200",
        "--json",
        "--checkpoint",
        "c",
        "--scheduler",
    ]
    for scheduler in (client.scheduler.address, "scheduler.json"):
        found = json.loads(CliRunner().invoke(main, [*command, scheduler]).stdout)
        assert found["embeddings"][0]["auc"] == corank.assess(X, Y, sample=200).auc
        os.remove("c")
    assert CliRunner().invoke(main, [*command, "missing.json"]).exit_code == 2


@pytest.mark.slow
def test_a_scheduler_that_closes_gives_the_advice_on_checkpoints():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp://", **options) as cluster,
        Client(cluster.scheduler_address, timeout=2, set_as_default=False) as client,
        pytest.raises(ConnectionError, match="With a checkpoint"),
    ):
        corank.assess(
            *example(4000), backend=client, progress=lambda done, _: done and cluster.close()
        )


@contextmanager
def cluster_of(workers):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        if workers:
            client.wait_for_workers(workers)
        yield cluster, client


@pytest.mark.parametrize("when", ["before the first pass", "within it", "before the second"])
@pytest.mark.slow
def test_a_cluster_that_loses_all_its_workers_ends_the_run(when, monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE", 1.0)

    def remove_workers(done, total):
        is_due = {"before the first pass": True, "within it": done > 0}.get(when, done == total)
        while is_due and client.nthreads():
            cluster.scale(0)
            time.sleep(0.05)

    with (
        cluster_of(1) as (cluster, client),
        pytest.raises(ConnectionError, match="no worker for 1 s"),
    ):
        corank.assess(
            *example(3000), sample=1500, every_point=True, backend=client, progress=remove_workers
        )


@pytest.mark.slow
def test_a_run_says_that_it_waits_for_the_first_worker(monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE", 0.0)
    said = []

    def start_a_worker(text):
        said.append(text)
        cluster.scale(1)

    monkeypatch.setattr(cluster_module, "tell", start_a_worker)
    with cluster_of(0) as (cluster, client):
        assert_same_bits(corank.assess(X, Y, backend=client), corank.assess(X, Y))
    assert len(said) == 1
    assert "no workers yet" in said[0]

"""Training on a real cluster of two worker processes, on loopback."""

import os

import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from problems import UNITS, assert_optimal, make_problem, replaced, traced_peak
from scipy import sparse
from support.process import run_python

import fastact as fa

X, y = make_problem(m=2000)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def in_chunks(*arrays):
    return [da.from_array(array, chunks=(250, -1)[: array.ndim]) for array in arrays]


@pytest.mark.parametrize("unit", UNITS)
def test_both_workers_share_the_fit(client, unit):
    rows, target = make_problem(unit, m=2000)
    weights = np.linspace(0, 2, 2000)
    *data, lazy_weights = in_chunks(rows, target, weights)
    with get_task_stream(client) as stream:
        model = fa.fit(*data, unit=unit, sample_weight=lazy_weights)
    assert len({task["worker"] for task in stream.data}) == 2
    assert_optimal(model, rows, target, unit=unit, sample_weight=weights)
    assert_allclose(model.predict(data[0]).compute(), model.predict(rows), atol=1e-12)
    assert set(client.run(fa.get_num_threads).values()) == {1}


def test_persisted_sparse_blocks(client):
    rows, labels = in_chunks(X, y)
    assert_optimal(fa.fit(rows.map_blocks(sparse.csr_array).persist(), labels), X, y)


def test_rows_stay_on_the_workers(client):
    rows = da.random.default_rng(0).random((200_000, 40), chunks=(50_000, -1))
    labels = da.arange(200_000, chunks=50_000) % 2
    assert traced_peak(lambda: fa.fit(rows, labels)) < rows.nbytes / 4


def test_bad_data_leaves_the_cluster_usable(client):
    with pytest.raises(ValueError, match=r"(?=.*NaN).*\b1717\b"):
        fa.fit(*in_chunks(replaced(X, 1717, np.nan), y))
    assert_optimal(fa.fit(*in_chunks(X, y)), X, y)


def test_a_worker_lost_in_mid_fit(client):
    workers = client.run(os.getpid)
    seen = []

    def end_the_fullest_worker(record):
        seen.append(record)
        if len(seen) == 1:
            held = client.has_what()
            psutil.Process(workers[max(workers, key=lambda name: len(held[name]))]).kill()

    model = fa.fit(*in_chunks(X, y), callback=end_the_fullest_worker)
    assert len(seen) > 1
    assert_optimal(model, X, y)
    client.wait_for_workers(2, timeout=60)
    assert set(client.run(os.getpid).values()) != set(workers.values())


def test_a_client_that_is_not_the_default(client):
    script = f"""
        import dask, dask.array as da, distributed
        import fastact as fa
        from problems import assert_optimal, three_blobs

        X, y = three_blobs()
        with distributed.Client({client.scheduler.address!r}, set_as_default=False) as own:
            with dask.config.set(scheduler=own):
                assert_optimal(fa.fit(da.from_array(X, (40, -1)), y), X, y)
    """
    run_python(script)

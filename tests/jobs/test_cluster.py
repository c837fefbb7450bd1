"""Sweeps on a Dask cluster of two workers, which these tests start on the loopback interface."""

import os
import signal
import socket

import pytest
from distributed import Client, LocalCluster

from tests.jobs.test_build import KERNEL
from warpsight import InputError
from warpsight.jobs import cluster
from warpsight.jobs.sweep import grid, sweep

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def quiet(done, total):
    pass


def test_a_file_that_the_workers_cannot_see_gives_the_same_table(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text(
        KERNEL.replace("import sizes", "N = 1").replace("sizes.BLOCKS", "N")
    )
    arguments = "k.py:kernel", grid({"N": [1, 500, 0]}, {"hbm_latency": [500, 900]}), None, False
    there = sweep(*arguments, quiet, client.scheduler.address)
    assert there == sweep(*arguments, quiet)
    assert [bool(outcome.error) for outcome in there] == [False] * 4 + [True] * 2


def test_another_warpsight_on_a_worker_is_refused(client, monkeypatch):
    here = os.getpid()
    monkeypatch.setattr(cluster, "code_digest", lambda: str(os.getpid() == here))
    with pytest.raises(InputError, match="another version of Warpsight"):
        sweep("gemm-step1", grid({}, {}), None, False, quiet, client.scheduler.address)


def test_a_sweep_survives_a_lost_worker_and_keeps_its_rows_if_all_are_lost(client, monkeypatch):
    arguments = "gemm-step1", grid({}, {"hbm_latency": range(500, 1300, 100)}), None, False
    workers = list(client.run(os.getpid).values())

    def lose_one(done, total):
        if done == 2:
            os.kill(workers[0], signal.SIGKILL)

    expected = sweep(*arguments, quiet)
    assert sweep(*arguments, lose_one, client.scheduler.address) == expected

    client.wait_for_workers(2)  # the lost one is replaced
    monkeypatch.setattr(cluster, "IDLE_SECONDS", 2)

    def lose_all(done, total):
        if done == 1:
            client.cluster.scale(0)
            client.sync(client.cluster._correct_state)

    first, *others = sweep(*arguments, lose_all, client.scheduler.address)
    assert first == expected[0]
    assert all("Has it any workers left?" in outcome.error for outcome in others)


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused.getsockname()[1]}", "nonsense://"):
            with pytest.raises(InputError, match="No Dask scheduler answers at"):
                sweep("gemm-step1", grid({}, {}), None, False, quiet, address)

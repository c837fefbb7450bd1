"""Running many tasks on a Dask cluster, through joblib's back end."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from warpsight.jobs.cache import code_digest
from warpsight.sim.errors import InputError

K = TypeVar("K")
T = TypeVar("T")
CONNECT_SECONDS = 10
IDLE_SECONDS = 60  # for which a cluster may run nothing, as while a worker is replaced


class ClusterLost(InputError):
    """It stopped working before all tasks were done."""


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`, whose workers all have this very Warpsight."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--cluster needs Dask: pip install "warpsight[cluster]".') from error
    # It logs a traceback for each loss that we tell of in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Dask has many kinds for an address that it cannot use
        raise InputError(
            f"No Dask scheduler answers at {address}: {str(error).splitlines()[0].rstrip('.')}. "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error
    with client:
        _require_same_code(client, address)
        yield client


def on_cluster(client: Any, tasks: Mapping[K, Callable[[], T]]) -> Iterator[tuple[K, T]]:
    """Each task's key and result, as it ends. Dask repeats the tasks of a worker that is lost."""
    results: queue.SimpleQueue[tuple[K, T] | Exception] = queue.SimpleQueue()
    # joblib would wait for ever on a cluster that is gone, so it does that in a thread.
    threading.Thread(target=_collect, args=(client, tasks, results.put), daemon=True).start()
    for _ in tasks:
        result = _next_result(client, results)
        if isinstance(result, Exception):
            raise ClusterLost(f"The cluster failed: {result}") from result
        yield result


def _collect(client: Any, tasks: Mapping[K, Callable[[], T]], put: Callable[[Any], None]) -> None:
    from joblib import Parallel, delayed, parallel_config

    try:
        with parallel_config("dask", client=client):
            parallel = Parallel(-1, return_as="generator_unordered", batch_size=1)
            # With no arguments, which joblib would store on one worker and lose with it.
            for result in parallel(delayed(partial(_run, *item))() for item in tasks.items()):
                put(result)
    except Exception as error:
        put(error)


def _run(key: K, task: Callable[[], T]) -> tuple[K, T]:
    return key, task()


def _next_result(client: Any, results: queue.SimpleQueue[T]) -> T:
    last_busy = time.monotonic()
    while time.monotonic() < last_busy + IDLE_SECONDS:
        try:
            return results.get(timeout=1)
        except queue.Empty:
            if _is_busy(client):
                last_busy = time.monotonic()
    raise ClusterLost(f"The cluster has run nothing for {IDLE_SECONDS} s. Has it any workers left?")


def _is_busy(client: Any) -> bool:
    try:
        return client.status == "running" and any(client.processing().values())
    except OSError as error:
        raise ClusterLost("The cluster's scheduler no longer answers.") from error


def _require_same_code(client: Any, address: str) -> None:
    """Or else the table would mix the answers of two models."""
    try:
        client.wait_for_workers(1, timeout=IDLE_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"The cluster has no workers. Start some with `dask worker {address}`."
        ) from error
    try:  # the scheduler unpickles the tasks too
        digests = {"The scheduler": client.run_on_scheduler(code_digest)}
        digests |= {f"The worker {name}": its for name, its in client.run(code_digest).items()}
    except Exception as error:  # Dask wraps an ImportError in a plain one
        raise InputError(f"Install Warpsight on every machine of the cluster: {error}.") from error
    ours = code_digest()
    if others := [name for name, digest in digests.items() if digest != ours]:
        raise InputError(f"{others[0]} has another version of Warpsight. Install this one there.")

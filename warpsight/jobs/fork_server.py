"""The warm builder's own process. `builder.py` starts it, and says what it is for.

For each call it forks a supervisor, which forks a worker. The worker runs the function. The
supervisor reports how the worker ended, and kills it if the caller hangs up first.
"""

import gc
import importlib
import os
import pickle
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from warpsight.sim.errors import InputError

STDIN, STDOUT, STDERR = range(3)
GRACE_SECONDS = 2
STARTED = time.time()  # a module that was saved later may be loaded here in its earlier form


class Call(NamedTuple):
    function: Callable[[Callable[[str], object]], Any]
    folder: str
    environment: dict[str, str]


class Step(NamedTuple):
    text: str


class Returned(NamedTuple):
    value: Any


class Raised(NamedTuple):
    message: str


class Ended(NamedTuple):
    status: int  # less than 0 for a signal
    last_line: str  # that the worker printed


def serve(requests: socket.socket) -> None:
    """A request is a list of modules to load, and the socket on which to answer."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no ended supervisor lingers
    gc.disable()  # it would take a tenth of the time, and there is no garbage here
    while STDIN not in wait([STDIN, requests]):
        text, (caller,), _, _ = socket.recv_fds(requests, 4096, 1)
        _load(text.decode().split()[1:])
        _fork(partial(_supervise, requests, caller))
        os.close(caller)


def _load(modules: list[str]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # a library may wait for a child as it loads
    for module in modules:
        with suppress(Exception):  # the worker that needs it will fail too, and say why
            importlib.import_module(module)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()  # so that a worker's collector does not copy all of our pages


def _fork(work: Callable[[], None]) -> int:
    if process := os.fork():
        return process
    try:
        work()
    except KeyboardInterrupt:
        os._exit(1)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # unloading TVM in good order takes a second


def _supervise(requests: socket.socket, descriptor: int) -> None:
    requests.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    caller = Connection(descriptor)
    pickled = caller.recv_bytes()
    output, printing = os.pipe()
    worker = _fork(partial(_work, pickled, caller, printing))
    os.setpgid(worker, worker)  # so that what it starts, such as nvcc, can be stopped with it
    os.close(printing)
    printed = b""
    while caller not in wait([caller, output]) and (more := os.read(output, 1 << 16)):
        printed = (printed + more)[-4096:]
    with suppress(OSError):  # it may have ended already, and then keeps its own status
        os.killpg(worker, signal.SIGINT)  # first let it clear its files away
        wait([output], GRACE_SECONDS)
        os.killpg(worker, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    last_line = printed.decode(errors="replace").strip().rpartition("\n")[2]
    caller.send(Ended(status, last_line.strip()[:300]))


def _work(pickled: bytes, caller: Connection, printing: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)  # so that an `input()` does not wait for ever
    os.dup2(printing, STDOUT)
    os.dup2(printing, STDERR)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()
    call: Call = pickle.loads(pickled)
    _take_over(call.folder, call.environment)
    try:
        caller.send(Returned(call.function(lambda text: caller.send(Step(text)))))
    except InputError as error:
        caller.send(Raised(str(error)))


def _take_over(folder: str, environment: dict[str, str]) -> None:
    """Be as a process that the caller had started just now."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    paths = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:0] = (path for path in paths if path not in sys.path)
    importlib.invalidate_caches()
    tempfile.tempdir = None


if __name__ == "__main__":
    from warpsight.jobs import fork_server  # under its own name, by which the messages are pickled

    fork_server.serve(socket.socket(fileno=int(sys.argv[1])))

"""The warm builder: calling a function in a process of its own, with TVM already loaded.

Loading TVM takes seconds, so one server process does that once. It never runs a kernel's code.
Each call runs in a fresh fork of it, so a crash ends only that call, and nothing that one call
changes is there for the next. `fork_server.py` is the other end.
"""

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from warpsight.jobs.fork_server import Call, Ended, Raised, Returned, Step
from warpsight.sim.errors import InputError

T = TypeVar("T")
Progress = Callable[[str], object]  # is told each step of a slow job as it starts
SHARED = "WARPSIGHT_BUILDER"  # names the socket of a server that another process has started
# A thread may put an event here, with which another thread can cancel its calls.
CANCEL: ContextVar[threading.Event] = ContextVar("cancel")

_lock, _closed = threading.Lock(), threading.Event()
_server: socket.socket | None = None


def call(
    function: Callable[[Progress], T],
    doing: str,
    modules: Sequence[str] = (),
    progress: Progress | None = None,
) -> T:
    """What `function(progress)` returns, or the InputError that it raises. Both are pickled.

    It runs in our folder and environment, and what it prints is dropped. The server loads `modules`
    first, and keeps them. `doing` starts the message about a crash. If `progress` raises, or this
    process ends in any way, the function is stopped.
    """
    _raise_if_cancelled()
    with _connect(modules) as connection:
        with suppress(ConnectionError):  # the next read says so
            connection.send(Call(function, str(Path.cwd()), dict(os.environ)))
        while True:
            match _receive(connection):
                case Step(text) if progress:
                    progress(text)
                case Returned(value):
                    return value
                case Raised(message):
                    raise InputError(message)
                case Ended(status, last_line):
                    raise InputError(_crash_message(doing, status, last_line))


def preload(modules: Sequence[str]) -> None:
    """Have the server load modules for later calls. This does not wait for it."""
    _connect(modules).close()


def close() -> None:
    """Cancel the calls of every thread, now and later, so that this process can end."""
    _closed.set()


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """One server for this process and all that it starts. `path` must be in a private folder."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as requests:
        requests.bind(str(path))
        server = _start(requests)
    os.environ[SHARED] = str(path)
    try:
        yield
    finally:
        del os.environ[SHARED]
        _stop(server)
        path.unlink()


def _connect(modules: Sequence[str]) -> Connection:
    """Hand the server one end of a new socket, on which a fork of it will answer."""
    global _server
    if not hasattr(os, "fork"):
        raise InputError(
            "Warpsight needs fork, which Windows lacks. Run it under WSL, or on Linux."
        )
    ours, theirs = socket.socketpair()
    request = [" ".join(["load", *modules]).encode()], [theirs.fileno()]
    with _lock, ours, theirs:
        try:
            _server = _server or _open()
            socket.send_fds(_server, *request)
        except OSError:  # it was killed, as when memory ran out
            _server = _open_own()
            socket.send_fds(_server, *request)
        return Connection(ours.detach())


def _open() -> socket.socket:
    if SHARED not in os.environ:
        return _open_own()
    server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    server.connect(os.environ[SHARED])
    return server


def _open_own() -> socket.socket:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with theirs:
        atexit.register(_stop, _start(theirs))
    return ours


def _start(requests: socket.socket) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-B", "-m", "warpsight.jobs.fork_server", str(requests.fileno())],
        pass_fds=[requests.fileno()],
        stdin=subprocess.PIPE,  # never written: the server ends when this closes
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,  # Ctrl-C is for the caller, who may well carry on
    )


def _stop(server: subprocess.Popen[bytes]) -> None:
    with server:
        server.kill()


def _receive(connection: Connection) -> Step | Returned | Raised | Ended:
    while not connection.poll(0.02):
        _raise_if_cancelled()
    try:
        message: Step | Returned | Raised | Ended = connection.recv()
    except (EOFError, OSError):
        return Ended(-signal.SIGKILL, "")
    return message


def _raise_if_cancelled() -> None:
    if _closed.is_set() or CANCEL.get(_closed).is_set():
        raise InputError("It was cancelled.")


def _crash_message(doing: str, status: int, last_line: str) -> str:
    if status == -signal.SIGKILL:
        return f"{doing} was killed, most likely for lack of memory. Use a smaller shape."
    if status < 0:
        return (
            f"{doing} crashed ({signal.strsignal(-status)}) in TVM or the kernel's own code. "
            "Call it under `python -X faulthandler` to see the line."
        )
    return f"{doing} crashed with status {status}. {last_line}".strip()

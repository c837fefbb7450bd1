"""The `warpsight` program, and how it ends. `commands.py` lists what it can do."""

import gc
import io
import os
import signal
import sys
from types import FrameType


class _CtrlC(KeyboardInterrupt):
    """Raised in place of KeyboardInterrupt itself, which Python can remember though we catch it.

    If one passes through the `exec` of a string, as while a warp's code or a dataclass is made,
    Python kills its own process with SIGINT at the end. It does not do so for a subclass.
    """


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise _CtrlC


def main() -> None:
    """Exit with 0 when done, 1 if the kernel has a fault, 2 if the input or the call is wrong."""
    # An exception, as for Ctrl-C, so that partial files and child processes are cleared away.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if (
            signal.getsignal(signal.SIGINT) is signal.default_int_handler
        ):  # else it is to be ignored
            signal.signal(signal.SIGINT, _interrupt)
        try:
            _run_command()
        finally:
            # Nothing is left to stop, and Python cannot catch a Ctrl-C while it shuts down.
            if signal.getsignal(signal.SIGINT) is _interrupt:  # else the app's server has it
                signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os._exit(141)  # as if killed by SIGPIPE, which not every system has
    except OSError as error:  # such as a full disk behind standard output
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}.", file=sys.stderr)
        os._exit(2)  # Python would try standard output once more


def _run_command() -> None:
    # These are slow enough for a Ctrl-C to land in them.
    gc.disable()  # loading makes no garbage, and looking for some takes a quarter of its time
    from warpsight.cli.commands import cli
    from warpsight.sim.errors import InputError

    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that has no µ or ×
    try:
        cli(prog_name="warpsight")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        sys.stdout.flush()

"""What the command line tells the app. It is the only way to name code or a file on the server."""

import sys

import msgspec

from warpsight.sim.launch import Param


class Choice(msgspec.Struct, frozen=True):
    """A simulation to run."""

    kernel: str
    params: dict[str, Param] = {}
    gpu: str | None = None
    full: bool = False
    settings: dict[str, float] = {}  # of the GPU


class Start(msgspec.Struct, frozen=True):
    """What the app shows first: `run_file` or `choice`, or with neither, the welcome run."""

    choice: Choice | None = None
    run_file: str | None = None
    launch: int | None = None  # of a trace

    def as_argument(self) -> str:
        return msgspec.json.encode(self).decode()


def started_with() -> Start:
    """Streamlit hands the script its arguments in sys.argv."""
    return msgspec.json.decode(sys.argv[1], type=Start) if sys.argv[1:] else Start()

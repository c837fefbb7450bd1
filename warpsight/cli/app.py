"""`warpsight app`: the animated machine and its analyses in a browser."""

import os
import signal
import socket
from pathlib import Path
from typing import Annotated

import typer

from warpsight.cli import options
from warpsight.jobs import builder
from warpsight.jobs.lookup import look_up, names_run
from warpsight.kernels.recordings import open_run
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import load_gpu
from warpsight.viz.start import Choice, Start

SCRIPT = Path(__file__).parent.parent / "app.py"
LOOPBACK = "127.0.0.1"
USUAL_PORTS = range(8501, 8521)


def command(
    subject: Annotated[
        str | None, typer.Argument(metavar="[KERNEL | RUN]", help="What to show first.")
    ] = None,
    pairs: options.Pairs = None,
    gpu: options.Gpu = None,
    launch: options.LaunchNumber = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
) -> None:
    """Play a kernel, or a saved run, in the browser."""
    start = checked_start(subject, pairs, gpu, launch)
    port = free_port(port)
    print(f"Warpsight is at http://{LOOPBACK}:{port} (Ctrl-C stops it)", flush=True)

    from streamlit.web.cli import main as streamlit  # slow, and no other command needs it

    flags = {  # the rest are in .streamlit/config.toml
        "server.address": LOOPBACK,
        "server.port": port,
        "server.headless": no_browser,
        "browser.gatherUsageStats": False,
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
    }
    spelt = [f"--{name}={value}" for name, value in flags.items()]
    # Until Streamlit takes Ctrl-C over, an exception would only make its server log a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    streamlit(["run", str(SCRIPT), *spelt, "--", start.as_argument()], standalone_mode=False)
    builder.close()  # nobody will read a build or a what-if that is still running


def checked_start(
    subject: str | None, pairs: list[str] | None, gpu: str | None, launch: int | None = None
) -> Start:
    """Refuse what can be refused without a build here, where the user typed it."""
    if subject is None:
        if gpu or launch is not None:
            raise InputError("Name a kernel for --gpu, or a trace for --launch.")
        return Start()
    if names_run(subject):
        if pairs or gpu:
            raise InputError(f"{subject} is a finished run, so it takes no parameters or --gpu.")
        open_run(subject, launch)
        return Start(run_file=subject, launch=launch)
    if launch is not None:
        raise InputError(f"--launch goes with a trace, and {subject} is a kernel.")
    params = options.parse_params(pairs)
    look_up(subject, params)
    if gpu:
        load_gpu(gpu)
    return Start(Choice(subject, params, gpu))


def free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else USUAL_PORTS:
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
        else:
            return port
    raise InputError(f"Cannot serve on port {port}: {reason}. Choose another with --port.")

"""How soon an engineer has an answer: after a saved edit, from a first what-if, and from a sweep.

    python benchmarks/edit_loop.py [FILE.py:NAME CONSTANT [NAME=VALUE ...]] [--only PART]

FILE is copied, and each edit changes the 2 in its `CONSTANT = 2`. The default is the tutorial's
GEMM with `import torch` at its top, as the book's files have. The exit status is 1 if a target is
missed. The parts are what-if, edit, cached and cluster.
"""

import argparse
import os
import platform
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from distributed import Client, LocalCluster
from playwright.sync_api import sync_playwright
from timeline import is_free

from warpsight.cli.app import LOOPBACK, free_port
from warpsight.jobs.sweep import grid, sweep
from warpsight.kernels.published import published_runs
from warpsight.viz.app.session import CHECKING

COMMAND = [sys.executable, "-m", "warpsight"]
EXAMPLE = Path(__file__).parents[1] / "examples/my_gemm.py"
EDITS = (3, 4, 5, 6, 2)
PARTS = ("what-if", "edit", "cached", "cluster")
THINKING = 4  # seconds between edits
EDIT_TARGET, WHAT_IF_TARGET, CACHED_TARGET = 2, 15, 1  # seconds


def seconds_of(*arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([*COMMAND, *arguments], capture_output=True, check=True)
    return time.perf_counter() - began


def after_edits(file: Path, constant: str, arguments: list[str]) -> list[tuple[float, float]]:
    """From writing the file until the first page has a new player, and until it is checked."""
    source, port, times = file.read_text(), free_port(None), []
    command = [*COMMAND, "app", *arguments, f"--port={port}", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server, sync_playwright() as tool:
        try:
            browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(reduced_motion="reduce")
            page.set_default_timeout(300_000)
            while server.poll() is None and is_free(port):
                time.sleep(0.1)
            page.goto(f"http://{LOOPBACK}:{port}")
            for value in EDITS:
                page.locator(".player").evaluate("(root) => root.classList.add('old')")
                time.sleep(THINKING)
                edited = re.sub(rf"\b({constant} *= *)2\b", rf"\g<1>{value}", source, count=1)
                file.write_text(f"{edited}# edit {len(times)}\n")
                began = time.perf_counter()
                while not page.locator(".player:not(.old) .clock").count():
                    time.sleep(0.02)  # Playwright's own waiting looks only every half second
                pictured = time.perf_counter() - began
                while page.get_by_text(CHECKING).count():
                    time.sleep(0.05)
                times.append((pictured, time.perf_counter() - began))
        finally:
            server.kill()
    return times


def cached_commands() -> dict[str, float]:
    """The best of three, of which the first builds and simulates, and the others read the cache."""
    titles = (run.title for run in published_runs().values())
    return {
        title: min(seconds_of("simulate", *title.split()) for _ in range(3)) for title in titles
    }


def on_two_workers() -> dict[str, tuple[float, bool]]:
    """The seconds of one sweep, and whether it gives the table that this machine does."""
    configurations = grid({"stages": [2, 3, 4], "tile_n": [128, 256]}, {"hbm_latency": [600, 900]})
    arguments = "gemm-step7", configurations, None, False
    here, found = sweep(*arguments, lambda *_: None), {}
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": f"{LOOPBACK}:0"}
    with LocalCluster(host=LOOPBACK, silence_logs=50, **options) as local, Client(local) as client:
        victim = min(client.run(os.getpid).values())

        def lose_one(done: int, total: int) -> None:
            if done == total // 4:
                os.kill(victim, signal.SIGKILL)

        for name, count in (("two workers", lambda *_: None), ("one of them killed", lose_one)):
            began = time.perf_counter()
            there = sweep(*arguments, count, local.scheduler_address)
            found[name] = time.perf_counter() - began, there == here
    return found


def spread(times: Sequence[float]) -> str:
    return f"{statistics.median(times):.1f}, from {min(times):.1f} to {max(times):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("subject", nargs="*")
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    parts = options.only or PARTS
    kernel, constant, *pairs = options.subject or (f"{EXAMPLE}:build", "stages")
    original, _, name = kernel.rpartition(":")
    source = Path(original).read_text()
    if not options.subject:  # mend the hang that the tutorial starts from
        source = "import torch\n" + source.replace("phase=0", "phase=1", 1)
    load = os.getloadavg()[0]
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {load:.1f}\n")
    print("| From | Seconds | Target |\n|---|--:|--:|")
    met = []

    def row(title: str, figure: str, target: object, is_met: bool) -> None:
        print(f"| {title} | {figure} | {target}{'' if is_met else ', missed'} |", flush=True)
        met.append(is_met)

    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"WARPSIGHT_CACHE": f"{folder}/cache", "PYTHONDONTWRITEBYTECODE": ""}
        (file := Path(folder, "kernel.py")).write_text(source)
        arguments = [f"{file}:{name}", *pairs]
        if "what-if" in parts:
            seconds = seconds_of("simulate", *arguments, "--what-if")
            row("A first `--what-if`", f"{seconds:.1f}", WHAT_IF_TARGET, seconds <= WHAT_IF_TARGET)
        if "edit" in parts:
            times, checked = zip(*after_edits(file, constant, arguments), strict=True)
            is_met = max(times) <= EDIT_TARGET
            row("A saved edit to the new picture", spread(times), EDIT_TARGET, is_met)
            row("A saved edit to the check's result", spread(checked), "none", True)
        if "cached" in parts:
            cached = cached_commands()
            slowest = max(cached, key=cached.__getitem__)
            figure = f"{min(cached.values()):.2f} to {cached[slowest]:.2f} (`{slowest}`)"
            row("A cached `simulate`", figure, CACHED_TARGET, cached[slowest] <= CACHED_TARGET)
        if "cluster" in parts:
            for title, (seconds, is_same) in on_two_workers().items():
                row(f"A sweep on Dask, {title}", f"{seconds:.1f}", "the same table", is_same)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

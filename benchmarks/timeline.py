"""How fast a large run is saved, loaded, packed and redrawn.

python benchmarks/timeline.py [RUN]

Without RUN it simulates a FlashAttention-4 that puts about half a million spans on one SM.
"""

import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import CDPSession, sync_playwright

import warpsight
from warpsight.cli.app import LOOPBACK, free_port
from warpsight.sim.analysis.timeline import places
from warpsight.sim.formats import runfile
from warpsight.viz.player.timeline_data import timeline_data

# Reading a pixel back makes the browser finish the drawing that it would otherwise put off.
REDRAW = """({view}, zoom) => Array.from({length: 21}, (_, step) => {
    const length = view.axis.cycles / zoom;
    view.axis.show((view.axis.cycles - length) * step / 20, length);
    const begun = performance.now();
    view.draw();
    view.context.getImageData(0, 0, 1, 1);
    return performance.now() - begun;
})"""


def timed(name: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    report(name, time.perf_counter() - wall, time.process_time() - cpu)


def report(name: str, wall: float, cpu: float) -> None:
    """CPU time as well, because it says more than the clock does on a busy machine."""
    print(f"{name:<24}{wall * 1000:7.0f} ms, {cpu * 1000:5.0f} ms of CPU")


def thread_time(session: CDPSession) -> float:
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def redraw(path: Path) -> None:
    port = free_port(None)
    command = [sys.executable, "-m", "warpsight", "app", path, f"--port={port}", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server, sync_playwright() as tool:
        try:
            browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            while server.poll() is None and is_free(port):
                time.sleep(0.1)
            page.goto(f"http://{LOOPBACK}:{port}")
            timeline = page.locator(".timeline")
            timeline.locator(".range", has_text="cycles").wait_for(timeout=120_000)
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            print(f"{timeline.evaluate('({view}) => view.items.start.length'):,} bars in the lanes")
            for zoom in (1, 10, 100, 1000):
                before = thread_time(session)
                times = timeline.evaluate(REDRAW, zoom)
                cpu = (thread_time(session) - before) / len(times)
                report(f"redraw at {zoom}×", statistics.median(times) / 1000, cpu)
        finally:
            server.kill()


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) != 0


def main() -> None:
    if sys.argv[1:]:
        run = runfile.load(sys.argv[1])
    else:
        run = warpsight.simulate("fa4", seq_len=16384, heads=40)
    print(f"{run.title} ({run.origin}): {len(run.spans):,} spans")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.run"
        timed("save", lambda: runfile.save(run, path))
        timed("load", lambda: runfile.load(path))
        timed("pack for the browser", lambda: timeline_data(run, places(run)[0]))
        redraw(path)


if __name__ == "__main__":
    main()

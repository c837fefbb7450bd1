"""How soon a cached kernel is on screen, and how smoothly it plays and zooms.

python benchmarks/playback.py [LARGE_RUN]

Without LARGE_RUN it simulates a FlashAttention-4 that puts about half a million spans on one SM.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from timeline import is_free, thread_time, timed

import warpsight
from warpsight.cli.app import LOOPBACK, free_port
from warpsight.sim.analysis.timeline import places
from warpsight.viz.player.machine_data import machine_data

FRAMES = 60
# Counts real frames, while the playhead runs by itself or the timeline zooms at each one.
ANIMATE = """async ({player}, [frames, zooms]) => {
    const {playhead, timeline: {axis}} = player;
    playhead.pause(playhead.cycles / 3);
    if (zooms) axis.reset(); else playhead.play();
    const begun = performance.now();
    for (let frame = 0; frame < frames; frame++) {
        if (zooms) axis.zoom(1.08);
        await new Promise(requestAnimationFrame);
    }
    playhead.pause();
    return frames * 1000 / (performance.now() - begun);
}"""


def replacing_the_player(page: Page) -> float:
    """Mark the player that is on screen, and give the time."""
    page.locator(".player").evaluate("(root) => root.classList.add('old')")
    return time.perf_counter()


def report_new_player(page: Page, name: str, since: float) -> None:
    player = page.locator(".player:not(.old)")
    player.locator(".clock", has_text="cycle").wait_for()
    print(f"{name}: on screen after {time.perf_counter() - since:.1f} s", flush=True)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    for doing in ("playing", "zooming"):
        before = thread_time(session)
        rate = player.evaluate(ANIMATE, [FRAMES, doing == "zooming"])
        cpu = (thread_time(session) - before) / FRAMES * 1000
        print(f"  {doing}: {rate:.0f} frames a second, {cpu:.1f} ms of CPU a frame", flush=True)


def in_the_app(large: Path) -> None:
    port = free_port(None)
    command = [sys.executable, "-m", "warpsight", "app", "fa4", f"--port={port}", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server, sync_playwright() as tool:
        try:
            browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(
                viewport={"width": 1920, "height": 1080}, reduced_motion="reduce"
            )
            page.set_default_timeout(300_000)
            while server.poll() is None and is_free(port):
                time.sleep(0.1)
            page.goto(f"http://{LOOPBACK}:{port}")
            page.get_by_label("seq").fill("4096")
            since = replacing_the_player(page)
            page.get_by_role("button", name="Simulate").click()
            report_new_player(page, "fa4 seq_len=4096", since)
            page.get_by_role("button", name="Open run").click()
            since = replacing_the_player(page)
            page.locator("input[type=file]").set_input_files(large)
            report_new_player(page, "the large run, uploaded", since)
        finally:
            server.kill()


def main() -> None:
    warpsight.simulate("fa4", seq_len=4096)  # so that it is cached
    if sys.argv[1:]:
        large = warpsight.load(sys.argv[1])
    else:
        large = warpsight.simulate("fa4", seq_len=16384, heads=40)
    print(f"The large run is {large.title} ({large.origin}): {len(large.spans):,} spans")
    timed("compute its tracks", lambda: machine_data(large, places(large)[0]))
    with tempfile.TemporaryDirectory() as folder:
        large.save(path := Path(folder) / "large.run")
        in_the_app(path)


if __name__ == "__main__":
    main()

"""The size of FlashAttention-4's saved page, and how smoothly it plays from disk.

python benchmarks/saved_page.py
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playback import ANIMATE
from playwright.sync_api import sync_playwright
from timeline import thread_time

FRAMES = 300
MAX_BYTES, LEAST_RATE = 2_000_000, 50


def frame_rates(file: Path) -> list[float]:
    rates = []
    with sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
        for width, height in ((1280, 720), (1920, 1080)):
            page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
            begun = time.perf_counter()
            page.goto(file.as_uri())
            page.locator(".clock", has_text="cycle").wait_for()
            opened = time.perf_counter() - begun
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            before = thread_time(session)
            rates.append(page.locator(".player").evaluate(ANIMATE, [FRAMES, False]))
            cpu = (thread_time(session) - before) / FRAMES * 1000
            print(
                f"{width}×{height}: opens in {opened:.1f} s, plays {rates[-1]:.0f} frames a second "
                f"with {cpu:.1f} ms of CPU a frame"
            )
            page.close()
    return rates


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "fa4.html"
        command = [sys.executable, "-m", "warpsight", "simulate", "fa4", "--html", str(file)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"The page takes {(size := file.stat().st_size) / 1e6:.2f} MB")
        if min(frame_rates(file)) < LEAST_RATE or size >= MAX_BYTES:
            sys.exit(f"The aim is under {MAX_BYTES / 1e6:g} MB, and {LEAST_RATE} frames a second.")


if __name__ == "__main__":
    main()

"""How long each scene takes to render against its running time, and in how much memory.

    python benchmarks/video.py [SCENE ...] [--quality low|high|narrated] [--keep FOLDER]

Each figure is of the whole command. Its kernels are built first, which is not timed. A narrated
video is a draft with --narrate, and needs the voice extra.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from warpsight.scenes.course import COURSE

TARGETS = {"low": 2, "high": 8, "narrated": 1}  # times the running time
MAX_MEGABYTES = 2048


def render(scene: str, quality: str, path: Path) -> tuple[float, float, float]:
    """Seconds on the clock and on the CPU, and the peak of memory in MB."""
    options = ["--quality=low", "--narrate"] if quality == "narrated" else [f"--quality={quality}"]
    command = [sys.executable, "-m", "warpsight", "render", scene, *options, "-o", path]
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"Rendering {scene} failed.")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=list(COURSE))
    parser.add_argument("--quality", choices=TARGETS)
    parser.add_argument("--keep", type=Path, help="a folder to leave the videos in")
    arguments = parser.parse_args()

    print(f"Python {platform.python_version()}, {os.cpu_count()} cores\n")
    print("| Scene | Quality | Runs, s | Clock | CPU | Memory, MB | Load |\n|---|---|" + "--:|" * 5)
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        for scene in arguments.scenes:
            render(scene, "low", Path(scratch, "warm.png"))
            for quality in [arguments.quality] if arguments.quality else TARGETS:
                path = Path(arguments.keep or scratch, f"{scene}-{quality}.mp4")
                clock, cpu, megabytes = render(scene, quality, path)
                with av.open(path) as video:
                    runs = video.duration / av.time_base
                print(
                    f"| `{scene}` | {quality} | {runs:.0f} | {clock / runs:.2f}× | "
                    f"{cpu / runs:.2f}× | {megabytes:.0f} | {os.getloadavg()[0]:.1f} |",
                    flush=True,
                )
                if clock > TARGETS[quality] * runs or megabytes > MAX_MEGABYTES:
                    missed.append(f"{scene} ({quality})")
    if missed:
        sys.exit(f"Over the targets: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

"""For how much of its time each scene's picture stands still.

    python benchmarks/video_stillness.py [SCENE ...]

It draws five small frames a second, and leaves out the heading and the caption. The picture is
still until a thousandth of the frame has visibly changed. Stretches of 2 s or more count.
"""

import sys
from collections.abc import Iterator

import numpy as np

from warpsight.scenes.course import COURSE
from warpsight.scenes.export import VideoMode, configured, photograph
from warpsight.scenes.painter import PathCamera
from warpsight.scenes.storyboard import TICKS, Storyboard

FRAME = VideoMode(320, 180, TICKS)
PICTURE = slice(23, 156)  # the rows between heading and caption
VISIBLE, CHANGED = 16, FRAME.width * FRAME.height / 1000  # grey levels of 255, and pixels
SHORTEST, MAX_SHARE, MAX_SECONDS = 2, 0.25, 6


def rests(storyboard: Storyboard) -> Iterator[tuple[float, float]]:
    """The start and the length of each stretch in which the picture stays the same."""
    camera, held, since = PathCamera(), None, 0.0
    for shot in storyboard.shots:
        for tick in range(round(shot.beat.seconds * TICKS)):
            image = photograph(shot.frame(tick / TICKS), camera)
            picture, now = np.asarray(image.convert("L"), int)[PICTURE], shot.start + tick / TICKS
            if held is None or np.count_nonzero(abs(picture - held) > VISIBLE) >= CHANGED:
                yield since, round(now - since, 3)
                held, since = picture, now
    yield since, storyboard.seconds - since


def main() -> None:
    print("| Scene | Runs, s | Still | Longest, s | Still from, s |\n|---|--:|--:|--:|---|")
    missed = []
    for scene in sys.argv[1:] or COURSE:
        storyboard = COURSE[scene].tell(COURSE[scene].open(None, {}))
        with configured(FRAME):
            found = dict(rests(storyboard))
        counted = {start: length for start, length in found.items() if length >= SHORTEST}
        share, longest = sum(counted.values()) / storyboard.seconds, max(found.values())
        starts = " ".join(f"{start:.0f}" for start in counted)
        row = f"`{scene}` | {storyboard.seconds:.0f} | {share:.0%} | {longest:.1f} | {starts}"
        print(f"| {row} |", flush=True)
        if share > MAX_SHARE or longest > MAX_SECONDS:
            missed.append(scene)
    if missed:
        sys.exit(f"Too still: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

"""A contact sheet of a scene, for checking it by eye without rendering its video.

    python benchmarks/video_sheet.py SCENE [KERNEL] -o sheet.png [--language ja] [--theme light]

It shows each beat in the middle of its motion and at its end. --dense shows more moments of the
beats that it names, counted from 1.
"""

import argparse

import numpy as np
from PIL import Image

from warpsight.scenes.course import COURSE
from warpsight.scenes.export import VideoMode, configured, photograph
from warpsight.scenes.script import LANGUAGES, shipped

FRAME = VideoMode(480, 270, 15)
USUAL, DENSE = (0.45, 1), np.linspace(0.04, 1, 8)  # moments, as shares of a beat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", choices=COURSE)
    parser.add_argument("kernel", nargs="?")
    parser.add_argument("-o", "--output", required=True)
    parser.add_argument("--language", choices=LANGUAGES, default="en")
    parser.add_argument("--theme", choices=("dark", "light"), default="dark")
    parser.add_argument("--dense", type=int, nargs="+", metavar="BEAT")
    arguments = parser.parse_args()

    topic, script = COURSE[arguments.scene], shipped(arguments.scene, arguments.language)
    storyboard = topic.tell(topic.open(arguments.kernel, {}, script), arguments.theme)
    shots = [storyboard.shots[n - 1] for n in arguments.dense or ()] or storyboard.shots
    shares = DENSE if arguments.dense else USUAL
    frames = [shot.frame(share * shot.beat.seconds) for shot in shots for share in shares]
    width, height = FRAME.width + 2, FRAME.height + 2
    across = 2 * round(len(frames) ** 0.5 / 2.4 + 0.25)  # even, and the sheet near 4 by 3
    sheet = Image.new("RGB", (across * width, -(-len(frames) // across) * height), "grey")
    with configured(FRAME, arguments.theme):
        for number, frame in enumerate(frames):
            row, column = divmod(number, across)
            sheet.paste(photograph(frame, look=storyboard.look), (column * width, row * height))
    sheet.save(arguments.output)


if __name__ == "__main__":
    main()

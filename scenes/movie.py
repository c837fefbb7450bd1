"""Copying shots out of manim's movie into a file with chapters and sound. No frame is decoded."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import av

from warpsight.scenes.narration import soundtrack
from warpsight.scenes.storyboard import Shot


def copy_shots(
    movie: Path,
    shots: list[Shot],
    file: BinaryIO,
    chapters: Iterable[tuple[str, float, float]] = (),
) -> None:
    """manim encodes each shot apart, so a movie can be cut where one begins."""
    with av.open(movie) as source, av.open(file, "w", format="mp4") as copy:
        original = source.streams.video[0]
        video = copy.add_stream_from_template(original)
        packets = []
        if sound := soundtrack(shots):
            audio = copy.add_stream("aac", rate=sound.rate, layout="mono")
            whole = av.AudioFrame.from_ndarray(sound.samples[None], format="s16", layout="mono")
            whole.sample_rate, whole.pts = sound.rate, 0
            packets += [*audio.encode(whole), *audio.encode()]
        copy.set_chapters(
            [
                {
                    "id": number,
                    "start": round(start * 1000),
                    "end": round(end * 1000),
                    "time_base": Fraction(1, 1000),
                    "metadata": {"title": title},
                }
                for number, (title, start, end) in enumerate(chapters)
            ]
        )
        rate = round(original.average_rate)
        first, last = round(shots[0].start * rate), round(shots[-1].end * rate)
        frames = list(islice((each for each in source.demux(original) if each.size), first, last))
        begin = frames[0].pts
        for frame in frames:
            frame.stream, frame.pts, frame.dts = video, frame.pts - begin, frame.dts - begin
        copy.mux(sorted(packets + frames, key=lambda packet: packet.dts * packet.time_base))

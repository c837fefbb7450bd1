"""Writing a storyboard as a video, a GIF or a still. A failure leaves earlier files whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from manim import Camera, tempconfig
from PIL import Image

from warpsight.scenes.lecture import Lecture
from warpsight.scenes.painter import mobjects
from warpsight.scenes.shapes import PAPER, Frame, in_theme
from warpsight.scenes.storyboard import Storyboard
from warpsight.sim.formats.atomic import replacing

GIF_RATE = 10  # frames a second
Reached = Callable[[float], None]


class VideoMode(NamedTuple):
    width: int
    height: int
    rate: int


QUALITIES = {"low": VideoMode(854, 480, 15), "high": VideoMode(1920, 1080, 30)}


def export(
    storyboard: Storyboard, path: Path, quality: VideoMode, count: Callable[[int, int], None]
) -> None:
    """The suffix of `path` chooses the format. `count` is told of each second that is done."""
    told = 0

    def reached(seconds: float) -> None:
        nonlocal told
        while told < int(seconds):
            count(told := told + 1, int(storyboard.seconds))

    with replacing(path) as file, configured(quality):
        match path.suffix.lower():
            case ".png":
                poster = storyboard.poster
                photograph(poster.frame(poster.beat.seconds)).save(file, "PNG", optimize=True)
            case ".gif":
                _write_gif(storyboard, file, quality, reached)
            case _:
                with replacing(path.with_suffix(".srt")) as subtitles:
                    _write_video(storyboard, file, subtitles, reached)


@contextmanager
def configured(quality: VideoMode) -> Iterator[None]:
    """manim, kept quiet and with its working files out of the way."""
    with TemporaryDirectory(prefix="warpsight-") as folder:
        settings = {
            "media_dir": folder,
            "format": "mp4",
            "pixel_width": quality.width,
            "pixel_height": quality.height,
            "frame_rate": quality.rate,
            "background_color": in_theme(PAPER, "dark"),
            "disable_caching": True,
            "progress_bar": "none",
            "verbosity": "ERROR",
            "video_encoder_options": {"preset": "veryfast", "crf": "20"},
        }
        with tempconfig(settings):
            yield


def photograph(frame: Frame, camera: Camera | None = None) -> Image.Image:
    camera = camera or Camera()
    camera.reset().capture_mobjects(mobjects(frame))
    return camera.get_image().convert("RGB")


def _write_video(
    storyboard: Storyboard, file: BinaryIO, subtitles: BinaryIO, reached: Reached
) -> None:
    scene = Lecture(storyboard=storyboard, reached=reached)
    scene.render()
    movie = scene.renderer.file_writer.movie_file_path
    subtitles.write(movie.with_suffix(".srt").read_bytes())
    # manim keeps its sections out of the movie, so copy that into one which has chapters.
    with av.open(movie) as plain, av.open(file, "w", format="mp4") as marked:
        stream = marked.add_stream_from_template(plain.streams.video[0])
        marked.set_chapters(
            [
                {
                    "id": number,
                    "start": round(start * 1000),
                    "end": round(end * 1000),
                    "time_base": Fraction(1, 1000),
                    "metadata": {"title": title},
                }
                for number, (title, start, end) in enumerate(storyboard.contents())
            ]
        )
        for packet in plain.demux(video=0):
            if packet.size:
                packet.stream = stream
                marked.mux(packet)


def _write_gif(
    storyboard: Storyboard, file: BinaryIO, quality: VideoMode, reached: Reached
) -> None:
    """manim's own GIF writer holds every frame in memory to choose a palette. We use the stills."""
    camera = Camera()
    stills = (photograph(shot.frame(shot.beat.seconds), camera) for shot in storyboard.shots)
    montage = Image.fromarray(np.concatenate([np.asarray(each)[::2, ::2] for each in stills]))
    palette = montage.quantize(255, Image.Quantize.MAXCOVERAGE)
    colours = np.full((256, 4), 255, np.uint8)  # opaque
    rgb = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[: len(rgb), 1:] = rgb

    with av.open(file, "w", format="gif") as gif:
        stream = gif.add_stream("gif", rate=GIF_RATE)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = quality.width, quality.height, "pal8"
        for shot in storyboard.shots:
            shown, last = None, round(shot.beat.seconds * GIF_RATE) - 1
            for number in range(last + 1):
                frame = shot.frame(number / GIF_RATE)
                if frame != shown or number == last:  # else the one before stays up for longer
                    image = photograph(shown := frame, camera)
                    indices = np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE))
                    picture = av.VideoFrame.from_ndarray((indices, colours), format="pal8")
                    picture.pts = round(shot.start * GIF_RATE) + number
                    gif.mux(stream.encode(picture))
            reached(shot.end)
        gif.mux(stream.encode())

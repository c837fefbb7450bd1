"""Writing a storyboard as a video, slides, a GIF or a still. A failure leaves old files whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from manim import Camera, tempconfig
from PIL import Image

from warpsight.scenes.lecture import Lecture
from warpsight.scenes.movie import copy_shots
from warpsight.scenes.painter import PathCamera, mobjects, require_letters
from warpsight.scenes.shapes import PAPER, USUAL_LOOK, Frame, Look, Theme, in_theme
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

    with replacing(path) as file, configured(quality, storyboard.look.theme):
        require_letters(storyboard.texts(samples=1), storyboard.look.language)
        match suffix := path.suffix.lower():
            case ".png":
                frame = storyboard.poster.frame(storyboard.poster.beat.seconds)
                photograph(frame, look=storyboard.look).save(file, "PNG", optimize=True)
            case ".gif":
                _write_gif(storyboard, file, quality, reached)
            case ".html" | ".pptx":
                _write_slides(storyboard, file, suffix, reached)
            case _:
                with replacing(path.with_suffix(".srt")) as subtitles:
                    movie = _rendered(storyboard, reached)
                    subtitles.write(movie.with_suffix(".srt").read_bytes())
                    copy_shots(movie, storyboard.shots, file, storyboard.contents())


@contextmanager
def configured(quality: VideoMode, theme: Theme = "dark") -> Iterator[None]:
    """manim, kept quiet and with its working files out of the way."""
    with TemporaryDirectory(prefix="warpsight-") as folder:
        settings = {
            "media_dir": folder,
            "format": "mp4",
            "pixel_width": quality.width,
            "pixel_height": quality.height,
            "frame_rate": quality.rate,
            "background_color": in_theme(PAPER, theme),
            "disable_caching": True,
            "progress_bar": "none",
            "verbosity": "ERROR",
            "video_encoder_options": {"preset": "veryfast", "crf": "20"},
        }
        with tempconfig(settings):
            yield


def photograph(frame: Frame, camera: Camera | None = None, look: Look = USUAL_LOOK) -> Image.Image:
    camera = camera or PathCamera()
    camera.reset().capture_mobjects(mobjects(frame, look))
    return camera.get_image().convert("RGB")


def _rendered(storyboard: Storyboard, reached: Reached) -> Path:
    scene = Lecture(storyboard=storyboard, reached=reached)
    scene.render()
    return Path(scene.renderer.file_writer.movie_file_path)


def _write_slides(storyboard: Storyboard, file: BinaryIO, suffix: str, reached: Reached) -> None:
    from warpsight.scenes.slides import write_slides  # only slides need manim-slides

    movie = _rendered(storyboard, reached)
    clips = [movie.with_name(f"beat{number}.mp4") for number in range(len(storyboard.shots))]
    for shot, clip in zip(storyboard.shots, clips, strict=True):
        with clip.open("wb") as part:
            copy_shots(movie, [shot], part)
    write_slides(storyboard, clips, deck := movie.with_suffix(suffix))
    file.write(deck.read_bytes())


def _write_gif(
    storyboard: Storyboard, file: BinaryIO, quality: VideoMode, reached: Reached
) -> None:
    """manim's own GIF writer holds every frame in memory to choose a palette. We use the stills."""
    take = partial(photograph, camera=PathCamera(), look=storyboard.look)
    stills = (take(shot.frame(shot.beat.seconds)) for shot in storyboard.shots)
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
                    image = take(shown := frame)
                    indices = np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE))
                    picture = av.VideoFrame.from_ndarray((indices, colours), format="pal8")
                    picture.pts = round(shot.start * GIF_RATE) + number
                    gif.mux(stream.encode(picture))
            reached(shot.end)
        gif.mux(stream.encode())

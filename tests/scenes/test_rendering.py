"""The files that manim renders, read back."""

import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("manim", reason="needs the video extra: make video-install")

import av
import srt
from PIL import Image

from tests.cli.test_simulate import warpsight
from warpsight import scenes
from warpsight.scenes.export import VideoMode, configured, export, photograph
from warpsight.scenes.lettering import extent
from warpsight.scenes.shapes import PAPER, TENSOR, Area, Box, Label
from warpsight.scenes.storyboard import FADE, Beat, Chapter, Source, Storyboard, still

pytestmark = pytest.mark.video

TINY = VideoMode(320, 180, 15)


def sliding(progress):
    return [Box(Area(100 + 900 * progress, 300, 160, 160), TENSOR)]


def short_storyboard(caption="It slides.", picture=sliding):
    source = Source("simulated", "a test")
    return Storyboard(
        [
            Chapter("Still", [Beat("It stands.", still(sliding(0)), source)]),
            Chapter("Moving", [Beat(caption, picture, source, motion=1, poster=True)]),
        ]
    )


def write(storyboard, path):
    counts = []
    export(storyboard, path, TINY, lambda done, total: counts.append((done, total)))
    return counts


def frames_of(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="gray").astype(int) for frame in video.decode(video=0)]


def changed(first, second):
    return np.count_nonzero(np.abs(first - second) > 40)


def test_a_draft_has_the_storyboards_length_motion_and_words(lecture, tmp_path):
    _, storyboard = lecture("tiling")
    chapter = storyboard.only(3)
    result = warpsight("render", "tiling", "--quality", "low", "--chapter", 3, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert f"{int(chapter.seconds)} of {int(chapter.seconds)}" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tiling.mp4", "tiling.srt"]

    frames = frames_of(tmp_path / "tiling.mp4")
    assert (len(frames), *frames[0].shape) == (round(chapter.seconds * 15), 480, 854)
    second = chapter.shots[1]
    moving = round((second.start + FADE) * 15)
    assert changed(frames[moving], frames[moving + 15]) > 1000
    assert changed(frames[-1], frames[-10]) == 0
    subtitles = list(srt.parse((tmp_path / "tiling.srt").read_text("utf-8")))
    assert [(s.content, s.end.total_seconds()) for s in subtitles] == [
        (shot.beat.caption, pytest.approx(shot.end, abs=0.01)) for shot in chapter.shots
    ]


def test_a_video_has_chapters_and_leaves_no_trail(tmp_path):
    storyboard = short_storyboard()
    counts = write(storyboard, path := tmp_path / "short.mp4")
    assert counts == [(n + 1, int(storyboard.seconds)) for n in range(int(storyboard.seconds))]
    with av.open(path) as video:
        assert video.duration / av.time_base == pytest.approx(storyboard.seconds)
        found = [
            (c["metadata"]["title"], float(c["start"] * c["time_base"])) for c in video.chapters()
        ]
    assert found == [("Still", 0), ("Moving", pytest.approx(storyboard.shots[1].start))]
    middle = [frame[95] > 100 for frame in frames_of(path)]  # a row of pixels through the box
    assert all(38 <= row.sum() <= 42 for row in middle)
    lefts = [row.argmax() for row in middle]
    assert all(a <= b for a, b in pairwise(lefts))
    assert len(set(lefts)) >= 15


def test_a_gif_moves_for_as_long_and_a_png_is_the_poster(tmp_path):
    storyboard = short_storyboard()
    for name in ("short.gif", "short.png"):
        write(storyboard, tmp_path / name)
    with Image.open(tmp_path / "short.gif") as gif, Image.open(tmp_path / "short.png") as png:
        milliseconds = [gif.seek(n) or gif.info["duration"] for n in range(gif.n_frames)]
        assert sum(milliseconds) == pytest.approx(storyboard.seconds * 1000, abs=100)
        assert len(milliseconds) > 10
        assert gif.size == png.size == (320, 180)
        assert png.getpixel((270, 95)) == tuple(bytes.fromhex(TENSOR[1:7]))
        assert changed(*(np.asarray(each.convert("L"), int) for each in (gif, png))) == 0
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("suffix", [".mp4", ".gif", ".png"])
def test_a_failed_render_leaves_earlier_files_whole(tmp_path, suffix):
    def failing(progress):
        if progress > 0.5:
            raise RuntimeError("halfway")
        return sliding(progress)

    earlier = {f"lecture{each}": each.encode() for each in (suffix, ".srt")}
    for name, content in earlier.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RuntimeError, match="halfway"):
        write(short_storyboard(picture=failing), tmp_path / f"lecture{suffix}")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_markup_in_a_subtitle_is_only_text(tmp_path):
    write(short_storyboard("<b>{\\an8}\n\n9\n-->"), tmp_path / "named.mp4")
    subtitles = list(srt.parse((tmp_path / "named.srt").read_text("utf-8")))
    assert [each.content for each in subtitles] == ["It stands.", "‹b›❴⧵an8❵ 9 --›"]


@pytest.mark.parametrize(
    "label",
    [
        Label("<span size='0'>a & b</span>", 100, 300, 40),
        Label("Wall of 1,024 µs → Q·Kᵀ", 640, 300, 40, anchor="centre", style="bold"),
        Label("ring.wait(stage)", 1200, 300, 40, anchor="right", style="code"),
    ],
)
def test_letters_fill_the_room_that_the_layout_gave_them(label):
    with configured(VideoMode(1280, 720, 15)):
        pixels = np.asarray(photograph([(label, 1)]), int)
    inked = np.flatnonzero((pixels != tuple(bytes.fromhex(PAPER[1:7]))).any(axis=(0, 2)))
    room = extent(label)
    assert room.x - 2 <= inked[0] < inked[-1] <= room.right + 2
    assert inked[-1] - inked[0] > 0.88 * room.width


def test_a_scenes_file_runs_under_manim_itself(tmp_path):
    file = Path(scenes.__file__).with_name("deadlock.py")
    command = [sys.executable, "-m", "manim", "-ql", "-s", "--silent", str(file)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert result.returncode == 0, result.stderr
    with Image.open(next(tmp_path.rglob("Deadlock*.png"))) as image:
        pixels = np.asarray(image.convert("RGB"))
    assert tuple(pixels[0, 0]) == tuple(bytes.fromhex(PAPER[1:7]))
    assert np.count_nonzero(pixels.min(axis=2) > 200) > 3000  # the conclusion's text

"""The files that manim renders, read back."""

import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("manim", reason="needs the video extra: make video-install")

import av
import srt
from bs4 import BeautifulSoup
from PIL import Image
from pptx import Presentation

from tests.cli.test_simulate import warpsight
from warpsight import scenes
from warpsight.scenes.export import VideoMode, configured, export, photograph
from warpsight.scenes.lettering import extent
from warpsight.scenes.shapes import PAPER, TENSOR, Area, Box, Label
from warpsight.scenes.storyboard import FADE, Beat, Chapter, Sound, Source, Storyboard, still
from warpsight.sim.errors import InputError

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
    _, storyboard = lecture("gpu")
    chapter = storyboard.only(last := len(storyboard.chapters))
    options = "--quality", "low", "--chapter", last, "--theme", "light", "--no-captions"
    result = warpsight("render", "gpu", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert f"{int(chapter.seconds)} of {int(chapter.seconds)}" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gpu.mp4", "gpu.srt"]

    frames = frames_of(tmp_path / "gpu.mp4")
    assert (len(frames), *frames[0].shape) == (round(chapter.seconds * 15), 480, 854)
    second = chapter.shots[1]
    moving = round((second.start + FADE) * 15)
    assert changed(frames[moving], frames[moving + 15]) > 1000
    assert frames[moving][420:].min() > 230  # white, with no caption
    assert changed(frames[-1], frames[-10]) == 0
    subtitles = list(srt.parse((tmp_path / "gpu.srt").read_text("utf-8")))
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


@pytest.mark.parametrize("suffix", [".mp4", ".gif", ".png", ".html"])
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


def humming(storyboard):
    hum = Sound((8000 * np.sin(np.arange(3 * 22050) / 8)).astype(np.int16), 22050)
    return storyboard.each_beat(lambda beat: replace(beat, speech=hum))


def loud_seconds(file):
    with av.open(file) as video:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in video.decode(audio=0)])
    return np.flatnonzero(abs(samples) > 0.1) / 22050


def test_speech_is_heard_during_its_beat(tmp_path):
    storyboard = humming(short_storyboard())
    write(storyboard, path := tmp_path / "spoken.mp4")
    loud, second = loud_seconds(path), storyboard.shots[1].start
    heard = [loud[0], loud[loud < second][-1], loud[loud > second][0], loud[-1]]
    assert heard == pytest.approx([0.2, 3.2, second + 0.2, second + 3.2], abs=0.06)
    assert len(frames_of(path)) == round(storyboard.seconds * 15)


def test_slides_hold_one_clip_for_each_beat_and_their_words_stay_text(tmp_path):
    storyboard = humming(short_storyboard(caption := '"><script>alert({{ 1 }})</script>'))
    for name in ("deck.html", "deck.pptx"):
        write(storyboard, tmp_path / name)
    assert len(list(tmp_path.iterdir())) == 2

    page = BeautifulSoup((tmp_path / "deck.html").read_text("utf-8"), "html.parser")
    assert [each["aria-label"] for each in page("video")] == ["It stands.", caption]
    assert [each.get("src") for each in page("script")] == [None]  # its own, and none from the web
    clips = [b64decode(each["src"].partition(",")[2]) for each in page("video")]
    stands, slides = (frames_of(BytesIO(clip)) for clip in clips)
    assert [len(stands), len(slides)] == [round(s.beat.seconds * 15) for s in storyboard.shots]
    assert changed(stands[0], stands[-1]) == 0 < changed(slides[0], slides[-1])
    assert loud_seconds(BytesIO(clips[1]))[0] == pytest.approx(0.2, abs=0.06)

    deck = Presentation(tmp_path / "deck.pptx")
    notes = [slide.notes_slide.notes_text_frame.text for slide in deck.slides]
    assert notes == ["It stands.", caption]
    assert all(slide.shapes[0].shape_type.name == "MEDIA" for slide in deck.slides)


def test_a_letter_that_no_font_has_is_named_and_the_earlier_file_stays(tmp_path):
    (path := tmp_path / "still.png").write_bytes(b"earlier")
    with pytest.raises(InputError, match=r"U\+18B00.*Noto Sans CJK.*fonts-noto-cjk"):
        write(short_storyboard("\U00018b00"), path)  # Khitan, which hardly a font has
    assert path.read_bytes() == b"earlier"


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

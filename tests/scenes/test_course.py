"""What holds for every scene of the course, in every language. None of this needs manim."""

import re
import tomllib
from itertools import pairwise

import numpy as np
import pytest

from tests.scenes.layout import cut_off, faults
from warpsight.scenes.course import COURSE
from warpsight.scenes.narration import soundtrack
from warpsight.scenes.pronunciation import spoken
from warpsight.scenes.script import FOLDER, LANGUAGES, PLACEHOLDER, TABLES, placeholders
from warpsight.scenes.shapes import Label
from warpsight.scenes.storyboard import FADE, Beat, Chapter, Sound, Source, Storyboard, still
from warpsight.sim.errors import InputError
from warpsight.sim.glossary import term, terms_in

SCRIPTS = sorted(path.stem for path in (FOLDER / "en").glob("*.toml"))
SOURCE = Source("simulated", "a test")


def texts_of(language, name):
    document = tomllib.loads((FOLDER / language / f"{name}.toml").read_text("utf-8"))
    return {(table, key): text for table in TABLES for key, text in document.get(table, {}).items()}


def used_too_soon(beats):
    """Each glossary term that a caption or a picture uses before a caption has defined it."""
    known = set()
    for beat in beats:
        defined = set(map(term, beat.defines))
        assert defined <= set(terms_in(beat.caption)), f"{beat.caption!r} defines {beat.defines}"
        known |= defined
        shapes = beat.picture(0.5) + beat.picture(1)
        labels = [s.text for s in shapes if isinstance(s, Label) and s.style != "code"]
        for text in (beat.caption, *labels):
            for each in terms_in(text):
                if each not in known:
                    known.add(each)
                    yield each.name, text


@pytest.mark.slow
def test_no_term_comes_before_its_definition(lecture):
    beats = [shot.beat for scene in COURSE for shot in lecture(scene)[1].shots]
    assert list(used_too_soon(beats)) == []
    assert next(used_too_soon(beats[3:]))[0] == "thread"  # so the check can fail


@pytest.mark.slow
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("scene", COURSE)
def test_nothing_overlaps_or_is_cut_off(lecture, scene, language):
    subject, storyboard = lecture(scene, language=language)
    assert faults(storyboard, samples=2) == []
    assert cut_off(storyboard, samples=2) == set()
    for shot in COURSE[scene].tell(subject).shots:
        title, _, *marks = (each.text for each in shot.page if isinstance(each, Label))
        assert [text for text in (title, *marks) if text.endswith("…")] == []
        assert (marks[0].startswith(("simulated", "measured", "published"))) == (language == "en")


@pytest.mark.slow
@pytest.mark.parametrize("scene", COURSE)
def test_a_scene_asks_keeps_moving_and_concludes(lecture, scene):
    _, storyboard = lecture(scene)
    assert 60 <= storyboard.seconds <= 240
    assert storyboard.shots[0].beat.caption.endswith("?")
    assert storyboard.chapters[-1].title == "Conclusion"
    resting = [
        shot.beat.seconds
        for shot in storyboard.shots
        if shot.beat.picture(0) == shot.beat.picture(0.37) == shot.beat.picture(1)
    ]
    assert sum(resting) <= storyboard.seconds / 4 and max(resting, default=0) <= 6


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_caption_takes_its_numbers_from_the_run(name):
    """Only 0, 1, 2 and the digits of a name such as L2 may be typed into a script."""
    for (table, _), text in texts_of("en", name).items():
        typed = re.findall(r"(?<![\w-])\d[\d,.]*(?<![,.])", PLACEHOLDER.sub("", text))
        assert table == "labels" or set(typed) <= {"0", "1", "2"}, text


@pytest.mark.parametrize("language", ["ja", "zh"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_translation_is_marked_whole_and_keeps_every_number(name, language):
    assert (FOLDER / language / f"{name}.toml").read_text("utf-8").startswith("# Model-translated")
    english, translated = texts_of("en", name), texts_of(language, name)
    assert translated.keys() == english.keys()
    for key, text in english.items():
        numbers = {found[1] for found in PLACEHOLDER.finditer(text) if found[2] is None}
        assert numbers <= placeholders(translated[key]) <= placeholders(text), key


@pytest.mark.parametrize(
    ("scene", "subject", "others"),
    [
        ("softmax", "gemm-step7", "gpu, tiling, .*pipeline, .*ladder and roofline"),
        ("pipeline", "bug-same-phase", "deadlock"),
        ("gpu", "h100-gemm-deep", "compare"),
    ],
)
def test_a_scene_that_does_not_fit_names_those_that_do(scene, subject, others):
    with pytest.raises(InputError, match=f"^{scene} needs .* Scenes that do: {others}.$"):
        COURSE[scene].open(subject, {})


def lines_of(caption):
    (shot,) = Storyboard([Chapter("", [Beat(caption, still([]), SOURCE)])]).shots
    return [each for each in shot.page if isinstance(each, Label) and each.y > 600]


@pytest.mark.parametrize(
    ("caption", "lines"),
    [("タイルは、すぐに届きます。" * 5, 2), ("分块。" * 50, 3), ("x" * 150, 2)],
)
def test_a_caption_with_no_spaces_is_wrapped_whole(caption, lines):
    texts = [each.text for each in lines_of(caption)]
    assert ("".join(texts), len(texts)) == (caption, lines)
    assert not any(text.startswith(("、", "。")) for text in texts)


def test_a_caption_that_cannot_fit_is_refused_and_not_cut():
    with pytest.raises(InputError, match="does not fit under the picture"):
        lines_of("分块。" * 70)


def test_a_beat_stretches_to_its_speech_and_the_next_does_not_talk_over_it():
    speeches = [Sound(np.full(round(100 * seconds), 9, np.int16), 100) for seconds in (7.3, 0.5)]
    beats = [Beat("Short.", still([]), SOURCE, motion=1, speech=each) for each in speeches]
    first, second = shots = Storyboard([Chapter("", beats)]).shots
    assert first.beat.moving > 6.8 and second.beat.seconds < 2.5
    track = soundtrack(shots)
    edges = [n / 100 for n, (a, b) in enumerate(pairwise(track.samples), start=1) if a != b]
    starts = FADE / 2, second.start + FADE / 2
    assert edges == pytest.approx([starts[0], starts[0] + 7.3, starts[1], starts[1] + 0.5])
    assert track.seconds == second.end


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("All 148 SMs take 5 µs.", "All 148 S-M's take 5 microseconds."),
        ("It reaches 900 TFLOP/s, or 2×.", "It reaches 900 teraflops per second, or 2 times."),
        ("Q·Kᵀ is 128 × 64.", "Q times K transposed is 128 by 64."),
        ("A tile of A is in [[TMEM]].", "A tile of eigh is in T mem."),
    ],
)
def test_symbols_are_spoken_as_words(caption, words):
    assert spoken(caption) == words

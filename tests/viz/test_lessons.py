"""The lessons with no browser: their words against the glossary, their pictures against runs."""

import re
from functools import cache

import pytest

from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.glossary import BY_SPELLING, terms_in
from warpsight.sim.teaching.ladder_steps import CHANGES
from warpsight.viz.app.examples import simulate
from warpsight.viz.app.lessons.course import LESSONS
from warpsight.viz.app.lessons.lesson import in_bytes
from warpsight.viz.app.lessons.markup import evidence_html, text_html
from warpsight.viz.app.pages import ladder, softmax

TIME, CYCLES = "Time of the whole kernel", "Cycles of the whole kernel"
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def variations(lesson):
    """Its defaults, and each control's first and last option."""
    yield None, lesson.defaults
    for control in lesson.controls:
        for option in {next(iter(control.options)), next(reversed(control.options))}:
            if option != control.default:
                yield control.name, lesson.defaults | {control.name: option}


def learn(known, paragraphs):
    """Add the terms that `paragraphs` define, and give those that they use before that."""
    early = []
    for sentence in re.split(r"(?<=[.?]) ", " ".join(paragraphs)):
        known |= {BY_SPELLING.get(words) for words in sentence.split("*")[1::2]}
        early += [term.name for term in terms_in(sentence.replace("*", "")) if term not in known]
    return early


def other_words(lesson):
    yield from (lesson.title, lesson.exercise, lesson.answer, lesson.simplified, lesson.watch)
    for control in lesson.controls:
        yield from (control.label, *control.options.values())
    for _, settings in variations(lesson):
        picture, ending = lesson.picture(**settings), lesson.ending(**settings)
        yield from (picture.drawing.description, *picture.drawing.words, picture.told)
        yield from (*picture.figures, *picture.figures.values(), ending.look_for)


@cache
def known_after(key):
    known = set()
    for lesson in list(LESSONS.values())[: list(LESSONS).index(key) + 1]:
        learn(known, lesson.text)
    return known


def unknown_in(key, words):
    return [term.name for term in terms_in("\n".join(words)) if term not in known_after(key)]


def test_the_text_defines_each_term_before_it_uses_it():
    known = set()
    texts = {key: lesson.text for key, lesson in LESSONS.items()} | {"softmax": softmax.TEXT}
    assert {key: early for key, text in texts.items() if (early := learn(known, text))} == {}
    assert learn(set(), ["A kernel is a grid of *CTAs*."]) == ["kernel", "grid"]


@pytest.mark.parametrize("key", LESSONS)
def test_pictures_and_controls_use_only_terms_that_are_defined_by_then(key):
    assert unknown_in(key, other_words(LESSONS[key])) == []


@pytest.mark.parametrize("key", LESSONS)
def test_every_control_reaches_the_run(key):
    """But for two kinds, which choose what to look at: an element of a tile, and a word."""
    lesson = LESSONS[key]
    usual = lesson.ending(**lesson.defaults).example
    for name, settings in variations(lesson):
        ending = lesson.ending(**settings)
        assert (ending.example == usual) == (name in (None, "row", "column", "word"))
        assert ending.contrast is None or ending.contrast.label != ending.example.label
        for example in filter(None, (ending.example, ending.contrast)):
            CATALOGUE[example.kernel].complete(example.params)


def number(text):
    digits, _, unit = text.partition(" ")
    return float(digits.replace(",", "").removesuffix("%")) * UNITS.get(unit, 1)


def pictured(key, figure, control, *options, **settings):
    lesson = LESSONS[key]
    pictures = (lesson.picture(**lesson.defaults | settings | {control: each}) for each in options)
    return [number(picture.figures[figure]) for picture in pictures]


@pytest.mark.parametrize(
    ("key", "figure", "control", "values", "settings"),
    [
        ("warps", "Lanes doing work", "threads", {48: 75}, {"condition": "first-64"}),
        ("coalescing", "Sectors for one load by a warp", "stride", {1: 4, 8: 32}, {}),
        ("coalescing", "Sectors for one load by a warp", "offset", {1: 5}, {"stride": 1}),
        ("banks", "Passes for one read", "layout", {"row-major": 8, "swizzle-128": 1}, {}),
        ("banks", "The tile takes", "layout", {"padded": 1136, "swizzle-128": 1024}, {}),
        ("pairs", "Stages that fit", "ctas", {1: 3, 2: 6}, {}),
    ],
)
def test_an_answer_quotes_the_pictures_figures(key, figure, control, values, settings):
    assert pictured(key, figure, control, *values, **settings) == list(values.values())
    assert all(re.search(rf"\b{value:,}\b", LESSONS[key].answer) for value in values.values())


def test_the_answers_that_depend_on_the_gpu_file_hold():
    one, two, five = pictured("latency", "Of HBM's bandwidth", "in_flight", 1, 2, 5)
    assert 1.7 * one < two < 90 < five
    [ridge] = pictured("roofline", "The roofs meet at", "dtype", "fp16")
    below, above = pictured("roofline", "FLOPs for each byte of HBM", "batch", 256, 512)
    assert below < ridge < above
    assert pictured("waves", "Time, in average tiles", "size", 2048, 2049) == [1, 2]


def test_the_ladder_uses_only_terms_that_the_lessons_define():
    changes = [change for step in CHANGES.values() for change in step]
    words = [ladder.IDEA, *(f"{change.name}. {change.why}" for change in changes)]
    assert unknown_in(list(LESSONS)[-1], words) == []


def runs(key, control, *options, within=0, **settings):
    """The figures of the lesson's run for each option, which must be near the picture's."""
    lesson, found = LESSONS[key], []
    for option in options:
        ending = lesson.ending(**lesson.defaults | settings | {control: option})
        run = simulate(ending.example.kernel, ending.example.params, ending.manner)
        evidence = ending.evidence(run)
        assert unknown_in(key, [*evidence, *(ending.draw(run).words if ending.draw else ())]) == []
        assert all(name in evidence_html(ending, {"": run}) for name in ending.expected)
        for name, value in ending.expected.items():
            if evidence[name] != value:
                assert number(evidence[name]) == pytest.approx(number(value), rel=within), name
        found.append({k: number(v) if v[0].isdigit() else v for k, v in evidence.items()})
    return found


@pytest.mark.slow
class TestEachRunMovesAsItsLessonSays:
    def test_warps(self):
        every, one, none = runs("warps", "condition", "even", "first-48", "first-64")
        assert every[CYCLES] == pytest.approx(one[CYCLES], rel=0.05)
        assert one[CYCLES] > 1.5 * none[CYCLES]

    def test_coalescing(self):
        dense, wide = runs("coalescing", "stride", 1, 4)
        [late] = runs("coalescing", "offset", 1, stride=1)
        assert wide["Read from HBM"] == pytest.approx(4 * dense["Read from HBM"], rel=0.01)
        assert late["Read from HBM"] == pytest.approx(dense["Read from HBM"], rel=0.05)
        assert wide[TIME] > 1.5 * dense[TIME]

    def test_tiling(self):
        naive, small, large = runs("tiling", "tile", 1, 8, 16)
        from_l2 = "Of that, fetched from L2"
        assert naive[from_l2] >= small[from_l2] > large[from_l2]
        assert naive[TIME] > small[TIME] > large[TIME]

    def test_banks(self):
        plain, padded, swizzled = runs("banks", "layout", "row-major", "padded", "swizzle-128")
        [along] = runs("banks", "way", "row", layout="swizzle-32")
        assert plain[CYCLES] > along[CYCLES] > swizzled[CYCLES] >= padded[CYCLES]

    def test_tma(self):
        spent = "Cycles that the warps spend on them"
        small, large = runs("tma", "rows", 32, 128)
        [threads] = runs("tma", "mover", "threads")
        assert small[spent] == large[spent] < threads[spent] / 10
        assert large[TIME] > 0.9 * threads[TIME]

    def test_mbarrier(self):
        right, stuck = runs("mbarrier", "first_parity", 1, 0)
        [racy] = runs("mbarrier", "reader_flips", False)
        assert list(right.values()) == ["no fault", 3, 3, 3]
        assert list(stuck.values()) == ["a hang", 0, 0, 0]
        assert racy["The check finds"] == "a race"

    def test_tcgen05(self):
        short, long = runs("tcgen05", "depth", 64, 512, width=256)
        assert long["Cycles of the tensor core"] == 8 * short["Cycles of the tensor core"]
        assert long["TMEM columns used"] == short["TMEM columns used"] == 256

    def test_layouts(self):
        found = runs("layouts", "layout", "row-major", "tiled", "TMEM", "registers")
        assert [list(each.values()) for each in found] == [[149], [141], [9, 5], [6, 3]]

    @pytest.mark.parametrize("source", ["HBM", "L2"])
    def test_latency(self, source):
        rate, wait = "Delivered to all SMs", "Cycles for a tile, once under way"
        one, two, many = runs("latency", "in_flight", 1, 2, 8, within=0.35, source=source)
        assert 1.6 * one[rate] < two[rate] < many[rate] < 2.5 * two[rate]
        assert many[wait] > 1.8 * one[wait]

    def test_pipeline(self):
        one, two, four = runs("pipeline", "stages", 1, 2, 4, within=0.25)
        assert two["Tensor use"] == pytest.approx(2 * one["Tensor use"], rel=0.1)
        assert 3.4 < four["Tensor use"] / one["Tensor use"] < 4  # a little less, as its loads queue
        assert two["Cycles for one of its tiles"] < two["Cycles to fill a stage"]

    def test_pairs(self):
        alone, pair = runs("pairs", "ctas", 1, 2)
        deep_alone, deep_pair = runs("pairs", "ctas", 1, 2, ring="most")
        assert deep_pair[TIME] < min(pair[TIME], deep_alone[TIME])
        assert pair[TIME] < alone[TIME]

    def test_waves(self):
        fits, spills = runs("waves", "size", 2048, 2049, within=0.05)
        fixed, clc = runs("waves", "schedule", "static", "clc", within=0.05, size=4096, uneven=True)
        assert spills[TIME] > 1.7 * fits[TIME]
        assert clc[TIME] < 0.95 * fixed[TIME]

    def test_roofline(self):
        few, more, many = runs("roofline", "batch", 16, 128, 1024, within=0.5)
        [narrow] = runs("roofline", "dtype", "fp8", within=0.6, batch=1024)
        assert more[TIME] < 1.2 * few[TIME] < many[TIME] / 2
        assert narrow["TFLOP/s"] > 1.6 * many["TFLOP/s"]

    def test_attention(self):
        [whole] = runs("attention", "causal", False)
        [masked] = runs("attention", "causal", True, length=1024)
        blocks = "Blocks of scores for a head"
        assert (whole[blocks], masked[blocks]) == (16 * 16, 8 * 8 / 2 + 8)

    def test_fusion(self):
        [found] = runs("fusion", "length", 2048)
        about_half = pytest.approx(8.5 / 2, rel=0.12)
        assert [size / 2**20 for size in list(found.values())[:4]] == [8.5, about_half, 1.5, 0.5]


def test_every_lesson_has_such_a_test():
    assert all(hasattr(TestEachRunMovesAsItsLessonSays, f"test_{key}") for key in LESSONS)


def test_a_lessons_words_stay_text():
    html = text_html(["If *a < b* & so"], "<i>")
    assert '<dfn class="">a &lt; b</dfn> &amp; so' in html
    assert "<i>" not in html


def test_sizes():
    sizes = [0, 1023, 1024, 1.5 * 2**20, 2**41]
    assert list(map(in_bytes, sizes)) == ["0 B", "1023 B", "1 KiB", "1.5 MiB", "2048 GiB"]

"""What the scenes show and say, held against their runs. None of this needs manim."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import warpsight
from tests.scenes.layout import areas_of, faults
from warpsight.kernels.bugs.gallery import BUGS
from warpsight.scenes.course import COURSE
from warpsight.scenes.figures.cards import MAX_LINES
from warpsight.scenes.figures.playback import covered
from warpsight.scenes.figures.stages import fills_of
from warpsight.scenes.lettering import balanced, shortened, width_of
from warpsight.scenes.shapes import COMPUTE, PANEL, TENSOR, TMA, TMEM, Area, Bars, Box, Label
from warpsight.scenes.storyboard import FADE, Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.storyboards import deadlock, ladder
from warpsight.scenes.storyboards.attention_scores import SCORES
from warpsight.scenes.storyboards.fix import changes
from warpsight.scenes.storyboards.softmax_row import ROW
from warpsight.scenes.subject import leading_sm
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.gpu import load_gpu
from warpsight.sim.tables import Action, Cause, Signal
from warpsight.sim.teaching import softmax
from warpsight.sim.teaching.ladder_steps import CHANGES

SOURCE = Source("simulated", "a test")


def assert_says(storyboard, *phrases):
    said = " ".join(shot.beat.caption for shot in storyboard.shots)
    assert [phrase for phrase in phrases if phrase not in said] == [], said


def test_the_layout_check_sees_each_kind_of_fault():
    shapes = [Label("one", 200, 200), Label("two", 210, 205, 12), Box(Area(1270, 200, 20, 20))]
    beat = Beat("word " * 60, still(shapes), Source("guessed", ""), captioned=False)
    found = " ".join(faults(Storyboard([Chapter("Faults", [beat])])))
    for words in ("overlaps", "too small", "leaves the frame", "not all on screen", "come from"):
        assert words in found


def test_tiling_counts_the_examples_loads_and_the_runs_bytes(lecture):
    subject, storyboard = lecture("tiling")
    run = subject.run
    m, n, k = (run.params[name] for name in "MNK")
    assert_says(
        storyboard,
        f"naive way loads {m * n * 2 * k * 2 >> 30} GB",
        f"reads {run.traffic.loaded / 2**30:.1f} GB from L2",
    )
    for phrase, each, total in (("That makes 1,024 loads", "8", "1,024"), ("take 256", "2", "256")):
        texts = [s.text for s in shot_saying(storyboard, phrase).still if isinstance(s, Label)]
        assert (texts.count(each), texts.count(total)) == (2 * 8 * 8, 1)


def shot_saying(storyboard, phrase):
    return next(shot for shot in storyboard.shots if phrase in shot.beat.caption)


def labels(shapes):
    return {shape.text: shape for shape in shapes if isinstance(shape, Label)}


def test_mbarrier_sends_a_real_barriers_bytes_to_the_gauge_of_bytes(lecture):
    subject, storyboard = lecture("mbarrier")
    run = subject.run
    barrier = run.ops["barrier"][run.ops["action"] == Action.TMA_LOAD][0]
    signals = run.signals[run.signals["barrier"] == barrier]
    size = signals["amount"][signals["kind"] == Signal.EXPECT_BYTES][0]
    assert_says(storyboard, f"This kernel has {run.params['stages']},", "starts by naming 1")
    shown = labels(shot_saying(storyboard, f"expect {size:,} bytes").still)
    assert {"arrivals a phase", "arrivals due", "bytes due", "phase"} < shown.keys()
    assert shown[f"+{size:,}"].x == shown[f"{size:,}"].x == pytest.approx(shown["bytes due"].x)
    assert f"{size:,}" not in labels(shot_saying(storyboard, "off the count").still)


def test_mbarrier_shows_the_race_before_its_cure(lecture):
    _, storyboard = lecture("mbarrier")
    race, cure, right = (shot_saying(storyboard, s) for s in ("a race", "The cure", "are right"))
    assert race.start < cure.start < right.start
    assert "wrong" in labels(race.still).keys() - labels(right.still)


def test_the_fills_of_a_ring_take_its_stages_in_turn(lecture):
    run = lecture("pipeline")[0].run
    fills = fills_of(run, sm_state(run, leading_sm(run)))
    own = run.ops[run.ops["sm"] == leading_sm(run)]
    loads, mmas = (own[own["action"] == each] for each in (Action.TMA_LOAD, Action.MMA))
    assert [fill.stage for fill in fills] == [0, 1] * (len(loads) // 4)
    assert [copy.landed for fill in fills for copy in fill.copies] == loads["end"].tolist()
    assert [(fill.begun, fill.done) for fill in fills] == mmas[["start", "free"]].tolist()
    assert [(copy.tensor, copy.column) for copy in fills[3].copies] == [("A", 3), ("B", 3)]


def test_pipeline_times_the_runs_own_operations_and_a_deeper_ring(lecture):
    subject, storyboard = lecture("pipeline")
    run = subject.run
    loads, mmas = (run.ops[run.ops["action"] == each] for each in (Action.TMA_LOAD, Action.MMA))
    work = mmas["free"][0] - mmas["start"][0]
    deep = subject.variant(stages=6).simulate()  # the most that fit
    assert_says(
        storyboard,
        f"only {run.tensor_utilization:.0%} of the time",
        f"done with them in {work} cycles",
        f"{three_digits(run.time_us)} µs with 2 stages, and {three_digits(deep.time_us)} µs with 6",
        f"{run.time_us / deep.time_us:.2f} times as fast with 6 as with 2",
    )
    caption = shot_saying(storyboard, "the last one lands").beat.caption
    said = int(re.search(r"after ([\d,]+)", caption)[1].replace(",", ""))
    assert said in loads["end"][1::2] - loads["issue"][::2]


def test_a_slower_gpu_changes_what_is_said(lecture):
    subject, _ = lecture("pipeline")
    slow = warpsight.simulate("gemm-step7", settings={"hbm_latency": 5000})
    storyboard = COURSE["pipeline"].storyboard(replace(subject, run=slow))
    assert slow.time_us > 1.2 * subject.run.time_us
    assert_says(storyboard, f"takes {three_digits(slow.time_us)} µs with 2 stages")


@pytest.mark.parametrize(
    "kernel",
    ["gemm", "fa4", "hopper-gemm", pytest.param("hopper-attention", marks=pytest.mark.slow)],
)
def test_pipeline_does_not_blame_the_loads_of_a_kernel_that_hides_them(kernel):
    subject = replace(COURSE["pipeline"].open(kernel, {}), kernel=None)  # so only one is built
    storyboard = COURSE["pipeline"].storyboard(subject)
    assert_says(storyboard, "registers" if "hopper" in kernel else "TMEM", "does start them early")
    assert "The stall" not in [chapter.title for chapter in storyboard.chapters]
    assert faults(storyboard) == []


def test_ladder_draws_every_change_and_gives_each_its_own_gain(lecture):
    subject, storyboard = lecture("ladder")
    assert [len(own) for own in ladder.IDEAS.values()] == [
        len(own) or 1 for own in CHANGES.values()
    ]
    third, last = (subject.other(f"gemm-step{step}").simulate() for step in (3, 9))
    assert_says(
        storyboard,
        f"from {three_digits(third.time_us)} µs to {three_digits(last.time_us)} µs",
        "Step 3 takes",
    )
    way = [{"stages": 2, "tile_n": 128}, {"tile_n": 128}, {}]
    runs = [subject.run, *(subject.other("gemm-step8", **params).simulate() for params in way)]
    gains = [f"×{before.time_us / after.time_us:.2f}" for before, after in pairwise(runs)]
    assert " ".join(gains) in labels(storyboard.poster.still)
    sketches = {
        frozenset(
            s for s in shot.beat.picture(0.8) if isinstance(s, Box | Bars) and _on_the_left(s)
        )
        for shot in storyboard.shots[1:-3]
    }
    assert len(sketches) == sum(map(len, ladder.IDEAS.values()))


def _on_the_left(shape):
    return all(area.right < ladder.TABLE.x and area.y < ladder.BELOW.y for area in areas_of(shape))


def test_softmax_shrinks_the_kernels_own_sum_and_gets_one_result_under_both_rules(lecture):
    _, storyboard = lecture("softmax")
    inputs = softmax.make_inputs("rising", 16)
    classic, lazy = (softmax.walk(inputs, rule) for rule in (softmax.CLASSIC, softmax.FA4))
    exact = softmax.exact_attention(inputs)[ROW].max()
    said = " ".join(shot.beat.caption for shot in storyboard.shots)
    results = re.findall(r"(?:gets|gives|result is) (\d\.\d+)", said)
    assert list(map(float, results)) == pytest.approx([exact] * 3, abs=0.002)
    counts = (walk.rescaled[1:, ROW].sum() for walk in (lazy, classic))
    assert_says(storyboard, "That makes {} rescales instead of {}".format(*counts))

    rescale = shot_saying(storyboard, "This is a rescale").beat
    before, after = (
        next(s.area.height for s in rescale.picture(at) if isinstance(s, Box) and s.fill == COMPUTE)
        for at in (0, 0.69)
    )
    factor = next(f for state in classic.states[1:] if (f := state.factor[ROW]) < 1)
    assert after / before == pytest.approx(factor, abs=0.01)
    assert {"weight", "= 2", "− r"} < labels(rescale.picture(0)).keys()


def test_softmax_shows_the_real_kernels_votes_and_what_they_cost(lecture):
    _, storyboard = lecture("softmax")
    classic = softmax.walk(softmax.make_inputs("normal", 16), softmax.CLASSIC)
    assert_says(storyboard, f"{classic.votes.sum()} times out of 120", "need 0 rescales")
    votes, _, times = storyboard.chapters[-2].beats
    marks = [s for s in votes.picture(1) if isinstance(s, Bars) and s.fill == TMEM]
    assert sum(len(each.areas) for each in marks) == classic.votes.sum()
    with_rescales, without = map(float, re.findall(r"([\d.]+) µs", times.caption))
    assert with_rescales > without


def test_attention_counts_the_runs_scores_and_shows_two_tiles(lecture):
    subject, storyboard = lecture("attention")
    n = subject.run.params["seq_len"]
    assert_says(storyboard, f"{n:,} by {n:,} scores to HBM. That is {2 * n * n >> 20} MB")
    assert_says(storyboard, "This run lets every query see every key")
    shown = labels(storyboard.poster.still).keys()
    assert {"Tile 0: softmax", "Tile 1: softmax", "Q·Kᵀ", "P·V"} <= shown


@pytest.mark.slow
def test_causal_attention_lights_no_block_above_the_diagonal_and_packs_its_own_heads():
    params = {"seq_len": 1024, "heads": 8, "kv_heads": 1, "causal": True}
    storyboard = COURSE["attention"].storyboard(COURSE["attention"].open("fa4", params))
    assert_says(storyboard, "is causal", "10 blocks of 16", "16 queries from each of the 8 heads")
    lit = {
        (shape.area.x - SCORES.x, shape.area.y - SCORES.y)
        for chapter in storyboard.chapters
        for beat in chapter.beats * (chapter.title == "One kernel")
        for step in range(41)
        for shape in beat.picture(step / 40)
        if isinstance(shape, Box) and shape.fill == TENSOR and shape.area.x < SCORES.right
    }
    assert len(lit) == 10
    assert all(across <= down for across, down in lit)
    assert "masked" in labels(shot_saying(storyboard, "is causal").still)
    assert faults(storyboard) == []


def test_roofline_takes_its_ridge_from_the_gpu_file(lecture):
    subject, storyboard = lecture("roofline")
    run = subject.run
    gpu = load_gpu("b200")
    peak = gpu["tensor_rate"] * gpu["sm_count"] * gpu["clock_max"] / 1e6
    assert_says(
        storyboard,
        f"ridge, at {peak / gpu['hbm_bandwidth']:.0f} FLOPs",
        f"reaches {run.tflops / peak:.0%} of it",
    )


def test_deadlock_names_the_cycle_the_cause_and_the_fix(lecture):
    subject, storyboard = lecture("deadlock")
    run = subject.run
    stuck = run.spans["start"][run.spans["cause"] == Cause.DEADLOCK].max()
    assert_says(
        storyboard,
        f"After cycle {stuck:,},",
        "leads to the MMA warp",
        "make a circle",
        "finds nothing more",
    )
    assert "1" not in labels(shot_saying(storyboard, "naming parity 0").still)
    assert "1" in labels(shot_saying(storyboard, "It should name 1").still)


def test_a_race_is_not_called_a_hang(lecture):
    _, storyboard = lecture("deadlock", "bug-old-phase")
    titles = [chapter.title for chapter in storyboard.chapters]
    assert titles == ["A fault", "The cause", "The fix", "Conclusion"]
    assert_says(storyboard, "finds a race")
    assert faults(storyboard) == []


def test_a_wrong_value_has_no_deadlock_video():
    assert not deadlock.fits(warpsight.simulate("bug-swapped-tiles"))


def test_every_bugs_fix_is_a_short_change_of_plain_code():
    assert [
        (sign, text.strip()) for sign, text in changes(BUGS["bug-same-phase"]) if sign != " "
    ] == [
        ("-", "first_phase = 0"),
        ("+", "first_phase = 1"),
    ]
    for bug in BUGS.values():
        changed = [n for n, (sign, _) in enumerate(changes(bug)) if sign in "+-"]
        assert 0 <= changed[-1] < MAX_LINES, bug.name
        assert not any("fault ==" in text for _, text in changes(bug))


def test_compare_says_what_the_command_does(lecture):
    subject, storyboard = lecture("compare")
    run = subject.run
    found = warpsight.compare(run)
    assert_says(
        storyboard,
        f"takes {three_digits(run.time_us)} µs on the GPU.",
        f"The model says {three_digits(found.time_us.second)} µs",
        f"{found.iteration_cycles.first:,.0f} cycles on the GPU",
        f"lasts {run.ctas['end'].max():,} cycles, and the kernel without them takes {run.cycles:,}",
    )
    assert all("measured" in shot.beat.source.origin for shot in storyboard.shots)


def test_a_run_file_tells_the_same_as_its_kernel(lecture, tmp_path):
    subject, storyboard = lecture("pipeline")
    run = subject.run
    run.save(path := tmp_path / "saved.run")
    _, again = lecture("pipeline", str(path))
    assert [shot.still for shot in again.shots] == [shot.still for shot in storyboard.shots]


def test_a_files_names_stay_text_and_are_never_built(lecture, tmp_path):
    run = warpsight.simulate("gemm-step7")
    run.kernel = "absent.module:<b>kernel\n" + "long " * 80
    run.roles = [f"<i>{role}\x1b" for role in run.roles]
    run.save(path := tmp_path / "named.run")
    for scene in ("pipeline", "mbarrier"):
        _, storyboard = lecture(scene, str(path))
        assert "A deeper ring" not in [chapter.title for chapter in storyboard.chapters]
        texts = [s.text for shot in storyboard.shots for s in shot.still if isinstance(s, Label)]
        assert any(text.startswith("absent.module:<b>kernel long") for text in texts)
        assert all(text.isprintable() for text in texts)


def test_a_fade_keeps_shared_shapes_and_their_depth():
    area, name = Area(100, 200, 300, 100), Label("kept", 120, 250)
    old, new = Box(area, PANEL), Box(area, TMA)
    beats = [
        Beat("Before", still([old, name, Label("old", 600, 300)]), SOURCE),
        Beat("After", still([new, name, Box(Area(600, 300, 9, 9), TENSOR)]), SOURCE),
    ]
    shot = Storyboard([Chapter("Fade", beats)]).shots[1]
    for share in np.linspace(0.05, 0.95, 10):
        frame = dict(shot.frame(share * FADE))
        assert [shape for shape in frame if shape in (old, new, name)] == [old, new, name]
        assert frame[name] == max(frame[old], frame[new]) == 1


def test_overlapping_intervals_are_covered_once():
    start, end = np.array([10, 12, 30]), np.array([20, 15, 40])
    assert covered(start, end, np.array([0, 14, 25, 35, 99])).tolist() == [0, 4, 10, 15, 20]


def test_text_breaks_at_a_pause_and_is_cut_to_its_room():
    text = "The warp waits for tile B 5,2. It lands after 900 cycles, from HBM."
    assert balanced(text, 500, 22) == ["The warp waits for tile B 5,2.", text[31:]]
    assert shortened(text, 200, 22).endswith("…")
    assert 170 < width_of(shortened(text, 200, 22), 22) <= 200

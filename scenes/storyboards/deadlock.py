"""A kernel running into its fault, who waits for whom, the cause, and the fix."""

import re
from dataclasses import replace
from pathlib import PurePath

from warpsight.kernels.bugs.bug import MARKER, Bug
from warpsight.kernels.bugs.gallery import BUGS
from warpsight.scenes.figures.barriers import CARD_HEIGHT, barrier_card
from warpsight.scenes.figures.cards import Code, conclusion, listing, question
from warpsight.scenes.figures.charts import key
from warpsight.scenes.figures.playback import Moment, Window, playing
from warpsight.scenes.figures.timeline import (
    LOADS,
    STORES,
    TENSOR_CORE,
    Timeline,
    lanes_of,
    strip_of,
)
from warpsight.scenes.figures.wait_graph import MAX_WAITS, wait_cards
from warpsight.scenes.lettering import wrapped
from warpsight.scenes.shapes import LARGE, LEFT, RIGHT, TENSOR, WAITING, Area, Shape
from warpsight.scenes.storyboard import CAPTION, Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.storyboards.fix import changes
from warpsight.scenes.subject import Subject
from warpsight.sim.analysis.deadlock import WaitGraph, explain_deadlock, wait_graph
from warpsight.sim.analysis.state.barriers import mbarriers
from warpsight.sim.analysis.wording import who
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action
from warpsight.viz.palette import PALETTE

MAX_BARRIERS, MAX_LANES, MAX_CAPTIONS = 8, 6, 3
AROUND = 4  # lines of source on each side of the one that matters
PLAY_SECONDS = 10


def _bug_of(run: Run) -> Bug | None:
    bug = BUGS.get(run.kernel)
    return bug if bug and not (bug.changes_only_values or run.params.get("fixed")) else None


def fits(run: Run) -> bool:
    return run.origin.kind == "simulated" and bool(run.failed or _bug_of(run))


def storyboard(subject: Subject) -> Storyboard:
    bug, source = _bug_of(subject.run), Source.of(subject.run)
    # A race does not stop a simulation, and a hang can be the mere result of one: `check` knows.
    checked = subject.variant().check() if subject.kernel else subject.run
    finding = (checked.findings or subject.run.findings)[0]
    run = subject.run if subject.run.failed else checked
    graph = wait_graph(run)
    asked = "This kernel compiles, starts, and never ends. What is it waiting for?"
    if not graph.waits:
        asked = "This kernel compiles, and yet it has a fault. Where is it?"
    chapters = [question("A deadlock" if graph.waits else "A fault", asked, source)]
    if len(run.spans):
        chapters.append(_into_the_fault(run, graph))
    if graph.waits:
        chapters.append(_who_waits(run, graph))
    chapters.append(_cause(checked, finding, bug))
    points = [
        "Every wait needs a signal that some other warp can still get to."
        if graph.waits
        else "Not every fault is a hang, so a kernel that compiles or ends may still be wrong.",
        "The model finds such a fault with no GPU, and names the line.",
    ]
    if bug:
        chapters.append(_fix(subject, bug))
        points = [f"{bug.summary}. That was the whole mistake.", *points]
    return Storyboard([*chapters, conclusion(points, source)])


def _play(run: Run, caption: str, end: float, sm: int, seconds: float) -> Beat:
    """An SM's mbarriers above its warps and units."""
    # Nothing happens while the caches warm up, so start near the end of that.
    warm = run.spans["end"][run.spans["action"] == Action.START_UP].max(initial=0)
    window = Window(max(float(warm) - 0.1 * (end - warm), 0), end)
    lanes = lanes_of(run, sm).values()
    shown = [
        each for each in lanes if each.table == "spans" or each.name in (LOADS, TENSOR_CORE, STORES)
    ]
    cta = int((run.ctas["sm"] == sm).argmax())
    barriers = mbarriers(run, [cta])[:MAX_BARRIERS]
    width = min(200 * len(barriers), RIGHT - LEFT)
    cards = Area(640 - width / 2, 104, width, CARD_HEIGHT).cells(1, len(barriers) or 1, 10)
    top = cards[0].bottom + 46 if barriers else 150
    strips = [strip_of(run, lane, window) for lane in shown[:MAX_LANES]]
    timeline = Timeline(strips, window, Area(LEFT, top, RIGHT - LEFT, 612 - top))
    used = {bar.colour for strip in strips for bar in strip.bars}
    meanings = key({c.meaning: c.dark for c in PALETTE.values() if c.dark in used}, RIGHT, top - 22)

    def draw(moment: Moment) -> list[Shape]:
        shapes = meanings + timeline.shapes(moment.cycle, moment.cycle)
        for barrier, card in zip(barriers, cards, strict=False):
            shapes += barrier_card(barrier, card, moment)
        return shapes

    return playing(caption, draw, window, seconds, Source.of(run, "One warp stands for each role"))


def _into_the_fault(run: Run, graph: WaitGraph) -> Chapter:
    if not graph.waits:
        end = int(run.spans["end"].max())
        caption = f"In the model, the warps run for {end:,} cycles, and none is stuck."
        return Chapter("The run", [_play(run, caption, end, int(run.ctas["sm"][0]), PLAY_SECONDS)])
    last = max(int(run.spans["start"][wait.span]) for wait in graph.waits)
    cta = run.warps["cta"][graph.waits[0].warps[0]]
    sm = int(run.ctas["sm"][cta - run.ctas["rank"][cta]])  # a cluster's barriers are its leader's
    caption = "Watch the warps and their barriers. One after another, they start to wait."
    played = _play(run, caption, 1.2 * last + 100, sm, PLAY_SECONDS)
    stuck = f"After cycle {last:,}, no warp can go on."
    if Action.TMA_LOAD in run.owed["action"] and Action.TMA_LOAD not in run.ops["action"]:
        stuck += " Not one tile has been loaded."
    return Chapter(
        "The hang", [played, Beat(stuck, still(played.picture(1)), played.source, study=1)]
    )


def _captions(message: str) -> list[str]:
    """Sentences, in pieces that fit under a picture."""
    pieces = []
    for sentence in re.split(r"(?<=\.)\s+", message):
        lines = wrapped(sentence, CAPTION.width, LARGE)
        if len(lines) > 2 and ": " in sentence:  # a list of details follows
            lines = wrapped(sentence.partition(": ")[0] + ".", CAPTION.width, LARGE)
        pieces += [" ".join(lines[at : at + 2]) for at in range(0, len(lines), 2)]
    return pieces


def _who_waits(run: Run, graph: WaitGraph) -> Chapter:
    source, beats = Source.of(run), []
    lines = [line.strip() for line in explain_deadlock(run).message.split("\n")]
    for number, wait in enumerate(graph.waits[: min(MAX_WAITS, MAX_CAPTIONS)]):
        line = next((each for each in lines if each.startswith(who(run, *wait.warps))), "")
        picture = still(wait_cards(run, graph, number))
        beats += [Beat(caption, picture, source) for caption in _captions(line)[:1]]
    ending = "The signal that the first one needs will never come, so none of them wakes."
    if len(graph.cycle) > 1:
        ending = "The red arrows make a circle. Each would signal the next, if only it could go on."
    beats.append(Beat(ending, still(wait_cards(run, graph, NONE)), source, poster=True))
    return Chapter("Who waits for whom", beats)


def _cause(run: Run, finding: Finding, bug: Bug | None) -> Chapter:
    file, at = finding.file or "", finding.line or 0
    lines = []
    for number, text in enumerate(run.sources.get(file, "").splitlines(), start=1):
        code, marker, _ = text.partition(MARKER)  # which names the gallery's other bugs too
        if abs(number - at) <= AROUND and (code.strip() or not marker):
            lines.append(Code(str(number), code.rstrip(), WAITING if number == at else None))
    what = "a warning" if finding.severity == "warning" else "an error"
    heading = f"warpsight check reports {what} {'on this line' if lines else 'in this kernel'}."
    picture = still(listing(heading, PurePath(file).name, lines))
    # A deadlock's own words have been said, beside the graph.
    captions = [] if finding.kind == "deadlock" else _captions(finding.message)[:MAX_CAPTIONS]
    captions += _captions(bug.cause) if bug else []
    captions = captions or ["This is the wait that is most likely to be the mistake."]
    beats = [Beat(caption, picture, Source.of(run)) for caption in captions]
    return Chapter("The cause", [replace(beats[0], study=2), *beats[1:]])


def _fix(subject: Subject, bug: Bug) -> Chapter:
    fixed = subject.other(bug.name, fixed=True).check()
    marks = {"-": ("−", WAITING), "+": ("+", TENSOR), "@": ("…", None), " ": ("", None)}
    lines = [Code(marks[sign][0], text, marks[sign][1]) for sign, text in changes(bug)]
    picture = still(listing("This is all that changes.", bug.file.name, lines))
    end, found = int(fixed.spans["end"].max()), len(fixed.findings)
    caption = (
        f"Fixed, it runs to its end at cycle {end:,}, and check reports {found or 'no'} findings."
    )
    beats = [
        Beat(bug.fix, picture, Source.of(fixed), study=2),
        _play(fixed, caption, end, int(fixed.ctas["sm"][0]), PLAY_SECONDS + 4),
    ]
    return Chapter("The fix", beats)

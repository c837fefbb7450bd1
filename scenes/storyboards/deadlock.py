"""A kernel running into its fault, who waits for whom, the cause, and the fix."""

from functools import partial
from pathlib import PurePath

from warpsight.kernels.bugs.bug import MARKER, Bug
from warpsight.kernels.bugs.gallery import BUGS
from warpsight.scenes.figures.cards import Code, listing, summing_up, typed
from warpsight.scenes.figures.waits import BELOW, Waits
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import LEFT, RIGHT, TENSOR, WAITING, Area, Shape
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.storyboards.fix import changes
from warpsight.scenes.subject import Subject
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action

MAX_CAPTIONS = 3  # of stuck waits
AROUND = 2  # lines of source on each side of the one that matters
KINDS = ("deadlock", "race", "barrier", "fence", "resource", "bounds")  # that have a caption
NOTE = Area(LEFT, 104, RIGHT - LEFT, 170)


def _bug_of(run: Run) -> Bug | None:
    bug = BUGS.get(run.kernel)
    return bug if bug and not (bug.changes_only_values or run.params.get("fixed")) else None


def fits(run: Run) -> bool:
    return run.origin.kind == "simulated" and bool(run.failed or _bug_of(run))


def storyboard(subject: Subject) -> Storyboard:
    say, bug = subject.say, _bug_of(subject.run)
    # A race does not stop a simulation, and a hang can be the mere result of one: `check` knows.
    checked = subject.variant().check() if subject.kernel else subject.run
    finding = (checked.findings or subject.run.findings)[0]
    run = subject.run if subject.run.failed else checked
    source = Source.of(run, say("one_for_each"))
    waits = Waits(say, run) if len(run.spans) else None
    hangs = bool(waits and waits.graph.waits)
    code = partial(listing, PurePath(finding.file or "").name, _source(checked, finding), BELOW)
    report = partial(_note, bug.cause if bug else finding.message, code(1))
    if not waits:
        chapters = [Chapter(say("a_fault"), [Beat(say("where"), report, Source.of(run), 8)])]
    elif hangs:
        chapters = _hang(waits, source)
    else:
        chapters = [Chapter(say("a_fault"), [Beat(say("where"), waits.playing, source, 12)])]

    at_start = bool(waits and _starts_on_one_parity(waits))
    if waits and at_start:

        def marked(progress: float) -> list[Shape]:
            return waits.circling(progress, timeline=False) + code(progress)

        beats = [
            Beat(say("same_parity"), marked, source, 5),
            Beat(say("new_barrier"), partial(_turning, waits, code(1)), source, 6),
        ]
    else:
        kind = finding.kind if finding.kind in KINDS else "other"
        caption = say(f"kind_{kind}")
        beats = [Beat(caption, report, Source.of(run), 10, defines=("fence",) * (kind == "fence"))]
    chapters.append(Chapter(say("the_cause"), beats))

    picture = waits.playing if waits else report
    if bug:
        fixed = Waits(say, subject.other(bug.name, fixed=True).check())
        chapters.append(_fix(say, bug, fixed, at_start))
        picture, source = fixed.playing, Source.of(fixed.run)
    points = [say("point_signal") if hangs else say("point_silent")]
    points += [say("point_parity")] if at_start else []
    return Storyboard([*chapters, summing_up(say, [*points, say("point_check")], picture, source)])


def _hang(waits: Waits, source: Source) -> list[Chapter]:
    say, graph = waits.say, waits.graph
    opening = [
        Beat(say("question"), partial(waits.playing, last=0.75), source, 9),
        Beat(
            say("stuck", cycle=waits.stuck),
            partial(waits.playing, first=0.75),
            source,
            5,
            defines=("deadlock",),
        ),
    ]
    told = range(min(len(graph.cycle) or len(graph.waits), MAX_CAPTIONS))
    beats = [
        Beat(_lack(waits, number), partial(waits.tracing, number), source, 5) for number in told
    ]
    # Bytes that never come, or a barrier that is not set up, are no other warp's fault.
    signals = waits.run.signals
    last = (signals[signals["barrier"] == graph.waits[n].barrier][-1:] for n in graph.cycle)
    owed = all((each["pending"] > 0).any() for each in last)
    ending = say("circle") if len(graph.cycle) > 1 and owed else say("never")
    beats.append(Beat(ending, waits.circling, source, 6, poster=True))
    return [Chapter(say("title"), opening), Chapter(say("who_waits"), beats)]


def _lack(waits: Waits, number: int) -> str:
    """What one stuck wait needs, and from whom."""
    say, run, wait = waits.say, waits.run, waits.graph.waits[number]
    role = waits.role(wait.warps[0])
    if wait.barrier == NONE:
        return say("lacks_tmem", role=role)
    signals = run.signals[run.signals["barrier"] == wait.barrier]
    if not len(signals) or run.barriers["count"][wait.barrier] == NONE:
        return say("lacks_set_up", role=role)
    pending, size = int(signals["pending"][-1]), int(signals["bytes"][-1])
    if not waits.is_mbarrier(wait.barrier):
        return say("lacks_threads", role=role, count=pending)
    if pending > 0 and wait.holders:
        holder = waits.role(waits.graph.waits[next(iter(wait.holders))].warps[0])
        return say("lacks_arrival", role=role, count=pending, holder=holder)
    if pending > 0:
        return say("lacks_sender", role=role, count=pending)
    return say("lacks_bytes", role=role, bytes=size) if size > 0 else say("overshot", role=role)


def _starts_on_one_parity(waits: Waits) -> bool:
    """Two sides wait for each other on new mbarriers, and the first of them would load tiles."""
    run, circle = waits.run, [waits.graph.waits[number] for number in waits.graph.cycle]
    rows = [wait.barrier for wait in circle]
    if len(circle) != 2 or not all(waits.sign(row, waits.stuck) == "0" for row in rows):
        return False
    owed = run.owed[run.owed["warp"] == circle[0].warps[0]]
    return Action.TMA_LOAD in owed["action"] and Action.TMA_LOAD not in run.ops["action"]


def _source(run: Run, finding: Finding) -> list[Code]:
    at, lines = finding.line or 0, []
    for number, text in enumerate(run.sources.get(finding.file or "", "").splitlines(), start=1):
        code, marker, _ = text.partition(MARKER)  # which names the gallery's other bugs too
        if abs(number - at) <= AROUND and (code.strip() or not marker):
            lines.append(Code(str(number), code.rstrip(), WAITING if number == at else None))
    return lines


def _note(text: str, code: list[Shape], progress: float) -> list[Shape]:
    """The words of `check` or of the gallery, which name barriers and lines."""
    return typed(text, NOTE, progress) + code


def _turning(waits: Waits, code: list[Shape], progress: float) -> list[Shape]:
    return waits.releasing(progress) + code


def _fix(say: Script, bug: Bug, fixed: Waits, at_start: bool) -> Chapter:
    marks = {"-": ("−", WAITING), "+": ("+", TENSOR), "@": ("…", None), " ": ("", None)}
    lines = [Code(marks[sign][0], text, marks[sign][1]) for sign, text in changes(bug)]

    def editing(progress: float) -> list[Shape]:
        note = typed(say("fix_parity") if at_start else bug.fix, NOTE._replace(height=70), progress)
        return note + listing(bug.file.name, lines, BELOW._replace(y=186, height=430), progress)

    end, found = int(fixed.run.spans["end"].max()), len(fixed.run.findings)
    source = Source.of(fixed.run, say("one_for_each"))
    ending = say("findings", cycle=end, count=found) if found else say("clean", cycle=end)
    beats = [
        Beat(say("edit"), editing, Source.of(fixed.run), 6),
        Beat(say("replay"), partial(fixed.playing, last=0.5), source, 10),
        Beat(ending, partial(fixed.playing, first=0.5), source, 10),
    ]
    return Chapter(say("the_fix"), beats)

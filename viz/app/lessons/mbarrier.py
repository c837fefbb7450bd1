"""An mbarrier's phases, flipped by hand, and the mistakes that make a kernel hang."""

from typing import Any

from warpsight.sim.hardware.mbarrier import Mbarrier
from warpsight.sim.run import Run
from warpsight.sim.tables import Action
from warpsight.sim.teaching.evidence import rows_of
from warpsight.sim.teaching.handoff import CHOICES, LOADER, READER, TILES, TMA, Handoff, Setup
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Move,
    Picture,
)

BUTTONS = {LOADER: "Loader: run a line", TMA: "TMA: land the tile", READER: "Reader: run a line"}
ENDS = {
    "running": "",
    "done": " All three tiles were read, each at the right time.",
    "wrong": " Both warps have finished, but the reader took a wrong tile. This is a race.",
    "hang": " Nobody can move, so the kernel hangs.",
}


def picture(moves: str = "", **setup: Any) -> Picture:
    game = Handoff(Setup(**setup), moves)
    drawing = Drawing("Two warps, the two mbarriers between them, and one place in shared memory")
    loader = f"full.arrive({game.setup.announced:,} bytes)", "TMA: copy the tile"
    _draw_warp(drawing, 18, game, LOADER, "empty", loader)
    _draw_warp(drawing, 682, game, READER, "full", ("read the tile", "empty.arrive()"))
    _draw_barrier(drawing, 10, "full", game.full)
    _draw_barrier(drawing, 188, "empty", game.empty)
    for y, start, end in ((46, 282, 326), (46, 634, 678), (224, 678, 634), (224, 326, 282)):
        drawing.arrow(start, y, end, y, "sync")
    _draw_tiles(drawing, game)

    buttons = [
        Move(BUTTONS[who], game.moves + who if game.can_move(who) else None) for who in BUTTONS
    ]
    buttons += [
        Move("Undo", game.moves[:-1] if game.moves else None),
        Move("Start again", "" if game.moves else None),
    ]
    told = game.told + ENDS[game.outcome]
    if game.outcome == "done" and game.setup != Setup():
        told += " That was luck: try another order of moves."
    if game.outcome == "hang":
        told += "".join(f" {game.why_blocked(who)}" for who in game.done if game.is_blocked(who))
    misread = game.read != list(range(len(game.read)))
    return Picture(drawing, {}, buttons, told, game.outcome == "hang" or misread)


def _draw_warp(
    drawing: Drawing, x: int, game: Handoff, who: str, awaited: str, rest: tuple[str, str]
) -> None:
    (tile, line), finished = game.place(who), game.has_finished(who)
    drawing.box(x, 10, 260, 250, "faint")
    drawing.text(x + 12, 30, "The loader warp" if who == LOADER else "The reader warp", "strong")
    drawing.text(x + 12, 62, f"for tile in range({TILES}):", "code")
    for number, code in enumerate((f"{awaited}.wait(parity {game.parity(who)})", *rest)):
        y, is_next = 78 + 34 * number, number == line and not finished
        if is_next:
            drawing.box(x + 20, y, 234, 30, "waiting" if game.is_blocked(who) else "grey")
            drawing.text(x + 6, y + 15, "▶", "small")
        drawing.text(x + 26, y + 15, code, "code")
    state = "must wait" if game.is_blocked(who) else "can go on"
    drawing.text(
        x + 12, 206, "It has finished." if finished else f"It is at tile {tile}, and {state}."
    )
    if who == READER:
        read = ", ".join(map(str, game.read)) or "none"
        drawing.text(x + 12, 232, f"Tiles read: {read}", "quiet")


def _draw_barrier(drawing: Drawing, y: int, name: str, barrier: Mbarrier) -> None:
    drawing.box(330, y, 300, 72, "faint")
    drawing.text(342, y + 18, f"mbarrier “{name}”", "strong")
    phase = f"in phase {barrier.phase}, parity {barrier.phase % 2}"
    drawing.box(478, y + 6, 146, 24, "sync" if barrier.phase % 2 else "grey", phase)
    drawing.text(342, y + 52, f"Arrivals to come: {barrier.pending}")
    drawing.text(478, y + 52, f"Bytes to come: {barrier.bytes:,}")


def _draw_tiles(drawing: Drawing, game: Handoff) -> None:
    coming = ", ".join(map(str, game.on_its_way))
    drawing.text(390, 104, "On its way", "quiet", "middle")
    drawing.box(330, 116, 120, 48, "tma" if coming else "faint", coming and f"tile {coming}")
    drawing.arrow(456, 140, 504, 140, "tma")
    drawing.text(570, 104, "Shared memory", "quiet", "middle")
    held = "" if game.held is None else f"tile {game.held}"
    drawing.box(510, 116, 120, 48, "shared" if held else "faint", held)


def ending(**setup: Any) -> Ending:
    right = Setup()._asdict()
    return Ending(
        Example("your settings", "lesson-handoff", setup),
        None if setup == right else Example("no mistake", "lesson-handoff", right),
        "This kernel is the program that you played, but now the speed of the hardware decides who "
        "moves next. That gives only one order of moves, so Warpsight also checks whether another "
        "order could go wrong. On a real GPU, a kernel that hangs gives no message at all.",
        _evidence,
        {},
        manner="checked",
    )


def _evidence(run: Run) -> Figures:
    flips = run.signals["barrier"][run.signals["flips"] == 1].tolist()
    names = [run.barrier_name(barrier) for barrier in flips]
    errors = (f"a {each.kind}" for each in run.findings if each.severity == "error")
    fault = "a hang" if len(run.owed) else next(errors, "no fault")
    return {
        "The check finds": fault,
        "Tiles that TMA copied": str(len(rows_of(run.ops, Action.TMA_LOAD))),
        "Flips of full": str(names.count("full")),
        "Flips of empty": str(names.count("empty")),
    }


def _control(name: str, label: str) -> Control:
    return Control(name, label, {each: f"{each:,}" for each in CHOICES[name]}, CHOICES[name][0])


LESSON = Lesson(
    name="mbarrier",
    title="An mbarrier says when data is ready",
    text=(
        "A *barrier* is a place where warps wait for each other. An *mbarrier* is one that counts. "
        "It waits for a set number of signals, called *arrivals*, and for any bytes that it was "
        "told to expect from TMA. When nothing is missing, its *phase* ends, or flips: the waiting "
        "warps go on, and the count starts again. Below, one mbarrier says that a tile is in "
        "shared memory (full), and one that it has been read (empty).",
        "Phases are numbered from 0. A warp waits for one to end, and names it only by its "
        "*parity*: 0 for even and 1 for odd. A new mbarrier acts as if an odd phase had just "
        "ended, so the loader can start. If all warps wait in vain, the kernel *hangs*. If a wait "
        "passes too early, the result depends on who is faster, which is a *race*.",
    ),
    exercise="Move the warps and TMA with the buttons until three tiles have been read, and watch "
    "the phases flip. Then change one setting and make the kernel hang. Which setting lets you "
    "read a tile twice?",
    answer="Three settings always hang the kernel. With parity 0, the loader waits for a tile to "
    "be read before it has loaded one. With 8,192 bytes, full waits for bytes that nobody sends. "
    "With 2 arrivals, empty waits for a second reader. If the reader's parity stays 0, its second "
    "wait is passed by the phase that has already ended, and it can read tile 0 again.",
    simplified="a move takes no time. The mbarriers are the same code that every simulation uses.",
    watch="Press play, and watch the two mbarriers count and flip as they did for you. In a hang, "
    "the run ends with both warps waiting.",
    controls=(
        _control("first_parity", "The loader first waits for parity"),
        _control("announced", "Bytes announced for 4,096 copied"),
        _control("arrivals", "Arrivals that “empty” expects"),
        Control(
            "reader_flips", "The reader's parity", {True: "alternates", False: "stays 0"}, True
        ),
    ),
    picture=picture,
    ending=ending,
    is_played=True,
)

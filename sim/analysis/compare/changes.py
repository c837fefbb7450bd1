"""What is different about two runs' inputs: the parameters, the GPU and the kernel's source."""

import difflib
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from warpsight.sim.analysis.compare.result import Changed, Changes
from warpsight.sim.gpu import Parameter
from warpsight.sim.launch import Param
from warpsight.sim.run import Run

MAX_LINES = 20_000  # of a file. Finding the differences can take the square of that
MAX_FILES = 16
ALIKE = 0.5  # the share of lines from which files of two names are taken for one, edited
CONTEXT = 2  # lines on each side of an edit

Line = tuple[str, int]  # a file, and a line in it


def changes_between(first: Run, second: Run) -> Changes:
    values = [{name: each.value for name, each in _gpu(run).items()} for run in (first, second)]
    is_one_gpu = all(values) and first.origin.device == second.origin.device
    diff = (
        line
        for ours, theirs in _same_files(first, second)
        for line in difflib.unified_diff(
            _lines(first, ours),
            _lines(second, theirs),
            f"A/{PurePath(ours).name}",
            f"B/{PurePath(theirs).name}",
            n=CONTEXT,
            lineterm="",
        )
    )
    gpu = _changed(*values) if is_one_gpu else []
    a, b = (
        Counter(math.prod(each.shape) for each in run.tensors.values()) for run in (first, second)
    )
    other_problem = not (a <= b or b <= a)  # a tensor that only one has may well be a workspace
    return Changes(_changed(first.params, second.params), gpu, "\n".join(diff), other_problem)


def moved_lines(first: Run, second: Run) -> dict[Line, Line]:
    """Where each line of the first run's source stands in the second's, if it is still there."""
    moved: dict[Line, Line] = {}
    for ours, theirs in _same_files(first, second):
        # Without the indentation, which changes when a block is put round a line.
        a, b = ([*map(str.strip, _lines(*each))] for each in ((first, ours), (second, theirs)))
        for kind, start, end, to, until in difflib.SequenceMatcher(None, a, b).get_opcodes():
            if kind == "equal" or end - start == until - to:  # or else, edited in its place
                moved |= {(ours, start + n + 1): (theirs, to + n + 1) for n in range(end - start)}
    return moved


def _gpu(run: Run) -> Mapping[str, Parameter]:
    return run.gpu.parameters if run.gpu else {}


def _changed(first: Mapping[str, Param], second: Mapping[str, Param]) -> list[Changed]:
    both = (Changed(name, first.get(name), second.get(name)) for name in {**first, **second})
    return [each for each in both if each.first != each.second]


def _lines(run: Run, file: str) -> list[str]:
    return run.sources[file].rstrip("\n").split("\n")


def _same_files(first: Run, second: Run) -> Iterator[tuple[str, str]]:
    """Each file of the first run with its later form: one of its name, or else the most alike."""
    ours, theirs = (
        {
            f: set(text)
            for f in list(run.sources)[:MAX_FILES]
            if len(text := _lines(run, f)) <= MAX_LINES
        }
        for run in (first, second)
    )

    def likeness(pair: tuple[str, str]) -> float:
        a, b = ours[pair[0]], theirs[pair[1]]
        return (PurePath(pair[0]).name == PurePath(pair[1]).name) + 2 * len(a & b) / (
            len(a) + len(b)
        )

    pairs = [(a, b) for a in ours for b in theirs]
    for a, b in sorted((p for p in pairs if likeness(p) >= ALIKE), key=likeness, reverse=True):
        if a in ours and b in theirs:
            del ours[a], theirs[b]
            yield a, b

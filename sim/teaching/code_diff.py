"""How the code of one kernel differs from another's, read from their runs."""

from collections import Counter
from difflib import SequenceMatcher
from itertools import dropwhile
from typing import Literal, NamedTuple

from warpsight.sim.run import Run

CONTEXT = 2  # lines on each side of a change


class Line(NamedTuple):
    mark: Literal["+", "-", " "]
    number: int  # in its own file
    text: str


def listing(run: Run) -> list[Line]:
    """The file that holds most of the kernel, from its first function on."""
    [(file, _)] = Counter(site.file for site in run.sites.values()).most_common(1)
    lines = (Line(" ", *each) for each in enumerate(run.sources[file].splitlines(), 1))
    return list(dropwhile(lambda line: not line.text.startswith("def "), lines))


def code_diff(before: Run, after: Run) -> list[list[Line]]:
    """The stretches that changed. A line that only moved into or out of a block has not."""
    old, new = listing(before), listing(after)
    was, now = ([line.text.strip() for line in lines] for lines in (old, new))
    hunks = []
    for group in SequenceMatcher(None, was, now, autojunk=False).get_grouped_opcodes(CONTEXT):
        hunk: list[Line] = []
        for kind, old_start, old_end, new_start, new_end in group:
            if kind == "equal":
                hunk += new[new_start:new_end]
            else:
                hunk += [line._replace(mark="-") for line in old[old_start:old_end]]
                hunk += [line._replace(mark="+") for line in new[new_start:new_end]]
        hunks.append(hunk)
    return hunks

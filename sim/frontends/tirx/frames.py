"""TVMScript looks up the source of every frame of the stack, at each call of an inline function.

That is most of the time that parsing a kernel takes, and the answers never change.
"""

import inspect
import linecache
from dis import Positions
from itertools import islice
from types import FrameType
from typing import Any


def remember_frame_sources() -> None:
    """For the rest of this process, which should therefore be ours and not a user's."""
    look_up = inspect.getframeinfo
    known: dict[tuple[str | int, ...], inspect.Traceback] = {}

    def remembering(frame: Any, context: int = 1) -> inspect.Traceback:
        if not isinstance(frame, FrameType) or context != 1:
            return look_up(frame, context)
        code = frame.f_code
        place = code.co_filename, code.co_name, code.co_firstlineno, frame.f_lasti
        if place not in known:
            known[place] = _described(frame)
        return known[place]

    inspect.getframeinfo = remembering


def _described(frame: FrameType) -> inspect.Traceback:
    """As `inspect.getframeinfo`, which searches all modules for a frame that has no file."""
    code, number = frame.f_code, frame.f_lineno
    line = linecache.getline(code.co_filename, number or 0, frame.f_globals)
    context = ([line], 0) if line else (None, None)
    positions = Positions(*next(islice(code.co_positions(), max(frame.f_lasti, 0) // 2, None)))
    return inspect.Traceback(code.co_filename, number, code.co_name, *context, positions=positions)

"""TVMScript looks up the source of every frame of the stack, at each call of an inline function.

That is most of the time that parsing a kernel takes, and the answers never change.
"""

import inspect
from types import FrameType
from typing import Any


def remember_frame_sources() -> None:
    """For the rest of this process, which should therefore be ours and not a user's."""
    look_up = inspect.getframeinfo
    known: dict[tuple[str | int, ...], inspect.Traceback] = {}

    def remembering(frame: Any, context: int = 1) -> inspect.Traceback:
        if not isinstance(frame, FrameType):
            return look_up(frame, context)
        code = frame.f_code
        place = code.co_filename, code.co_name, code.co_firstlineno, frame.f_lasti, context
        if place not in known:
            known[place] = look_up(frame, context)
        return known[place]

    inspect.getframeinfo = remembering

"""From an exception in the user's code or in TVM to a short message with the user's line."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.languages import NO_TRITON, lacks_triton
from warpsight.sim.frontends.tirx.old_spellings import is_users
from warpsight.sim.frontends.tirx.older_api import porting_help

_POINTER = re.compile(r"^\s*--> (.+):(\d+):\d+$", re.M)  # how TVMScript names a kernel's line
_BOOKS_MODULE = re.compile(r"tirx_kernels\.(attention|normalization)\b")


@contextmanager
def blaming_user(doing: str, file: str) -> Iterator[None]:
    """`file` is the one that `doing` names. A line of another file is given with that file."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if lacks_triton(error):
            raise InputError(NO_TRITON) from error
        if _is_misencoded(error, file):
            raise InputError(f"{doing}: it is not UTF-8 text. Save it as UTF-8.") from error
        where, line = place_of(error, file)
        if porting := porting_help(where, line):
            raise InputError(porting) from error
        place = f" (line {line})" if where == file else f" ({Path(where).name}:{line})"
        raise InputError(f"{doing}{place if line else ''}: {describe(error)}") from error


def _is_misencoded(error: BaseException, file: str) -> bool:
    """As when an editor on Windows has saved it. Python's own words for that name no remedy."""
    if isinstance(error, UnicodeDecodeError):
        return Path(file).is_file() and error.object == Path(file).read_bytes()
    return isinstance(error, SyntaxError) and "missing encoding declaration" in str(error)


def place_of(error: BaseException, file: str = "") -> tuple[str, int]:
    """The innermost line that is in `file` or in any file of the user's, or else ("", 0)."""
    places = [(f.filename, f.lineno or 0) for f in traceback.extract_tb(error.__traceback__)]
    places += [(where, int(line)) for where, line in _POINTER.findall(str(error))[:1]]
    theirs = (p for p in places[::-1] if p[0] == file or (is_users(p[0]) and p[0].endswith(".py")))
    return next(theirs, ("", 0))


def describe(error: BaseException) -> str:
    """An exception in one line. TVM's messages run on into source excerpts and stack traces."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    reason = next(iter(lines), "")
    if type(error).__name__ == "CompilationError":  # Triton's. The cause follows an excerpt
        while type(error.__cause__) is type(error):
            error = error.__cause__ or error
        last_line = str(getattr(error, "error_message", None) or error).strip().splitlines()[-1]
        return f"Triton cannot compile `{_marked_line(error)}`: {last_line}"[:400]
    if "Program is not well-formed" in reason:  # the cause comes further down
        cause = next((line for line in lines if line.startswith("Traceback: ")), "")
        reason = f"The kernel is not well formed. {cause.removeprefix('Traceback: ')}"
    reason = re.sub(r' for target \{".*', "", reason)
    # TVM's own assertion means nothing to its user, but the words after it do.
    reason, asserted = re.subn(
        r"Check failed: .*?(?: is false| ): +(\w+Error: )?(?=\S)", "", reason
    )
    if asserted or _POINTER.search(str(error)):
        return reason.removeprefix("error: ").strip()[:400]
    if isinstance(error, ModuleNotFoundError) and _BOOKS_MODULE.match(error.name or ""):
        reason += (
            ". The book names modules of an earlier tirx-kernels, which needs apache-tvm 0.26. "
            "Today's are in `warpsight list`, where FlashAttention-4 is `fa4`."
        )
    return f"{type(error).__name__}: {reason}".strip()[:400]


def _marked_line(error: BaseException) -> str:
    """The line above the caret, in an excerpt of a kernel."""
    marked = re.search(r"^(.*)\n\s*\^$", str(error), re.M)
    return marked[1].strip() if marked else "the kernel"

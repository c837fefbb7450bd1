"""Why TVM cannot lower a kernel, and at which of the kernel's own lines."""

import bisect
import linecache
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

from tvm import tirx
from tvm.tirx.operator.tile_primitive import dispatcher

from warpsight.sim.frontends.tirx.failures import describe
from warpsight.sim.frontends.tirx.sites import number_sites, site_of
from warpsight.sim.ir.program import Site

# A row of TVM's table of the ways to implement a tile operation: the way, and why it is no use.
_ROW = re.compile(r"^\| (\S+) \(prio=-?\d+\) *\| (.*?) *\|$", re.M)
_PREFIX = re.compile(r"rejected: \w+ — |rejected: |declined — |exception — (\w+: )?")


def explain(error: Exception, func: Any, lower: Callable[[Any], object]) -> str:
    """The first line has the place and the likeliest reasons. Any later ones have the others."""
    if (call := _undispatched(func, lower)) is None:
        site = _first_to_fail(func, lower, describe(error))
        return f"TVM cannot lower {_quoted(site)}: {describe(error)}"
    rows = _ROW.findall(str(error))
    plain = ((way, _PREFIX.sub("", why).removeprefix(f"{way}: ")) for way, why in rows)
    reasons = {way: f"{way}: {why.rstrip('.')}." for way, why in plain}
    # A way that is "rejected" was made for other operands. One that was tried is what was meant.
    tried = [reasons.pop(way) for way, why in rows if not why.startswith("rejected")]
    start = f"TVM cannot lower {_quoted(site_of(call, innermost=True))}"
    if not rows:
        return f"{start}: {str(error).splitlines()[-1]}."
    if not tried:
        start += ": none of its ways to do that fits these operands and this scope."
        return "\n  ".join([start, *reasons.values()])
    others = [f"Its other ways do not fit these operands or this scope: {', '.join(reasons)}."]
    return "\n".join([f"{start}. {' '.join(tried)}", *others[: len(reasons)]])


def _undispatched(func: Any, lower: Callable[[Any], object]) -> Any:
    """The tile operation for which TVM finds no implementation. Its error does not say."""
    dispatch, failed = dispatcher.run_dispatch, []

    def watched(call: Any, context: Any) -> Any:
        failed.append(call)
        implementation = dispatch(call, context)
        failed.pop()
        return implementation

    with mock.patch.object(dispatcher, "run_dispatch", watched), suppress(Exception):
        lower(func)
    return failed[0] if failed else None


def _first_to_fail(func: Any, lower: Callable[[Any], object], reason: str) -> Site:
    """TVM's other errors name no statement, so find the fewest statements that give this one."""

    def fails_with_statements_to(last: int) -> bool:
        try:
            lower(number_sites(func, lambda site, its: its if site <= last else _idle(its))[0])
        except Exception as error:
            return describe(error) == reason
        return False

    sites = number_sites(func)[1]
    first = bisect.bisect_left(range(-1, len(sites)), True, key=fails_with_statements_to) - 1
    return sites.get(first, Site("", 0))


def _idle(statement: Any) -> Any:
    """One that cannot fail by itself. A block stays, for the earlier statements that are in it."""
    if isinstance(statement, tirx.For):
        loop = statement
        return tirx.For(loop.loop_var, loop.min, loop.extent, tirx.ForKind.SERIAL, loop.body)
    return statement if isinstance(statement, tirx.IfThenElse | tirx.While) else tirx.Evaluate(0)


def _quoted(site: Site) -> str:
    if not site.file:
        return "the kernel"
    text = linecache.getline(site.file, site.line).strip()
    more = "…" if text.count("(") > text.count(")") else ""
    return f"`{text}{more}` at {Path(site.file).name}:{site.line}"

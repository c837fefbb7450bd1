"""Registers: those that setmaxnreg shares out, and those that a wgmma is still working on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from warpsight.sim.analysis.wording import counted, finding, finding_at, listed, who, who_at
from warpsight.sim.check.trace import Issued, Trace
from warpsight.sim.hardware.register_pool import REGISTER_STEP
from warpsight.sim.ir import ops
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE

FEWEST_REGISTERS, MOST_REGISTERS = 24, 256


def setmaxnreg_faults(run: Run, trace: Trace, at_launch: int) -> Iterator[Finding]:
    """setmaxnreg only shares out the registers that the CTA was launched with."""
    ctas = run.warps["cta"].tolist()
    last: dict[int, dict[int, Issued]] = defaultdict(dict)  # by CTA and warp
    for each in trace.of(ops.SetMaxNReg):
        op, count, own = each.op, each.op.registers, last[ctas[each.warp]]
        held = own[each.warp].op.registers if each.warp in own else at_launch
        if count % REGISTER_STEP or not FEWEST_REGISTERS <= count <= MOST_REGISTERS:
            message = (
                f"setmaxnreg takes a multiple of {REGISTER_STEP} from {FEWEST_REGISTERS} to "
                f"{MOST_REGISTERS}, not {count}."
            )
            yield finding_at(run, "setmaxnreg", each.span, message)
        elif op.has("dec" if count > held else "inc") and count != held:
            message = (
                f"setmaxnreg.{'dec' if count > held else 'inc'} asks for {count} registers, and "
                f"{who(run, each.warp)} has {held}"
            )
            if each.warp in own:
                yield finding_at(run, "setmaxnreg", each.span, f"{message}.")
            else:  # only the compiler knows for sure
                message += ", if the kernel starts with all that its launch bounds allow."
                yield finding_at(run, "setmaxnreg", each.span, message, "warning")
        own[each.warp] = each

    warps = -(-(run.threads or 0) // 32)
    for own in last.values():
        asks: dict[int, list[int]] = defaultdict(list)
        for each in own.values():
            asks[each.op.registers].append(each.span)
        available = 32 * at_launch * warps
        asked = available + sum(32 * (n - at_launch) * len(some) for n, some in asks.items())
        if asked > available and len(own) == warps:  # else the hang tells who has not given any
            shares = listed(f"{n} a thread for {who_at(run, *some)}" for n, some in asks.items())
            message = (
                f"setmaxnreg asks for {asked:,} registers in all, and the CTA has at most "
                f"{available:,} ({at_launch} a thread), so an increase blocks: {shares}."
            )
            yield finding_at(run, "setmaxnreg", asks[max(asks)][0], message)
            return


@dataclass
class _WgmmaState:
    """Of one warp."""

    groups: list[list[Issued]] = field(default_factory=lambda: [[]])  # the last is still open
    unfenced: list[Issued] = field(default_factory=list)  # uses since the last wgmma.fence
    has_fenced: bool = False
    last_wait: Issued | None = None


def wgmma_faults(run: Run, trace: Trace) -> Iterator[Finding]:
    states: dict[int, _WgmmaState] = defaultdict(_WgmmaState)
    blamed = set()
    for each in trace.of(ops.RegisterUse, ops.WgmmaFence, ops.WgmmaCommit, ops.WgmmaWait):
        op, state = each.op, states[each.warp]
        if isinstance(op, ops.WgmmaFence):
            state.unfenced, state.has_fenced = [], True
        elif isinstance(op, ops.WgmmaCommit):
            state.groups.append([])
        elif isinstance(op, ops.WgmmaWait):
            del state.groups[: -1 - each.op.pending]
            state.last_wait = each
        else:
            if op.site not in blamed and (found := _misuse(run, state, each)):
                blamed.add(op.site)
                yield found
            (state.groups[-1] if op.wgmma_n else state.unfenced).append(each)


def _misuse(run: Run, state: _WgmmaState, use: Issued) -> Finding | None:
    op = use.op

    def found(code: str, message: str) -> Finding:
        user = f"{'The wgmma of ' * bool(op.wgmma_n)}{who(run, use.warp)} at {run.where(op.site)}"
        spans = [use.span] * (use.span != NONE)
        return finding(run, code, op.site, f"{user} {message}", spans=spans)

    for running in (each.op for group in state.groups for each in group):
        # wgmmas of one shape may follow each other into one accumulator.
        touched = op.read | (0 if op.wgmma_n == running.wgmma_n else op.written)
        if touched & running.written or op.written & running.read:
            what = "the accumulator" if touched & running.written else "the registers of A"
            message = (
                f"uses {what} of the wgmma at {run.where(running.site)}, which may still be "
                "running. It is only known to be over after wgmma.commit_group, and then a "
                "wgmma.wait_group that leaves no room for its group."
            )
            if wait := state.last_wait:
                groups = counted(wait.op.pending, "group")
                message += f" The last wait, at {run.where(wait.op.site)}, left room for {groups}."
            return found("wgmma-wait", message)
    if not op.wgmma_n:
        return None
    own = op.read | op.written
    before = next((e.op for e in state.unfenced if (e.op.read | e.op.written) & own), None)
    if before:
        message = f"follows a use of its registers at {run.where(before.site)}"
    elif not state.has_fenced:
        message = "is the warpgroup's first"
    else:
        return None
    return found("wgmma-fence", f"{message}, and no wgmma.fence stands before it.")

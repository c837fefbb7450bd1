"""The HTML that the app and a saved page share. Whatever came from a user or a trace stays text."""

from collections.abc import Callable
from html import escape

from warpsight.sim.analysis.reports.expected_error import error_to_expect
from warpsight.sim.analysis.reports.text import finding_text
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.roofline import memory_use
from warpsight.sim.analysis.wording import (
    check_verdict,
    cycles_figure,
    figure,
    microseconds,
    tflops_figure,
)
from warpsight.sim.run import Origin, Run

MAX_FINDINGS = 20
UNCHECKED = "This run was not checked for races or missing fences."
Reword = Callable[[str], str]


def tag(name: str, style: str, text: str) -> str:
    """An HTML element of the class `style` (see js/page.css) that holds `text` as text."""
    return f'<{name} class="{style}">{escape(text)}</{name}>'


def origin_badge(origin: Origin) -> str:
    return tag(
        "span", f"ws-origin ws-{origin.kind}" + " ws-set" * bool(origin.settings), str(origin)
    )


def figure_list(style: str, values: dict[str, str]) -> str:
    cells = "".join(
        f"<div>{tag('dt', 'ws-quiet', label)}{tag('dd', 'ws-figure', value)}</div>"
        for label, value in values.items()
    )
    return f'<dl class="{style}">{cells}</dl>'


def figures(run: Run) -> dict[str, str]:
    """The headline figures that `run` knows, by name."""
    if run.failed:
        return {"Time, with the fault": microseconds(run)} if run.time_us else {}
    clock = f" at {run.clock_mhz:,.0f} MHz" if run.clock_mhz else ""
    hbm = [use for use in memory_use(run) if use.memory == "HBM" and not run.flops]
    every = (
        ("Time", run.time_us and microseconds(run), "{}"),
        (f"Cycles{clock}", run.cycles and cycles_figure(run, run.cycles), "{}"),
        ("TFLOP/s", run.tflops and tflops_figure(run.tflops), "{}"),
        ("HBM GB/s", figure(hbm[0].gb_per_s) if hbm else None, "{}"),
        ("Tensor use", None if hbm else run.tensor_utilization, "{:.0%}"),
        ("Bottleneck", diagnose(run).bottleneck, "{}"),
    )
    return {name: form.format(value) for name, value, form in every if value is not None}


def headline_html(run: Run) -> str:
    name = tag("h1", "ws-kernel", run.kernel)
    params = tag("p", "ws-params", run.title.removeprefix(run.kernel).strip())
    title = f'<div class="ws-title">{name}{origin_badge(run.origin)}{params}</div>'
    return f'<div class="ws-headline">{title}{figure_list("ws-figures", figures(run))}</div>'


def findings_html(run: Run, severity: str, reword: Reword = str) -> str:
    """In the command line's words. The first is the cause, so the others are folded under it."""
    texts = [reword(finding_text(found)) for found in run.findings if found.severity == severity]
    first, *others = [tag("div", f"ws-notice ws-{severity}", text) for text in texts] or [""]
    if not others:
        return first
    count = f"{len(others):,} more {severity}{'s' * (len(others) > 1)}"
    count += f", of which the first {MAX_FINDINGS} are here" * (len(others) > MAX_FINDINGS)
    folded = tag("summary", "", count) + "".join(others[:MAX_FINDINGS])
    return f'{first}<details class="ws-more">{folded}</details>'


def notes_html(run: Run, reword: Reword = str) -> str:
    """What was checked, and how the numbers were made."""
    lines = [f"{run.origin.kind.capitalize()}: {run.origin.method}", *run.notes]
    lines[1:1] = filter(None, [error_to_expect(run)])
    if run.coverage:
        lines.insert(0, f"Checked for hangs and races: {check_verdict(run)}")
    elif not run.failed:
        lines.insert(0, UNCHECKED)
    return "".join(tag("p", "ws-quiet", reword(line)) for line in lines)

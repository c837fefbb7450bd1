"""What heads every page about a run: its name, where its numbers come from, and the main ones."""

import streamlit as st

from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.wording import kind_and_place
from warpsight.sim.run import Run
from warpsight.viz.app.text import figure_list, notice, origin_badge, tag

MAX_FINDINGS = 20


def figures(run: Run) -> dict[str, str]:
    """The headline figures that `run` knows, by name."""
    clock = f" at {run.clock_mhz:,.0f} MHz" if run.clock_mhz else ""
    every = (
        ("Time", run.time_us, "{:,.2f} µs"),
        (f"Cycles{clock}", run.cycles, "{:,}"),
        ("TFLOP/s", run.tflops, "{:,.0f}"),
        ("Tensor use", run.tensor_utilization, "{:.1%}"),
        ("Bottleneck", diagnose(run).bottleneck, "{}"),
    )
    return {name: form.format(value) for name, value, form in every if value is not None}


def headline(run: Run) -> None:
    name = tag("h1", "ws-kernel", run.kernel)
    origin = origin_badge(run.origin)
    params = tag("p", "ws-params", run.title.removeprefix(run.kernel).strip())
    st.html(
        f'<div class="ws-headline"><div class="ws-title">{name}{origin}{params}</div>'
        f"{figure_list('ws-figures', figures(run))}</div>"
    )


def findings(run: Run, severity: str) -> None:
    chosen = [finding for finding in run.findings if finding.severity == severity]
    for finding in chosen[:MAX_FINDINGS]:
        what = kind_and_place(finding)
        notice(finding.severity, f"{what[0].upper()}{what[1:]}: {finding.message}")
    if len(chosen) > MAX_FINDINGS:
        notice("note", f"And {len(chosen) - MAX_FINDINGS:,} more: `warpsight show` lists them.")


def notes(run: Run) -> None:
    """How the numbers were made."""
    lines = [f"{run.origin.kind.capitalize()}: {run.origin.method}", *run.notes]
    st.html("".join(tag("p", "ws-quiet", line) for line in lines))

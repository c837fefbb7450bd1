"""A launch that cannot start, and the line to blame for it."""

import re

from msgspec.structs import replace

from warpsight.sim.analysis.wording import listed
from warpsight.sim.run import Finding, Run

LARGEST_BUFFERS = 4  # in one message


def with_largest_buffers(run: Run, fault: Finding) -> Finding:
    """Give a launch that fails for its shared memory the buffers to blame, and their line."""
    if fault.kind != "resource" or "shared memory" not in fault.message or not run.regions:
        return fault
    largest = sorted(run.regions, key=lambda region: -region.size)[:LARGEST_BUFFERS]
    sizes = listed(f"{r.name} ({r.size:,})" for r in largest if r.size * 100 > largest[0].size)
    fault = replace(fault, message=f"{fault.message} Most of it is {sizes}.")
    # The IR has lost its line. Of the assignments to its name, take the nearest to the kernel.
    assigns = re.compile(rf"\s*{re.escape(largest[0].name.partition('.')[0])}\s*=[^=]").match
    places = [
        (abs(site.line - number), file, number)
        for file, text in run.sources.items()
        for number, line in enumerate(text.split("\n"), start=1)
        if assigns(line)
        for site in run.sites.values()
        if site.file == file
    ]
    return replace(fault, file=min(places)[1], line=min(places)[2]) if places else fault

"""All that js/player-component.js needs to play one place of a Run."""

import hashlib

from warpsight.sim.analysis.timeline import Place
from warpsight.sim.run import Run
from warpsight.viz.player.browser import pack
from warpsight.viz.player.machine_data import machine_data
from warpsight.viz.player.spotlight import on_fault
from warpsight.viz.player.timeline_data import timeline_data


def player_data(
    run: Run, place: Place, link: dict[str, str] | None = None, cycle: int | None = None
) -> bytes:
    """Three packs in a row: a header, the machine and the timeline."""
    machine = machine_data(run, place)
    both = machine + timeline_data(run, place, on_fault(run, place))
    # The player starts afresh when the id changes, as it must to open at another cycle.
    header = {
        "id": f"{hashlib.sha256(both).hexdigest()} {cycle}",
        "sizes": [len(machine), len(both)],
    }
    return pack(header | {"link": link, "cycle": cycle}, {}) + both

"""All that is done with a Run once it has been opened."""

import json
import os

import warpsight
from warpsight.sim.analysis.timeline import places
from warpsight.sim.formats.perfetto import write_perfetto
from warpsight.viz.player.machine_data import machine_data
from warpsight.viz.player.timeline_data import timeline_data


def use_every_view(run):
    assert repr(run)
    assert json.dumps(run.summary(), allow_nan=False)
    assert run.failed or str(warpsight.compare(run, run))
    write_perfetto(run, os.devnull)
    for place in places(run):
        assert timeline_data(run, place)
        assert machine_data(run, place)

"""A Run as a trace for ui.perfetto.dev."""

from collections import defaultdict
from itertools import count
from os import PathLike
from typing import Any, BinaryIO

import numpy as np
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackDescriptor, TrackEvent
from perfetto.trace_builder.proto_builder import TraceProtoBuilder

from warpsight.sim.analysis.labels import captions, sites_of
from warpsight.sim.analysis.release import follow, release_of_spans
from warpsight.sim.analysis.timeline import Lane, LaneTrack, TableName, lanes, places
from warpsight.sim.analysis.wording import time_unit
from warpsight.sim.formats.atomic import replacing
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE


def write_perfetto(run: Run, path: str | PathLike[str]) -> None:
    """Write a group of tracks for each SM, with a flow arrow into each wait from what ended it."""
    by_place = {place: lanes(run, place) for place in places(run) if len(place.sms) < 2}
    with replacing(path) as file:
        writer = _Writer(run, file, [lane for group in by_place.values() for lane in group])
        is_true_to_time = run.clock_mhz or writer.unit == "ns"
        unit = "" if is_true_to_time else ", one cycle shown as 1 ns"
        root = writer.group(f"{run.title} ({run.origin}{unit})")
        for place, members in by_place.items():
            parent = writer.group(str(place), root)
            for lane in (lane for lane in members if not lane.is_queue):
                group = writer.group(lane.name, parent)
                for track in lane.tracks:
                    writer.slices(lane.table, track, writer.group(track.name or lane.name, group))


class _Writer:
    def __init__(self, run: Run, file: BinaryIO, shown: list[Lane]) -> None:
        self.run = run
        self.file = file
        self.ns_per_cycle = 1000 / run.clock_mhz if run.clock_mhz else 1.0
        self.unit = time_unit(run)
        self.ids = count(1)
        # A flow's id is its wait's row plus one, since 0 is no id.
        self.flows_from = _flow_sources(run, shown)
        self.flows = {flow for flows in self.flows_from.values() for flow in flows}

    def group(self, name: str, parent: int | None = None) -> int:
        """Declare a track, below those that were declared before it, and return its id."""
        builder = TraceProtoBuilder()
        track = builder.add_packet().track_descriptor
        track.uuid = track.sibling_order_rank = next(self.ids)
        track.name = name
        track.child_ordering = TrackDescriptor.EXPLICIT
        if parent is not None:
            track.parent_uuid = parent
        self.file.write(builder.serialize())  # traces that are laid end to end make a trace
        return int(track.uuid)

    def slices(self, table: TableName, track: LaneTrack, uuid: int) -> None:
        builder = TraceProtoBuilder()

        def event(kind: int, cycle: int) -> Any:
            packet = builder.add_packet()
            packet.timestamp = max(0, round(cycle * self.ns_per_cycle))
            packet.trusted_packet_sequence_id = 1
            packet.track_event.type = kind
            packet.track_event.track_uuid = uuid
            return packet.track_event

        texts, which = captions(self.run, table, track.rows)
        sites = sites_of(self.run, table, track.rows)
        where = {site: self.run.where(site) for site in np.unique(sites).tolist()}
        columns = (track.rows, track.start, track.end, which, sites)
        for row, start, end, text, site in zip(*(c.tolist() for c in columns), strict=True):
            begin = event(TrackEvent.TYPE_SLICE_BEGIN, start)
            begin.name, detail = texts[text]
            begin.categories.append(self.run.origin.kind)
            begin.flow_ids.extend(self.flows_from.get((table, row), ()))
            begin.debug_annotations.add(name=self.unit, int_value=end - start)
            if detail:
                begin.debug_annotations.add(name="detail", string_value=detail)
            if site != NONE:
                begin.debug_annotations.add(name="source", string_value=where[site])
            if table == "spans" and row + 1 in self.flows:
                # Perfetto points an arrow at a slice's start, and a wait is released at its end.
                released = event(TrackEvent.TYPE_INSTANT, end)
                released.name = "released"
                released.terminating_flow_ids.append(row + 1)
            event(TrackEvent.TYPE_SLICE_END, end)
        self.file.write(builder.serialize())


def _flow_sources(run: Run, shown: list[Lane]) -> dict[tuple[str, int], list[int]]:
    """The flows that leave each row: from the operation that ended a wait, or else the warp."""
    drawn = np.zeros(len(run.ops), bool)
    for track in (track for lane in shown if lane.table == "ops" for track in lane.tracks):
        drawn[track.rows] = True
    release = release_of_spans(run, np.arange(len(run.spans)))
    by_op = follow(drawn, release.op) == 1
    flows = defaultdict(list)
    for wait in np.flatnonzero(by_op | (release.span != NONE)).tolist():
        table, rows = ("ops", release.op) if by_op[wait] else ("spans", release.span)
        flows[table, int(rows[wait])].append(wait + 1)
    return flows

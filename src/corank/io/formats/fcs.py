"""Cytometry's FCS. The events are neither compensated nor transformed here."""

import re
import warnings
from dataclasses import replace

import numpy as np

from corank.io.source import Source
from corank.io.tables.building import build_table
from corank.io.tables.column import Column
from corank.io.tables.map_columns import map_axes
from corank.io.tables.table import Table

# Channels that describe an event's recording, and not the cell.
_BOOKKEEPING = re.compile(
    r"(?i)time\b.*|hdr-t|(event|cell)[-_ ]?(length|#|num(ber)?|id)|center|offset|width|residual"
    r"|(sample|file)[-_ ]?(id|num(ber)?|no|name)|bead_?dist|(bc_)?separation_dist|mahalanobis_dist"
)


def read_fcs(source: Source) -> Table:
    flowio = source.library("flowio", "fcs")
    source.must_fit(8 * source.size)
    with source.open() as file, warnings.catch_warnings(action="ignore"):
        events = flowio.FlowData(file)
        values = events.as_array()
    if len(values) != events.event_count:
        raise ValueError(f"it promises {events.event_count:,} events, and {len(values):,} follow")
    source.part_names_columns()
    chosen = source.overrides.columns or ()
    asked = re.split(r"\s*[,:]\s*", chosen) if isinstance(chosen, str) else chosen
    markers = [marker.strip() for marker in events.pns_labels]
    columns, of_maps = [], map_axes(events.pnn_labels)
    for c, (channel, marker) in enumerate(zip(events.pnn_labels, markers, strict=True)):
        is_aside = any(_BOOKKEEPING.fullmatch(name) for name in (channel, marker))
        by_channel = not marker or markers.count(marker) > 1 or channel in asked or c in of_maps
        columns.append(
            Column(c + 1, channel if by_channel else marker, values[:, c], is_category=is_aside)
        )
    table = build_table(columns, np.arange(1, len(values) + 1), "event", source)
    return replace(table, notes=["FCS, neither compensated nor transformed", *table.notes])

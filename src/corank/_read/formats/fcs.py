"""Cytometry's FCS. The events are put on their linear scale, and not compensated."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core.arrays import Array
from corank._core.errors import silenced
from corank._read.formats.vectors import mapped
from corank._read.source import Source
from corank._read.table import Table
from corank._read.tables.building import build_table
from corank._read.tables.cells import Column
from corank._read.tables.shapes import map_axes

# Channels that describe an event's recording, and not the cell.
_BOOKKEEPING = re.compile(
    r"(?i)time\b.*|hdr-t|(event|cell)[-_ ]?(length|#|num(ber)?|id)|center|offset|width|residual"
    r"|(sample|file)[-_ ]?(id|num(ber)?|no|name)|bead_?dist|(bc_)?separation_dist|mahalanobis_dist"
)


def read_fcs(source: Source) -> Table:
    flowio = source.library("flowio", "fcs")
    source.must_fit(8 * source.size)
    with source.open() as file, silenced():
        # The library's own reader of events misreads several valid layouts.
        events = flowio.FlowData(
            file, only_text=True, nextdata_offset=0, ignore_offset_discrepancy=True
        )
    values = _events(events, source)
    notes = ["FCS, neither compensated nor transformed"]
    if _undo_amplification(values, events):
        notes = ["FCS, with logarithmic amplification and gain undone; not compensated"]
    if int(events.text.get("nextdata", 0)):
        notes.append("the first of its data sets")
    source.part_names_columns()
    chosen = source.overrides.columns or ()
    asked = re.split(r"\s*[,:]\s*", chosen) if isinstance(chosen, str) else chosen
    markers = [marker.strip() for marker in events.pns_labels]
    columns = []
    of_maps = map_axes(events.pnn_labels)
    for c, (channel, marker) in enumerate(zip(events.pnn_labels, markers, strict=True)):
        is_aside = any(_BOOKKEEPING.fullmatch(name) for name in (channel, marker))
        by_channel = not marker or markers.count(marker) > 1 or channel in asked or c in of_maps
        columns.append(
            Column(c + 1, channel if by_channel else marker, values[:, c], is_category=is_aside)
        )
    table = build_table(columns, np.arange(1, len(values) + 1), "event", source)
    return replace(table, notes=[*notes, *table.notes])


def _events(events: Any, source: Source) -> Array:
    text = events.text
    channels = range(1, events.channel_count + 1)
    order = [int(byte) for byte in re.findall(r"\d+", text["byteord"])]
    is_list_mode = text.get("mode", "L").strip().upper() == "L"
    if not is_list_mode or order not in (sorted(order), sorted(order)[::-1]):
        raise source.error("it holds histograms, or has a mixed order of bytes. Export it again.")
    types = []
    for c in channels:
        kind = text.get(f"p{c}datatype", text["datatype"]).strip().upper()
        bits = text[f"p{c}b"].strip()
        if kind not in ("I", "F", "D") or bits not in ("8", "16", "32", "64"):
            raise source.error(f"channel {c} has {bits} bits of type {kind}. Export it as floats.")
        code = {"F": "f4", "D": "f8"}.get(kind, f"u{int(bits) // 8}")
        types.append((str(c), f"{'<' if order == sorted(order) else '>'}{code}"))

    start = events.header["data_start"]
    stop = events.header["data_stop"]
    if int(text.get("begindata", 0)):
        if start not in (0, int(text["begindata"])):
            raise ValueError("its header and its text disagree on where the events start")
        start = int(text["begindata"])
        stop = int(text["enddata"])
    size = np.dtype(types).itemsize * events.event_count
    if abs(stop + 1 - start - size) > 1 or start + size > events.file_size:  # writers err by one
        raise ValueError(f"it promises {events.event_count:,} events, and does not hold them")
    stored = mapped(source, np.dtype(types), (events.event_count,), start)
    values = np.empty((events.event_count, len(channels)))
    for c in channels:
        column = stored[str(c)]
        if column.dtype.kind == "u":  # the bits above the range may hold flags
            bits = min((int(float(text[f"p{c}r"])) - 1).bit_length(), 8 * column.itemsize)
            column = column & ((1 << bits) - 1)
        values[:, c - 1] = column
    return values


def _undo_amplification(values: Array, events: Any) -> bool:
    """Undo logarithmic amplification and gain in place, and return whether any channel had one."""
    is_changed = False
    for number, channel in events.channels.items():
        decades, lowest = channel["pne"]
        gain = channel["png"] or 1
        if decades > 0:
            values[:, number - 1] = lowest * 10 ** (
                decades * values[:, number - 1] / channel["pnr"]
            )
        values[:, number - 1] /= gain
        is_changed |= decades > 0 or gain != 1
    return is_changed

"""The table's cells at each K that the page offers, and its curves."""

from typing import Any

import numpy as np

from corank._base.text import visible
from corank._record.curve import Curve, bounds, has_intervals, spread_positions
from corank._record.record import Record
from corank._record.scores import PCA, Control, Scores
from corank._views.tables import Column
from corank.plot.style import GREY
from corank.report.maps import MOST_SIZES

_TABLE_ROWS = 1500  # over all K, beside those of the slider's stops


def stops(record: Record) -> list[int]:
    """Of the slider for K."""
    steps = [step * 10**power for power in range(8) for step in (25, 30, 40, 50, 70, 100, 150, 200)]
    return _known(record, {*range(1, 21), *steps, *record.run.k})


def cells(record: Record, everyone: list[Scores], columns: list[Column]) -> dict[int, Any]:
    """By K: [row][column] -> the text and the value. Small K can all be typed."""
    every = int(np.clip(_TABLE_ROWS // len(everyone), 50, 500))

    def cell(column: Column, scores: Scores, k: int) -> tuple[str, Any]:
        own = column.cell(scores, k)
        return str(own).strip(), own.value

    fixed = [{c.key: cell(c, scores, 0) for c in columns if not c.by_k} for scores in everyone]
    return {
        k: [
            [own.get(column.key) or cell(column, scores, k) for column in columns]
            for scores, own in zip(everyone, fixed, strict=True)
        ]
        for k in _known(record, {*range(1, every + 1), *stops(record)})
    }


def _known(record: Record, sizes: set[int]) -> list[int]:
    wanted = np.array(sorted(sizes))
    return wanted[np.isin(wanted, record.first["r_nx"].k)].tolist()


def series(record: Record, colours: dict[str, str]) -> list[dict[str, Any]]:
    """The embeddings and then their controls, each with its curves."""

    def entry(name: str, scores: Scores, colour: str, kind: str) -> dict[str, Any]:
        curves = {"r_nx": _line(scores["r_nx"]), "b_nx": _line(scores["b_nx"])}
        recall = {k: _line(scores.recall(k)) for k in record.run.k[:MOST_SIZES]}
        return {"name": visible(name), "colour": colour, "kind": kind, "recall": recall, **curves}

    own = [entry(name, scores, colours[name], "own") for name, scores in record.ranked.items()]
    controls = {
        control.name: entry(*control, GREY if kind == PCA else colours[name], kind)
        for name, scores in record.ranked.items()
        for kind, control in scores.controls.items()
        if isinstance(control, Control)
    }
    return [*own, *controls.values()]


def _line(curve: Curve) -> dict[str, Any]:
    at = spread_positions(curve, 160)
    parts = {"values": curve.values[at]}
    if has_intervals(curve):
        parts["low"], parts["high"] = bounds(curve, at)
    return {"k": curve.k[at].tolist()} | {key: own.round(4).tolist() for key, own in parts.items()}

"""A result -> one HTML file that needs nothing else."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib import colormaps
from matplotlib.colors import to_hex

from corank import plot
from corank._base.files import PathLike, replacing
from corank._base.text import shortened, visible
from corank._record.curve import Curve, bounds, has_intervals, spread_positions
from corank._record.record import Record
from corank._record.scores import PCA, Scores
from corank._record.structure import MapStructure
from corank._views import tables
from corank._views.answers import answers
from corank._views.exploration import remarks, spread_table
from corank._views.findings import headline, of_groups
from corank._views.group_tables import group_tables
from corank._views.summary import describe, heading, notes_on_controls, notes_on_sample
from corank._views.tables import Cell
from corank._views.verdict import by_ranks
from corank.dimension.result import from_dict
from corank.plot.files import Drawing, as_bytes, panels
from corank.plot.style import COLOURS, GREY
from corank.report.maps import pack_maps
from corank.report.words import methods, overview

_START = "<!doctype html>\n<!-- corank report -->"
_MOST_CLASSES = 50
_MOST_FIGURES = 24  # embeddings with a matrix and a Shepard diagram


def write_report(record: Record, path: PathLike) -> Path:
    page = render(record).encode(errors="backslashreplace")
    with replacing(path) as file:
        file.write(page)
    return Path(path).resolve()


def is_report(path: PathLike) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_START)) == _START.encode()


def render(record: Record) -> str:
    run, named, folder = record.run, record.ranked, files("corank.report")
    colours = {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(record.embeddings)}
    maps = {name: scores for name, scores in named.items() if scores.coordinates is not None}
    packed, sizes = pack_maps(run, maps), _sizes(next(iter(named.values())))
    columns = tables.report_columns(record)
    everyone = {**named, **record.controls}
    data = {
        "sizes": sizes,
        "k": run.k[0],
        "cells": {
            k: [[_cell(c.cell(scores, k)) for c in columns] for scores in everyone.values()]
            for k in sizes
        },
        "series": _series(record, named, colours),
        "maps": packed,
        "classNames": None if run.labels is None else list(map(visible, run.labels.names)),
        "shades": [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 1, 255))],
    }
    dimension = None if record.dimension is None else from_dict(record.dimension)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"visible": visible, "shortened": shortened}
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return environment.from_string(folder.joinpath("page.html").read_text("utf-8")).render(
        style=folder.joinpath("page.css").read_text("utf-8"),
        import_map=_import_map(),
        data=data,
        run=run,
        record=record,
        remarks=remarks(record),
        spread=spread_table(record),
        options=_options(record),
        named=named,
        colours=colours,
        heading=heading(record),
        overview=overview(record),
        verdicts={
            name: (headline(scores), of_groups(scores), answers(scores).values(), by_ranks(scores))
            for name, scores in named.items()
        },
        structures={
            name: _image(plot.structure, record.of_one(scores))
            for name, scores in list(maps.items())[:_MOST_FIGURES]
            if isinstance(scores.structure, MapStructure)
        },
        group_tables=group_tables(record, _MOST_CLASSES),
        spaces={name: describe(scores.space) for name, scores in named.items()},
        columns=columns,
        everyone=everyone,
        notes=[*notes_on_controls(record), *notes_on_sample(record)],
        maps=maps if packed else {},
        has_search=any(scores.space.is_for_search for scores in named.values()),
        classes=None if run.labels is None else tables.class_table(record, _MOST_CLASSES),
        figures={
            name: _figures(record.of_one(scores))
            for name, scores in list(named.items())[:_MOST_FIGURES]
        },
        dimension=dimension,
        dimension_figures=[
            _image(draw, dimension) for draw in (plot.dimension, plot.spectrum) if dimension
        ],
        methods=methods(record),
    )


def _sizes(scores: Scores) -> list[int]:
    """The stops of the control for K."""
    steps = [step * 10**power for power in range(8) for step in (25, 30, 40, 50, 70, 100, 150, 200)]
    wanted = np.array(sorted({*range(1, 21), *steps, *scores.run.k}))
    return wanted[np.isin(wanted, scores["r_nx"].k)].tolist()


def _cell(cell: Cell) -> tuple[str, Any]:
    return str(cell).strip(), cell.value


def _series(record: Record, named: dict[str, Scores], colours: dict[str, str]) -> list[Any]:
    def line(curve: Curve) -> dict[str, Any]:
        at = spread_positions(curve, 160)
        band = (
            dict(zip(("low", "high"), bounds(curve, at), strict=True))
            if has_intervals(curve)
            else {}
        )
        return {"k": curve.k[at].tolist()} | {
            key: part.round(4).tolist()
            for key, part in {"values": curve.values[at], **band}.items()
        }

    def entry(name: str, scores: Scores, colour: str, kind: str) -> dict[str, Any]:
        curves = {
            "r_nx": line(scores["r_nx"]),
            "b_nx": line(scores["b_nx"]),
            "recall": line(scores.recall()),
        }
        return {"name": visible(name), "colour": colour, "kind": kind, **curves}

    own = [entry(name, scores, colours[name], "own") for name, scores in named.items()]
    controls = {
        control.name: entry(
            control.name, control.scores, GREY if kind == PCA else colours[name], kind
        )
        for name, scores in named.items()
        for kind, control in scores.controls.items()
        if not isinstance(control, str)
    }
    return [*own, *controls.values()]


def _figures(record: Record) -> dict[str, str]:
    shepard = {"Shepard diagram": _image(plot.shepard, record)} if record.first.shepard else {}
    return {"Co-ranking matrix": _image(plot.matrix, record), **shepard}


def _options(record: Record) -> dict[str, Any]:
    options = record.run.options.as_json() | record.provenance.further_options
    known = options.keys() - {"seed"} if record.provenance.is_recorded else ("k", "up_to_k", "ties")
    return {name: value for name, value in options.items() if name in known}


def _import_map() -> dict[str, Any]:
    """The scripts are modules, each within the page as an address that holds its text."""
    scripts = (file for file in files("corank.report").iterdir() if file.name.endswith(".js"))
    return {
        "imports": {
            f"corank/{file.name}": _as_address(file.read_bytes(), "text/javascript")
            for file in sorted(scripts, key=lambda file: file.name)
        }
    }


def _as_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _image(draw: Drawing, source: Any) -> str:
    return _as_address(as_bytes(panels([("", draw, source)]), "png", dpi=110), "image/png")

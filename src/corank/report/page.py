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
from corank._base.checks import TARGET
from corank._base.files import PathLike, replacing
from corank._base.text import shortened, visible
from corank._record.curve import Curve
from corank._record.scores import PCA
from corank._results.results import Assessment, _Result
from corank._views import tables as _tables
from corank._views.summary import describe, heading, notes_on_controls, notes_on_sample
from corank._views.tables import Cell
from corank._views.verdict import answers, verdict
from corank.dimension.result import from_dict
from corank.plot.files import Drawing, as_bytes, panels
from corank.plot.style import COLOURS, GREY
from corank.report.maps import pack_maps
from corank.report.words import methods, overview

_START = "<!doctype html>\n<!-- corank report -->"
_SCRIPTS = ("common", "charts", "map", "selection", "main")
_MOST_CLASSES = 50
_MOST_FIGURES = 24  # embeddings with a matrix and a Shepard diagram


def write_report(result: _Result, path: PathLike) -> Path:
    page = render(result).encode(errors="backslashreplace")
    with replacing(path) as file:
        file.write(page)
    return Path(path).resolve()


def is_report(path: PathLike) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_START)) == _START.encode()


def render(result: _Result) -> str:
    run, named, folder = result._run, _tables.ranked(result), files("corank.report")
    colours = {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(result._named())}
    maps = {name: a for name, a in named.items() if a._scores.coordinates is not None}
    packed, sizes = pack_maps(run, maps), _sizes(next(iter(named.values())))
    columns = _tables.report_columns(result, TARGET)
    everyone = {**named, **result.controls}
    data = {
        "sizes": sizes,
        "k": run.k[0],
        "cells": {
            k: [[_cell(c.cell(a, k)) for c in columns] for a in everyone.values()] for k in sizes
        },
        "series": _series(result, named, colours),
        "maps": packed,
        "classNames": run.labels and list(map(visible, run.labels.names)),
        "shades": [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 1, 255))],
    }
    dimension = run.dimension() and from_dict(run.dimension() or {})
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"visible": visible, "shortened": shortened}
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return environment.from_string(folder.joinpath("page.html").read_text("utf-8")).render(
        style=folder.joinpath("page.css").read_text("utf-8"),
        script="\n".join(folder.joinpath(f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        data=data,
        run=run,
        result=result,
        named=named,
        colours=colours,
        heading=heading(result),
        overview=overview(result),
        verdicts={name: (verdict(a), answers(a).values()) for name, a in named.items()},
        spaces={name: describe(a._scores.embedding) for name, a in named.items()},
        columns=columns,
        everyone=everyone,
        notes=[*notes_on_controls(result), *notes_on_sample(result)],
        maps=maps if packed else {},
        has_search=any(a._scores.embedding.is_for_search for a in named.values()),
        classes=run.labels and _tables.class_table(result, _MOST_CLASSES),
        figures={name: _figures(a) for name, a in list(named.items())[:_MOST_FIGURES]},
        dimension=dimension,
        dimension_figures=dimension
        and [_image(draw, dimension) for draw in (plot.dimension, plot.spectrum)],
        methods=methods(result),
    )


def _sizes(a: Assessment) -> list[int]:
    """The stops of the control for K."""
    steps = [step * 10**power for power in range(8) for step in (25, 30, 40, 50, 70, 100, 150, 200)]
    wanted = np.array(sorted({*range(1, 21), *steps, *a.k}))
    return wanted[np.isin(wanted, a.r_nx.k)].tolist()


def _cell(cell: Cell) -> tuple[str, Any]:
    return str(cell).strip(), cell.value


def _series(result: _Result, named: dict[str, Assessment], colours: dict[str, str]) -> list[Any]:
    def line(curve: Curve) -> dict[str, Any]:
        at = curve._spread_positions(160)
        band = (
            {}
            if curve._band is None
            else dict(zip(("low", "high"), curve._bounds(at), strict=True))
        )
        return {"k": curve.k[at].tolist()} | {
            key: part.round(4).tolist()
            for key, part in {"values": curve.values[at], **band}.items()
        }

    def entry(name: str, a: Assessment, colour: str, kind: str) -> dict[str, Any]:
        curves = {"r_nx": line(a.r_nx), "b_nx": line(a.b_nx), "recall": line(a.recall())}
        return {"name": visible(name), "colour": colour, "kind": kind, **curves}

    own = [entry(name, a, colours[name], "own") for name, a in named.items()]
    controls = {
        one.name: entry(
            one.name, result.controls[one.name], GREY if kind == PCA else colours[name], kind
        )
        for name, a in named.items()
        for kind, one in a._scores.controls.items()
        if not isinstance(one, str)
    }
    return [*own, *controls.values()]


def _figures(a: Assessment) -> dict[str, str]:
    shepard = {"Shepard diagram": _image(plot.shepard, a)} if a._scores.shepard else {}
    return {"Co-ranking matrix": _image(plot.matrix, a), **shepard}


def _image(draw: Drawing, source: Any) -> str:
    content = as_bytes(panels([("", draw, source)]), "png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"

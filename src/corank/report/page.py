"""A result -> one HTML file that needs nothing else."""

from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from corank import plot
from corank._base.files import PathLike
from corank._base.text import visible
from corank._record.record import Record
from corank._views import tables
from corank._views.answers import answers
from corank._views.clusters import marker_table
from corank._views.exploration import remarks, spread_table
from corank._views.findings import of_groups
from corank._views.group_tables import group_tables
from corank._views.headline import headline
from corank._views.summary import describe, heading, notes_on_controls, notes_on_sample
from corank._views.verdict import by_ranks
from corank.dimension.result import from_dict
from corank.plot.files import Drawing
from corank.plot.style import MOST_COLOURS, colour_of
from corank.report import numbers, words
from corank.report.clusters import section_of_run
from corank.report.maps import MOST_SIZES, pack_maps
from corank.report.methods import methods
from corank.report.packing import as_address
from corank.report.writing import environment, image, write_page

_MOST_CLASSES = 50
_MOST_GROUPS = 200
_MOST_FIGURES = 24  # embeddings with a matrix and a Shepard diagram
_OF_DIMENSION: list[tuple[str, Drawing]] = [
    ("The data's dimension at each scale", plot.dimension),
    ("The data's eigenvalues", plot.spectrum),
]


def write_report(record: Record, path: PathLike) -> Path:
    return write_page(render(record), path)


def render(record: Record) -> str:
    run = record.run
    named = record.recommended_first
    colours = {name: colour_of(place) for place, name in enumerate(record.embeddings)}
    maps = {name: scores for name, scores in named.items() if scores.coordinates is not None}
    columns = tables.report_columns(record)
    everyone = {**named, **record.controls}
    class_names = [] if run.labels is None else list(map(visible, run.labels.names))
    data = {
        "sizes": numbers.stops(record),
        "runSizes": run.k[:MOST_SIZES],
        "cells": numbers.cells(record, list(everyone.values()), columns),
        "series": numbers.series(record, colours),
        "target": run.options.target,
        "reach": "all K" if run.up_to_k is None else f"K up to {run.up_to_k:,}",
        "points": run.n_points,
        "maps": pack_maps(run, maps),
        "classNames": class_names,
        "palette": [colour_of(place) for place in range(MOST_COLOURS)],
        "shades": [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 1, 255))],
    }
    dimension = None if record.dimension is None else from_dict(record.dimension)
    return (
        environment()
        .get_template("page.html")
        .render(
            import_map=_import_map(),
            data=data,
            run=run,
            record=record,
            named=named,
            maps=maps,
            colours=colours,
            heading=heading(record),
            warnings=record.provenance.warnings,
            remarks=remarks(record),
            spread=spread_table(record),
            by_k={k: _words_at(record.with_primary_k(k)) for k in run.k[:MOST_SIZES]},
            controls_explained=words.controls_explained(record),
            group_tables=group_tables(record, _MOST_GROUPS),
            markers={
                name: marker_table(s.markers, "islands") for name, s in named.items() if s.markers
            },
            cluster_criteria=record.cluster_criteria
            and tables.cluster_criteria_table(record.cluster_criteria),
            clusters=section_of_run(record),
            spaces={name: describe(scores.space) for name, scores in named.items()},
            columns=columns,
            everyone=everyone,
            notes=[*notes_on_controls(record), *notes_on_sample(record)],
            has_search=any(scores.space.is_for_search for scores in named.values()),
            figures={name: _figures(name, record) for name in list(named)[:_MOST_FIGURES]},
            dimension=dimension,
            dimension_figures={
                title: image(title, draw, dimension) for title, draw in _OF_DIMENSION if dimension
            },
            options=_options(record),
            methods=methods(record),
        )
    )


def _words_at(record: Record) -> dict[str, Any]:
    """All that is said of the record's first K."""
    return {
        "overview": words.overview(record),
        "verdicts": {
            name: {
                "headline": headline(scores),
                "findings": of_groups(scores),
                "answers": list(answers(scores).values()),
                "ranks": by_ranks(scores),
            }
            for name, scores in record.embeddings.items()
        },
        "classes": None if record.run.labels is None else _class_table(record),
    }


def _class_table(record: Record) -> tables.Rows:
    """It may be cut into several, so each column names its embedding."""
    header, *rows = tables.class_table(record, _MOST_CLASSES)
    named = (f"{last} shuffled" if own == "shuffled" else own for last, own in pairwise(header))
    return [["class", *named], *rows]


def _figures(name: str, record: Record) -> dict[str, str]:
    alone = record.of_one(record.embeddings[name])
    kinds: dict[str, Drawing] = {"Co-ranking matrix": plot.matrix}
    kinds |= {"Shepard diagram": plot.shepard} if alone.first.shepard else {}
    return {kind: image(name, draw, alone) for kind, draw in kinds.items()}


def _options(record: Record) -> dict[str, Any]:
    options = record.run.options.as_json() | record.provenance.further_options
    known = options.keys() - {"seed"} if record.provenance.is_recorded else ("k", "up_to_k", "ties")
    return {name: value for name, value in options.items() if name in known}


def _import_map() -> dict[str, Any]:
    """The scripts are modules, each within the page as an address that holds its text."""
    scripts = sorted((files("corank.report") / "scripts").iterdir(), key=lambda file: file.name)
    return {
        "imports": {
            f"corank/{file.name}": as_address(file.read_bytes(), "text/javascript")
            for file in scripts
        }
    }

"""A result -> one HTML file that needs nothing else."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from corank._assess.figures import densities
from corank._assess.record import Record
from corank._assess.report.details import details
from corank._assess.report.maps import MOST_SIZES, pack_maps
from corank._assess.scores import PCA, SHUFFLED, Control, Scores
from corank._assess.views import paper, tables
from corank._assess.views.answers import is_near_chance
from corank._assess.views.next_step import next_step_of_run
from corank._assess.views.summary import heading, notes_on_controls, notes_on_sample
from corank._assess.views.tables import ScoreColumn, cluster_criteria_table, group_tables
from corank._assess.views.verdict import Verdict, ranking_sentence
from corank._clusters.figure import page_sections
from corank._clusters.markers import marker_table
from corank._core.arrays import Array
from corank._core.spaces.spaces import describe
from corank._core.text import listing, percent, visible
from corank._show.curve import Curve, bounds, has_intervals, spread_positions
from corank._show.figures import GREY, MOST_COLOURS, Drawing, colour_of, flat_view
from corank._show.page import as_address, environment, image
from corank._show.result import Section
from corank.dimension import figures as of_dimension
from corank.dimension.result import from_dict

_MOST_CLASSES = 50
_MOST_GROUPS = 200
_MOST_FIGURES = 24  # embeddings with a matrix and a Shepard diagram
_OF_DIMENSION: list[tuple[str, Drawing]] = [
    ("The data's dimension at each scale", of_dimension.dimension),
    ("The data's eigenvalues", of_dimension.spectrum),
]

_TABLE_ROWS = 1500  # over all K, beside those of the slider's stops

_CLOSE = 0.01  # scores this near count as equal


def render(record: Record) -> str:
    run = record.run
    named = record.recommended_first
    colours = {name: colour_of(place) for place, name in enumerate(record.embeddings)}
    maps = {name: scores for name, scores in named.items() if scores.coordinates is not None}
    columns = tables.report_columns(record)
    everyone = {**named, **record.controls}
    class_names = [] if run.labels is None else list(map(visible, run.labels.names))
    data = {
        "sizes": stops(record),
        "runSizes": run.k[:MOST_SIZES],
        "cells": cells(record, list(everyone.values()), columns),
        "series": series(record, colours),
        "target": run.options.target,
        "reach": "all K" if run.up_to_k is None else f"K up to {run.up_to_k:,}",
        "points": run.n_points,
        "maps": pack_maps(maps),
        "isEstimate": record.first.is_thinned,
        "classNames": class_names,
        "palette": [colour_of(place) for place in range(MOST_COLOURS)],
        "shades": [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 1, 255))],
    }
    dimension = None if record.dimension is None else from_dict(record.dimension)
    return (
        environment("corank._assess.report")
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
            remarks=record.provenance.remarks,
            next_step=next_step_of_run(record),
            spread=record.provenance.spread,
            by_k={k: _words_at(record.with_primary_k(k)) for k in run.k[:MOST_SIZES]},
            has_shuffled=any(scores.control(SHUFFLED) for scores in named.values()),
            controls_explained=controls_explained(record),
            has_rules=any(found.rules for found in record.structures),
            group_tables=group_tables(record, _MOST_GROUPS),
            markers={
                name: marker_table(s.markers, "islands") for name, s in named.items() if s.markers
            },
            cluster_criteria=record.cluster_criteria
            and cluster_criteria_table(record.cluster_criteria),
            clusters=section_of_run(record),
            of_source=record.by_source[0].first.source.description if record.parts else None,
            spaces={name: describe(scores.space) for name, scores in named.items()},
            columns=columns,
            everyone=everyone,
            notes=[*notes_on_controls(record), *notes_on_sample(record)],
            has_search=any(scores.is_for_search for scores in named.values()),
            figures={name: _figures(name, record) for name in list(named)[:_MOST_FIGURES]},
            dimension=dimension,
            dimension_figures={
                title: image(title, draw, dimension) for title, draw in _OF_DIMENSION if dimension
            },
            options=_options(record),
            methods=paper.methods(record),
            caption=paper.caption(record),
            details=details(record),
        )
    )


def _words_at(record: Record) -> dict[str, Any]:
    """Gather all that is said of the record's first K."""
    classes = None
    if record.run.labels is not None:
        header, *rows = tables.class_table(record, _MOST_CLASSES, names_controls=True)
        classes = [["class", *header[1:]], *rows]
    return {
        "ranking": ranking_sentence(record) if len(record.embeddings) > 1 else "",
        "overview": overview(record),
        "verdicts": {name: Verdict(scores) for name, scores in record.embeddings.items()},
        "classes": classes,
    }


def _figures(name: str, record: Record) -> dict[str, str]:
    alone = record.of_one(record.embeddings[name])
    kinds: dict[str, Drawing] = {"Co-ranking matrix": densities.matrix}
    kinds |= {"Shepard diagram": densities.shepard} if alone.first.shepard else {}
    return {kind: image(name, draw, alone) for kind, draw in kinds.items()}


def _options(record: Record) -> dict[str, Any]:
    options = record.run.options.as_json() | record.provenance.further_options
    known = options.keys() - {"seed"} if record.provenance.is_recorded else ("k", "up_to_k", "ties")
    return {name: value for name, value in options.items() if name in known}


def _import_map() -> dict[str, Any]:
    """Build the page's import map.

    The scripts are modules, each within the page as an address that holds its text.
    """
    scripts = sorted(
        (files("corank._assess.report") / "scripts").iterdir(), key=lambda file: file.name
    )
    return {
        "imports": {
            f"corank/{file.name}": as_address(file.read_bytes(), "text/javascript")
            for file in scripts
        }
    }


def stops(record: Record) -> list[int]:
    """List the K at which the slider stops."""
    steps = [step * 10**power for power in range(8) for step in (25, 30, 40, 50, 70, 100, 150, 200)]
    return _known(record, {*range(1, 21), *steps, *record.run.k})


def cells(record: Record, everyone: list[Scores], columns: list[ScoreColumn]) -> dict[int, Any]:
    """The text and the value of each cell of the table, as [K][row][column].

    Every small K is there, so that it can be typed.
    """
    every = int(np.clip(_TABLE_ROWS // len(everyone), 50, 500))

    def cell(column: ScoreColumn, scores: Scores, k: int) -> tuple[str, Any]:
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


def overview(record: Record) -> list[tuple[str, str, str]]:
    """A question, the names that answer it, and the numbers behind them."""
    named = record.embeddings
    k = record.run.k[0]
    if len(named) < 2 or record.parts or all(map(is_near_chance, named.values())):
        return []
    kept = {name: scores.point_scores["q_nx"][:, 0] for name, scores in named.items()}
    words = f"{{}} of the {k:,} nearest are the true ones."
    names, why = _best(record, kept, words)
    why += _behind_pca(record, lambda one: one["q_nx"].at(k))
    rows = [("Best for near neighbours", names, why)]
    triplets = {name: scores.layout.triplet_accuracy for name, scores in named.items()}
    if None not in triplets.values():
        words = "Of two random points, the nearer one looks nearer {} of the time."
        shares = {name: np.array([share]) for name, share in triplets.items()}
        names, why = _best(record, shares, words)
        why += _behind_pca(record, lambda one: one.layout.triplet_accuracy or 0)
        rows.append(("Best for the overall layout", names, why))
    return rows


def _behind_pca(record: Record, share_of: Callable[[Scores], float]) -> str:
    """Give a sentence if the PCA control beats even the best embedding, and else nothing."""
    best = max(record.embeddings.values(), key=share_of)
    pca = best.control(PCA)
    if pca is None or share_of(pca) - share_of(best) < _CLOSE:
        return ""
    return f" Plain PCA beats them all, with {percent(share_of(pca))}."


def _best(record: Record, terms: dict[str, Array], words: str) -> tuple[str, str]:
    """Name the best embedding and those level with it, and give the numbers in a sentence.

    A score is the mean of its terms: one for each ranked row, or one alone.
    """
    first, *rest = sorted(terms, key=lambda name: -terms[name].mean())

    def is_level(name: str) -> bool:
        gaps = terms[first] - terms[name]
        return bool(
            gaps.mean() < max(_CLOSE, len(gaps) > 1 and float(record.run.margins(gaps).below))
        )

    level = list(filter(is_level, rest))
    why = words.format(percent(terms[first].mean())) + (
        " They are too close to tell apart." if level else ""
    )
    if behind := [name for name in rest if name not in level]:
        why += f" Next is {behind[0]}, with {percent(terms[behind[0]].mean())}."
    return listing([first, *level]), why


def controls_explained(record: Record) -> str:
    meanings = {
        PCA: "PCA is the plainest method there is.",
        SHUFFLED: "A shuffled map has the same clusters in the same places, but its points are "
        "swapped at random within each.",
    }
    everyone = record.embeddings.values()
    kinds = [text for kind, text in meanings.items() if any(s.control(kind) for s in everyone)]
    return " ".join(["The controls show what is easy to reach.", *kinds]) if kinds else ""


def section_of_run(record: Record) -> list[Section] | None:
    """List the report's sections on a run's clusters, which are drawn over the first map."""
    run = record.run
    maps = [s for s in record.recommended_first.values() if s.coordinates is not None]
    if run.clusters is None or run.labels is None:
        return None
    places = None
    codes = np.zeros(0, np.int64)
    if maps and run.detail is not None and run.detail.classes is not None:
        on_sphere = maps[0].space.rules.is_on_sphere
        places = np.column_stack(
            flat_view(np.asarray(maps[0].coordinates), on_sphere=on_sphere)[:2]
        )
        place = {name: code for code, name in enumerate(run.clusters.names)}
        codes = np.array([*(place.get(name, -1) for name in run.labels.names), -1])[
            run.detail.classes
        ]
    return page_sections(run.clusters, run.cluster_markers, places, codes)

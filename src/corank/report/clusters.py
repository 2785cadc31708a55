"""The report's section on clusters, and the page that has nothing else."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._base.files import PathLike
from corank._base.version import __version__
from corank._record.clusters import ClusterFindings, Marker
from corank._record.record import Record
from corank._views import clusters as views
from corank.plot.clusters import cluster_graph
from corank.plot.maps import flat_view
from corank.report.writing import environment, image, write_page

_MOST_PAIRS = 300
METHOD = (
    "Each pair of clusters was judged by its connectivity (mutual links among the 30 nearest "
    "neighbours that cross its border, over those that cross a parallel cut through either "
    "cluster) and by its effect size (the distance of the means along a cross-validated Fisher "
    "discriminant, "
    "in standard deviations). A pair counts as separate below a connectivity of 0.2. From 0.3 it "
    "counts as linked if its effect size is at least 3.4, and else as indistinct. Markers were "
    "ranked by Cohen's d."
)


def section_of(
    found: ClusterFindings, markers: Iterable[Marker], places: Array | None, codes: Array
) -> dict[str, Any]:
    draw = partial(cluster_graph, places=places, codes=codes)
    return {
        "sentences": views.sentences(found),
        "meaning": views.MEANING,
        "graph": image("", draw, found, height=5.6) if found.pairs else None,
        "pairs": views.pair_table(found)[: _MOST_PAIRS + 1],
        "n_pairs": len(found.pairs),
        "markers": views.marker_table(markers, "clusters"),
    }


def section_of_run(record: Record) -> dict[str, Any] | None:
    """Over the first map."""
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
    return section_of(run.clusters, run.cluster_markers, places, codes)


def write_cluster_report(
    path: PathLike, found: dict[str, ClusterFindings], sections: dict[str, Any], notes: list[str]
) -> Path:
    sweep = (views.sweep_sentence(found), views.sweep_table(found)) if len(found) > 1 else None
    methods = f"We assessed the clusters with corank {__version__}. {notes[0]} {METHOD}"
    template = environment().get_template("clusters.html")
    return write_page(
        template.render(sections=sections, sweep=sweep, notes=notes, methods=methods), path
    )

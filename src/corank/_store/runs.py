"""Saved runs. They hold finished numbers, not the engine's sums. docs/formats.md has the layout."""

from collections.abc import Mapping
from copy import copy
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from corank._base.archive import as_bytes, from_bytes, open_archive, write_archive
from corank._base.arrays import Array, object_array
from corank._base.files import PathLike
from corank._inputs.labels import Labels
from corank._measures.criteria import RUNNING, recall_name
from corank._record.curve import Band, Curve
from corank._record.scores import (
    Control,
    CoRankingMatrix,
    Detail,
    Layout,
    Run,
    Scalars,
    Scores,
    SpaceInfo,
    TieCounts,
)
from corank._results.results import Assessment, Comparison, _Result

FORMAT_VERSION = 2
_KIND = "run"
_TARGETS = np.arange(1, 1001) / 1000  # of recall


def save(result: _Result, path: PathLike) -> None:
    run = result._run
    k = next(iter(result._named().values()))._written_k()
    arrays: dict[str, Array] = {"rows": run.rows, "k": k}
    optional = {
        "row_names": _names_as_bytes(run.row_names),
        "classes": run.labels and run.labels.codes,
        "class_sizes": run.class_sizes,
    }
    if run.detail:
        parts = vars(run.detail) | {"names": _names_as_bytes(run.detail.names)}
        optional |= {f"detail/{name}": part for name, part in parts.items()}
    arrays |= {name: part for name, part in optional.items() if part is not None}
    entries = [
        {"name": name, **_put_scores(a, f"{position}/", arrays)}
        for position, (name, a) in enumerate([*result._named().items(), *result.controls.items()])
    ]
    header = {
        "result": "comparison" if isinstance(result, Comparison) else "assessment",
        "corank_version": run.version,
        "n_points": run.n_points,
        "k": run.k,
        "up_to_k": run.up_to_k,
        "seed": run.seed,
        "ties": run.ties,
        "data": run.data._asdict(),
        "n_queries": run.n_queries,
        "class_names": run.labels and run.labels.names,
        "found_clusters": run.found_clusters,
        "provenance": run.provenance,
        "dimension": run.dimension(),
        "embeddings": entries[: len(result._named())],
        "controls": entries[len(result._named()) :],
    }
    write_archive(path, _KIND, FORMAT_VERSION, header, arrays, compress=True)


def load(path: PathLike) -> Assessment | Comparison:
    """Read what `.save` or `corank assess --save` wrote. Nothing in the file is ever executed."""
    with open_archive(path, _KIND, FORMAT_VERSION) as (header, arrays):
        run = Run(
            n_points=header["n_points"],
            rows=arrays["rows"],
            row_names=_names_from(arrays.get("row_names")),
            k=tuple(header["k"]),
            up_to_k=header["up_to_k"],
            seed=header["seed"],
            ties=header["ties"],
            data=SpaceInfo(**header["data"]),
            version=header["corank_version"],
            # The first format has none of the rest.
            n_queries=header.get("n_queries"),
            labels=Labels(header["class_names"], arrays["classes"])
            if "classes" in arrays
            else None,
            class_sizes=arrays.get("class_sizes"),
            found_clusters=header.get("found_clusters"),
            detail=_get_detail(arrays) if "detail/points" in arrays else None,
            provenance=header.get("provenance", {}),
            dimension=partial(copy, header.get("dimension")),
        )
        scores = {
            entry["name"]: _get_scores(entry, f"{position}/", arrays)
            for position, entry in enumerate(header["embeddings"])
        }
        controls = {
            entry["name"]: Control(entry["name"], _get_scores(entry, f"{position}/", arrays))
            for position, entry in enumerate(header.get("controls", ()), len(scores))
        }
        for entry, one in zip(header["embeddings"], scores.values(), strict=True):
            for kind, (name, reason) in entry.get("controls", {}).items():
                one.controls[kind] = reason or controls[name]
        if header["result"] == "comparison":
            return Comparison(run, scores)
        return Assessment(run, *scores.values())


def _names_as_bytes(names: Array | None) -> Array | None:
    if names is None:
        return None
    return as_bytes(
        [name if isinstance(name, int | float) else str(name) for name in names.tolist()]
    )


def _names_from(stored: Array | None) -> Array | None:
    return None if stored is None else object_array(from_bytes(stored))


def _get_detail(arrays: Mapping[str, Array]) -> Detail:
    return Detail(
        arrays["detail/points"],
        _names_from(arrays.get("detail/names")),
        arrays.get("detail/classes"),
        arrays["detail/rows"],
        arrays["detail/neighbours"],
    )


def _put_scores(a: Assessment, prefix: str, arrays: dict[str, Array]) -> dict[str, Any]:
    scores = a._scores

    def written(curve: Curve, values: Array) -> Array:
        return values[np.searchsorted(curve.k, arrays["k"][arrays["k"] <= curve.k[-1]])]

    parts: dict[str, Any] = {
        "coordinates": scores.coordinates,
        "neighbours": scores.neighbours,
        "shared": written(scores.curve("q_nx"), scores.shared),
        "points/area": scores.point_areas,
    }
    parts |= {f"points/{name}": values for name, values in scores.point_scores.items()}
    for curve in map(scores.curve, scores.curve_names):
        parts[f"curves/{curve.name}"] = written(curve, curve.values)
        if curve._band is not None:
            parts[f"bands/{curve.name}"] = np.array(curve._band, np.float64)
    parts |= {f"matrix/{name}": part for name, part in vars(scores.matrix).items()}
    corner = scores.matrix.corner  # millions of small counts
    parts["matrix/corner"] = corner.astype(np.min_scalar_type(corner.max()))
    parts |= dict(zip(("shepard/counts", "shepard/ranges"), scores.shepard or (), strict=False))
    if len(arrays["k"]) < arrays["k"][-1]:  # thinned curves would give too long a shortlist
        for name in map(recall_name, a.k):
            steps = np.array(scores.steps_of(name))
            parts[f"steps/{name}"] = steps[:, np.unique(np.searchsorted(steps[1], _TARGETS))]
    arrays.update({prefix + name: part for name, part in parts.items() if part is not None})
    return {
        "space": scores.embedding._asdict(),
        "scalars": asdict(scores.scalars) | {"ties": scores.scalars.ties._asdict()},
        "curves": scores.curve_names,
        "point_scores": list(scores.point_scores),
        "layout": scores.layout._asdict(),
        "controls": {
            kind: (one.name, None) if isinstance(one, Control) else (None, one)
            for kind, one in scores.controls.items()
        },
    }


def _get_scores(entry: dict[str, Any], prefix: str, arrays: Mapping[str, Array]) -> Scores:
    k, curves = arrays["k"], {}
    for name in entry["curves"]:
        values = arrays[f"{prefix}curves/{name}"]
        stored = arrays.get(f"{prefix}bands/{name}")
        band = (
            None
            if stored is None
            else Band(stored[0].astype(np.int64), stored[1], stored[2], stored[3] == 1)
        )
        curves[name] = Curve(name, k[: len(values)], values, band)
    # The first format lacks the means of r_nx. They follow from it as far as it has every K.
    r_nx = curves["r_nx"].values[curves["r_nx"].k == np.arange(1, len(curves["r_nx"]) + 1)]
    for name, mean in RUNNING.items():
        curves.setdefault(name, Curve(name, k[: len(r_nx)], mean(r_nx)))
    steps = {name: arrays.get(f"{prefix}steps/{name}") for name in curves}
    shepard = [arrays.get(f"{prefix}shepard/{name}") for name in ("counts", "ranges")]
    return Scores(
        embedding=SpaceInfo(**entry["space"]),
        scalars=Scalars(**entry["scalars"] | {"ties": TieCounts(**entry["scalars"]["ties"])}),
        curve_names=list(curves),
        make_curve=curves.__getitem__,
        shared=arrays[f"{prefix}shared"],
        point_areas=arrays[f"{prefix}points/area"],
        point_scores={name: arrays[f"{prefix}points/{name}"] for name in entry["point_scores"]},
        matrix=CoRankingMatrix(
            arrays[f"{prefix}matrix/corner"].astype(np.int64),
            arrays.get(f"{prefix}matrix/binned"),
            arrays.get(f"{prefix}matrix/edges"),
        ),
        layout=Layout(**entry.get("layout", dict.fromkeys(Layout._fields))),
        shepard=None if shepard[0] is None or shepard[1] is None else (shepard[0], shepard[1]),
        coordinates=arrays.get(f"{prefix}coordinates"),
        neighbours=arrays.get(f"{prefix}neighbours"),
        steps={name: (one[0], one[1]) for name, one in steps.items() if one is not None},
    )

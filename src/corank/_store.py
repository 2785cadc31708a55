"""Saved runs. They hold finished numbers, not the engine's sums. docs/formats.md has the layout."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from corank._archive import as_bytes, from_bytes, open_archive, write_archive
from corank._arrays import Array, object_array
from corank._curve import Band, Curve
from corank._files import PathLike
from corank._results import (
    Assessment,
    Comparison,
    CoRankingMatrix,
    Run,
    Scalars,
    Scores,
    SpaceInfo,
    TieCounts,
    _Result,
)

FORMAT_VERSION = 1
_KIND = "run"


def save(result: _Result, path: PathLike) -> None:
    run = result._run
    k = next(iter(result._named().values()))._written_k()
    arrays: dict[str, Array] = {"rows": run.rows, "k": k}
    if run.row_names is not None:
        names = [
            name if isinstance(name, int | float) else str(name) for name in run.row_names.tolist()
        ]
        arrays["row_names"] = as_bytes(names)
    embeddings = [
        {"name": name, **_put_scores(a._scores, f"{position}/", arrays)}
        for position, (name, a) in enumerate(result._named().items())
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
        "embeddings": embeddings,
    }
    write_archive(path, _KIND, FORMAT_VERSION, header, arrays, compress=True)


def load(path: PathLike) -> Assessment | Comparison:
    """Read what `.save` or `corank assess --save` wrote. Nothing in the file is ever executed."""
    with open_archive(path, _KIND, FORMAT_VERSION) as (header, arrays):
        run = Run(
            n_points=header["n_points"],
            rows=arrays["rows"],
            row_names=object_array(from_bytes(arrays["row_names"]))
            if "row_names" in arrays
            else None,
            k=tuple(header["k"]),
            up_to_k=header["up_to_k"],
            seed=header["seed"],
            ties=header["ties"],
            data=SpaceInfo(**header["data"]),
            version=header["corank_version"],
        )
        scores = {
            entry["name"]: _get_scores(entry, f"{position}/", arrays)
            for position, entry in enumerate(header["embeddings"])
        }
        if header["result"] == "comparison":
            return Comparison(run, scores)
        return Assessment(run, *scores.values())


def _put_scores(scores: Scores, prefix: str, arrays: dict[str, Array]) -> dict[str, Any]:
    def written(curve: Curve, values: Array) -> Array:
        return values[np.searchsorted(curve.k, arrays["k"][arrays["k"] <= curve.k[-1]])]

    parts = {
        "shared": written(scores.curve("q_nx"), scores.shared),
        "points/area": scores.point_areas,
    }
    parts |= {f"points/{name}": values for name, values in scores.point_scores.items()}
    for curve in map(scores.curve, scores.curve_names):
        parts[f"curves/{curve.name}"] = written(curve, curve.values)
        if curve._band is not None:
            parts[f"bands/{curve.name}"] = np.array(curve._band, np.float64)
    parts |= {
        f"matrix/{name}": part for name, part in vars(scores.matrix).items() if part is not None
    }
    arrays.update({prefix + name: part for name, part in parts.items()})
    return {
        "space": scores.embedding._asdict(),
        "scalars": asdict(scores.scalars) | {"ties": scores.scalars.ties._asdict()},
        "curves": scores.curve_names,
        "point_scores": list(scores.point_scores),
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
    return Scores(
        embedding=SpaceInfo(**entry["space"]),
        scalars=Scalars(**entry["scalars"] | {"ties": TieCounts(**entry["scalars"]["ties"])}),
        curve_names=entry["curves"],
        make_curve=curves.__getitem__,
        shared=arrays[f"{prefix}shared"],
        point_areas=arrays[f"{prefix}points/area"],
        point_scores={name: arrays[f"{prefix}points/{name}"] for name in entry["point_scores"]},
        matrix=CoRankingMatrix(
            arrays[f"{prefix}matrix/corner"],
            arrays.get(f"{prefix}matrix/binned"),
            arrays.get(f"{prefix}matrix/edges"),
        ),
    )

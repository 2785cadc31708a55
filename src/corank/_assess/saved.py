"""Saved runs. They hold finished numbers, not the engine's sums. docs/formats.md has the layout."""

import io
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import IO, Any

import numpy as np

from corank._assess.findings.find import KINDS, kinds_in
from corank._assess.findings.structure import MapStructure
from corank._assess.options import Options
from corank._assess.record import Explored, Provenance, Record, joined
from corank._assess.scores import (
    Control,
    CoRankingMatrix,
    DrawnPoints,
    Layout,
    Run,
    Scalars,
    Scores,
    StoredCurves,
    TieCounts,
)
from corank._clusters.relations import ClusterFindings, Pair
from corank._core.archive import as_bytes, from_bytes, open_archive, write_archive
from corank._core.arrays import Array, object_array
from corank._core.files import PathLike, replacing
from corank._core.measures.markers import Marker
from corank._core.measures.mixing import Mixing
from corank._core.measures.relevance import Relevance
from corank._core.problem import Labels, MapSource
from corank._core.spaces.spaces import SpaceInfo
from corank._show.curve import Band, Curve, band_of
from corank._stored.files import current_header
from corank._stored.records import completed, with_means_of_r_nx

FORMAT_VERSION = 5
_KIND = "run"
# The members of a map's structure, beside its rows and marks.
_OF_POINTS = ("islands", "populations", "regions", "tested")
_IN_THE_HEADER = ("island_names", "population_names", "shares", "incomplete", "affected", "rules")
_TARGETS = np.arange(1, 1001) / 1000  # of recall


def save(record: Record, path: PathLike) -> None:
    with replacing(path) as file:
        _write(record.to_pass_on(), file, record.first.written_k, compress=True)


def as_whole_bytes(record: Record) -> bytes:
    """Save a record as bytes for a pickle, with every K and without compression."""
    _write(record, file := io.BytesIO(), record.first.every_k, compress=False)
    return file.getvalue()


def load(
    source: PathLike | bytes, row_names: Array | None = None, all_names: Array | None = None
) -> Record:
    """Read a saved run. A pickle brings its rows' names apart, since they may be any objects."""
    with open_archive(source, _KIND, FORMAT_VERSION) as (stored, arrays):
        header = current_header(stored)
        run = Run(
            version=header["corank_version"],
            options=Options(**header["options"] | {"k": tuple(header["options"]["k"])}),
            data=SpaceInfo(**header["data"]),
            n_points=header["n_points"],
            n_queries=header["n_queries"],
            rows=arrays["rows"],
            row_names=_names_from(arrays.get("row_names")) if row_names is None else row_names,
            dropped_rows=tuple(header["dropped_rows"]),
            labels=Labels(header["class_names"], arrays["classes"])
            if "classes" in arrays
            else None,
            class_sizes=arrays.get("class_sizes"),
            found_clusters=header["found_clusters"],
            detail=_get_detail(arrays) if "detail/points" in arrays else None,
            added_classes=arrays.get("added_classes"),
            fingerprint=arrays.get("fingerprint"),
            ceiling=header["ceiling"],
            clusters=_get_clusters(header["clusters"]),
            cluster_markers=_get_markers(header["cluster_markers"]),
            checksums=tuple(header["checksums"]),
            names_are_private=header["names_are_private"],
            over_queries=header["over_queries"],
            are_cells=header.get("are_cells", False),
            all_row_names=_names_from(arrays.get("all_row_names"))
            if all_names is None
            else all_names,
        )
        apart = run
        if "controls/rows" in arrays:
            apart = run.on_sample(arrays["controls/rows"], arrays.get("controls/added_classes"))
        entries = [*header["embeddings"], *header["controls"]]
        own = len(header["embeddings"])
        scores = [
            _get_scores(run if place < own else apart, entry, f"{place}/", arrays)
            for place, entry in enumerate(entries)
        ]
        controls = {
            e["name"]: Control(e["name"], s)
            for e, s in zip(entries[own:], scores[own:], strict=True)
        }
        embeddings = {
            entry["name"]: replace(
                scores[place],
                controls={
                    kind: why or controls[name] for kind, (name, why) in entry["controls"].items()
                },
            )
            for place, entry in enumerate(entries[:own])
        }
        record = Record(
            run=run,
            embeddings=embeddings,
            is_comparison=header["result"] == "comparison",
            provenance=Provenance(**header["provenance"]),
            dimension=header["dimension"],
            cluster_criteria=header["cluster_criteria"],
            explored=None if header["explored"] is None else Explored(**header["explored"]),
        )
        record = completed(record, stored["format_version"])
        if "order" not in header:
            return record
        others = (arrays[f"sources/{number}"].tobytes() for number in range(1, header["n_sources"]))
        return joined(
            [record, *(load(one, row_names, all_names) for one in others)], header["order"]
        )


def _write(whole: Record, file: IO[bytes], k: Array, *, compress: bool) -> None:
    record, *others = whole.by_source
    run = record.run
    arrays: dict[str, Any] = {
        "rows": run.rows,
        "k": k,
        "row_names": _names_as_bytes(run.row_names),
        "classes": None if run.labels is None else run.labels.codes,
        "class_sizes": run.class_sizes,
        "added_classes": run.added_classes,
        "fingerprint": run.fingerprint,
        "all_row_names": _names_as_bytes(run.all_row_names),
    }
    if len((apart := record.run_of_controls).rows) < len(run.rows):
        arrays |= {"controls/rows": apart.rows, "controls/added_classes": apart.added_classes}
    if run.detail is not None:
        parts = vars(run.detail) | {"names": _names_as_bytes(run.detail.names)}
        if (batches := run.detail.batches) is not None:
            parts |= {"batches": batches.codes, "batch_names": as_bytes(batches.names)}
        arrays |= {f"detail/{name}": part for name, part in parts.items()}
    entries = []
    for place, (name, scores) in enumerate([*record.embeddings.items(), *record.controls.items()]):
        entries.append({"name": name, **_entry(scores)})
        arrays |= {f"{place}/{key}": part for key, part in _arrays(scores, k).items()}
    header = {
        "result": "comparison" if record.is_comparison else "assessment",
        "corank_version": run.version,
        "options": run.options.as_json(),
        "data": run.data._asdict(),
        "n_points": run.n_points,
        "n_queries": run.n_queries,
        "dropped_rows": run.dropped_rows,
        "class_names": None if run.labels is None else run.labels.names,
        "found_clusters": run.found_clusters,
        "ceiling": run.ceiling,
        "clusters": run.clusters,
        "cluster_markers": run.cluster_markers,
        "checksums": run.checksums,
        "over_queries": run.over_queries,
        "are_cells": run.are_cells,
        "names_are_private": run.names_are_private,
        "provenance": asdict(record.provenance),
        "dimension": record.dimension,
        "cluster_criteria": record.cluster_criteria,
        "explored": None if record.explored is None else asdict(record.explored),
        "embeddings": entries[: len(record.embeddings)],
        "controls": entries[len(record.embeddings) :],
    }
    for number, other in enumerate(others, 1):  # each is a saved run of its own
        _write(other, within := io.BytesIO(), k, compress=False)
        arrays[f"sources/{number}"] = np.frombuffer(within.getbuffer(), np.uint8)
        header |= {"n_sources": number + 1, "order": list(whole.embeddings)}
    present = {name: part for name, part in arrays.items() if part is not None}
    write_archive(file, _KIND, FORMAT_VERSION, header, present, compress=compress)


def _names_as_bytes(names: Array | None) -> Array | None:
    if names is None:
        return None
    return as_bytes(
        [name if isinstance(name, int | float) else str(name) for name in names.tolist()]
    )


def _names_from(stored: Array | None) -> Array | None:
    return None if stored is None else object_array(from_bytes(stored))


def _get_detail(arrays: Mapping[str, Array]) -> DrawnPoints:
    batches = None
    if "detail/batches" in arrays:
        batches = Labels(from_bytes(arrays["detail/batch_names"]), arrays["detail/batches"])
    return DrawnPoints(
        batches=batches,
        points=arrays["detail/points"],
        names=_names_from(arrays.get("detail/names")),
        classes=arrays.get("detail/classes"),
        rows=arrays["detail/rows"],
        neighbours=arrays["detail/neighbours"],
        even=arrays.get("detail/even"),
    )


def _entry(scores: Scores) -> dict[str, Any]:
    return {
        "space": scores.space._asdict(),
        "source": scores.source._asdict(),
        "scalars": asdict(scores.scalars) | {"ties": scores.scalars.ties._asdict()},
        "curves": scores.curve_names,
        "point_scores": list(scores.point_scores),
        "layout": scores.layout._asdict(),
        "undecided": scores.undecided,
        "structure": _structure_entry(scores.structure),
        "mixing": None if scores.mixing is None else [one._asdict() for one in scores.mixing],
        "markers": scores.markers,
        "controls": {
            kind: (control.name, None) if isinstance(control, Control) else (None, control)
            for kind, control in scores.controls.items()
        },
    }


def _arrays(scores: Scores, k: Array) -> dict[str, Any]:
    positions = np.searchsorted(scores.every_k, k)

    def written(values: Array) -> Array:
        return values[positions[positions < len(values)]]

    corner = scores.matrix.corner  # millions of small counts
    parts: dict[str, Any] = {
        "coordinates": scores.coordinates,
        "neighbours": scores.neighbours,
        "true_ranks": scores.true_ranks,
        "shared": written(scores.shared),
        "points/area": scores.point_areas,
        **{f"added/{name}": values for name, values in scores.added_scores.items()},
        **{f"every_point/{name}": values for name, values in scores.every_point.items()},
        **_structure_arrays(scores.structure),
        **{f"points/{name}": values for name, values in scores.point_scores.items()},
        **{f"curves/{name}": written(scores[name].values) for name in scores.curve_names},
        **{f"bands/{name}": np.array(band, np.float64) for name, band in scores.bands.items()},
        **{f"matrix/{name}": part for name, part in vars(scores.matrix).items()},
        "matrix/corner": corner.astype(np.min_scalar_type(corner.max())),
        **dict(zip(("shepard/counts", "shepard/ranges"), scores.shepard or (), strict=False)),
    }
    if scores.relevance is not None:
        parts |= {f"relevance/{name}": part for name, part in scores.relevance._asdict().items()}
    if (paired := scores.paired_r_nx) is not None:
        parts["paired/r_nx"] = written(paired.values)
        parts["paired/band"] = np.array(band_of(paired), np.float64)
    for size in scores.run.k if len(k) < k[-1] else ():  # thinned, it would overstate shortlists
        steps = scores.recall_steps(size)
        targets = np.r_[_TARGETS, scores.run.options.target]
        reached = np.unique(np.searchsorted(steps[1], targets))
        parts[f"steps/{scores.recall(size).name}"] = steps[:, reached[reached < steps.shape[1]]]
    return parts


def _band(rows: Array) -> Band:
    return Band(rows[0].astype(np.int64), rows[1], rows[2], rows[3] == 1)


def _get_scores(
    run: Run, entry: dict[str, Any], prefix: str, arrays: Mapping[str, Array]
) -> Scores:
    def group(folder: str, names: list[str]) -> dict[str, Array]:
        keys = {name: f"{prefix}{folder}/{name}" for name in names}
        return {name: arrays[key] for name, key in keys.items() if key in arrays}

    values = {name: arrays[f"{prefix}curves/{name}"] for name in entry["curves"]}
    curves = StoredCurves(arrays["k"], values, group("steps", entry["curves"]))
    bands = group("bands", entry["curves"])
    shepard = group("shepard", ["counts", "ranges"])
    relevance = group("relevance", list(Relevance._fields))
    paired = None
    if own := group("paired", ["r_nx", "band"]):
        paired = Curve("r_nx", arrays["k"][: len(own["r_nx"])], own["r_nx"], _band(own["band"]))
    source = MapSource(**entry["source"]) if "source" in entry else MapSource.as_given(run.data)
    return Scores(
        run=run,
        source=source,
        space=SpaceInfo(**entry["space"]),
        scalars=Scalars(**entry["scalars"] | {"ties": TieCounts(**entry["scalars"]["ties"])}),
        curves=with_means_of_r_nx(curves),
        bands={name: _band(rows) for name, rows in bands.items()},
        shared=arrays[f"{prefix}shared"],
        point_areas=arrays[f"{prefix}points/area"],
        point_scores={name: arrays[f"{prefix}points/{name}"] for name in entry["point_scores"]},
        matrix=CoRankingMatrix(
            corner=arrays[f"{prefix}matrix/corner"],
            binned=arrays.get(f"{prefix}matrix/binned"),
            edges=arrays.get(f"{prefix}matrix/edges"),
        ),
        layout=Layout(**entry["layout"]),
        shepard=(shepard["counts"], shepard["ranges"]) if shepard else None,
        coordinates=arrays.get(f"{prefix}coordinates"),
        neighbours=arrays.get(f"{prefix}neighbours"),
        added_scores=group("added", [*entry["point_scores"], "auc"]),
        paired_r_nx=paired,
        undecided=entry["undecided"],
        true_ranks=arrays.get(f"{prefix}true_ranks"),
        relevance=Relevance(**relevance) if relevance else None,
        every_point=group("every_point", entry["point_scores"]),
        structure=_get_structure(entry["structure"], prefix, arrays),
        markers=_get_markers(entry["markers"]),
        mixing=_get_mixing(entry),
    ).with_source(source)


def _structure_entry(found: MapStructure | str | None) -> Any:
    """Describe a structure for the header. Every kind of finding is stored in the same way."""
    if not isinstance(found, MapStructure):
        return found
    rows = {}
    for kind in kinds_in(found):
        own = found.rows[kind.name]
        rows[kind.name] = [row._asdict() for row in own] if kind.row else own
    plain = {name: getattr(found, name) for name in _IN_THE_HEADER}
    return plain | {"rows": rows, "marks": list(found.marks)}


def _structure_arrays(found: MapStructure | str | None) -> dict[str, Array | None]:
    if not isinstance(found, MapStructure):
        return {}
    parts = {name: getattr(found, name) for name in _OF_POINTS} | found.marks
    return {f"structure/{name}": part for name, part in parts.items()}


def _get_structure(
    stored: dict[str, Any] | str | None, prefix: str, arrays: Mapping[str, Array]
) -> MapStructure | str | None:
    if not isinstance(stored, dict):
        return stored
    rows = {}
    for kind in KINDS:
        if kind.name in stored["rows"]:
            own = stored["rows"][kind.name]
            rows[kind.name] = [_as_row(kind.row, one) for one in own] if kind.row else own
    of_points: dict[str, Any] = {x: arrays.get(f"{prefix}structure/{x}") for x in _OF_POINTS}
    return MapStructure(
        **of_points,
        **{name: stored[name] for name in _IN_THE_HEADER if name in stored},
        rows=rows,
        marks={name: arrays[f"{prefix}structure/{name}"] for name in stored["marks"]},
    )


def _as_row(row: type[Any], fields: dict[str, Any]) -> Any:
    """Rebuild a row from its stored fields, whose tuples JSON has made into lists."""
    return row(**dict(zip(fields, _as_tuples(list(fields.values())), strict=True)))


def _get_mixing(entry: dict[str, Any]) -> list[Mixing] | None:
    return None if entry["mixing"] is None else [Mixing(**one) for one in entry["mixing"]]


def _get_markers(stored: list[Any]) -> tuple[Marker, ...]:
    return tuple(map(Marker._make, stored))


def _get_clusters(stored: list[Any] | None) -> ClusterFindings | None:
    if stored is None:
        return None
    names, sizes, pairs, *rest = stored
    return ClusterFindings(names, sizes, [Pair(*_as_tuples(pair)) for pair in pairs], *rest)


def _as_tuples(fields: list[Any]) -> list[Any]:
    return [tuple(x) if isinstance(x, list) else x for x in fields]

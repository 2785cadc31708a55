"""Headers, folders and pickled attributes of earlier releases -> today's. All is plain data."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from corank._core.privacy import NameUse, without_folders

# --- Saved runs ---

_OPTIONS_OF_FORMAT_2 = (
    *("k", "up_to_k", "weights", "sample", "tolerance", "seed", "ties", "controls", "scale"),
)


_LACKING_IN_HEADER: dict[str, Any] = {
    **dict.fromkeys(["clusters", "cluster_criteria"]),
    **dict.fromkeys(["names_are_private", "over_queries"], False),
    **dict.fromkeys(["cluster_markers", "checksums"], ()),
}
_LACKING_IN_ENTRY: dict[str, Any] = {"undecided": {}, "markers": ()}
# By today's name of each kind of finding: its name in format 4, and the fields of its rows.
_ROWS_WITHOUT_KEYS = {
    "junctions": (
        "junctions",
        ("first", "second", "links_on_map", "links_in_data", "first_regions", "second_regions"),
    ),
    "misplaced_among": ("misplaced", ("row", "in_data", "on_map")),
    "extents": ("extents", ("name", "in_data", "on_map")),
}
_FIELDS_OF_A_PAIR = 13  # in release 0.4


def current_header(header: dict[str, Any]) -> dict[str, Any]:
    if header["format_version"] == 1:
        unmeasured = dict.fromkeys(
            ["centroid_correlation", "triplet_accuracy", "density_correlation"]
        )
        header = header | dict.fromkeys(["n_queries", "found_clusters", "dimension"])
        header["embeddings"] = [
            e | {"layout": unmeasured, "controls": {}} for e in header["embeddings"]
        ]
        header |= {"format_version": 2, "controls": [], "provenance": {}}
    if header["format_version"] == 2:
        options, provenance = parted_options(header["provenance"])
        options |= {name: header[name] for name in ("k", "up_to_k", "seed", "ties")}
        header = header | {"options": options, "provenance": provenance}
        header |= {"format_version": 3, "dropped_rows": [], "explored": None, "ceiling": None}
        for group in ("embeddings", "controls"):
            header[group] = [e | {"structure": None, "mixing": None} for e in header[group]]
    if header["format_version"] <= 4:
        header = _header_of_format_5(header)
    return header


def _header_of_format_5(header: dict[str, Any]) -> dict[str, Any]:
    header = _LACKING_IN_HEADER | header | {"format_version": 5}
    header["provenance"] = current_provenance(header["provenance"])
    for group in ("embeddings", "controls"):
        entries = [_LACKING_IN_ENTRY | entry for entry in header[group]]
        header[group] = [e | {"structure": _structure_of_format_5(e["structure"])} for e in entries]
    if header["clusters"] is not None:
        names, sizes, pairs, merged = header["clusters"]
        header["clusters"] = [names, sizes, list(map(current_pair, pairs)), merged]
    if (explored := header["explored"]) is not None:  # a method's message may name its paths
        for key in ("failures", "warnings"):
            explored[key] = {name: without_folders(text) for name, text in explored[key].items()}
    return header


def current_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    """Add the facts for a methods section, which earlier releases picked by their words."""
    unsaid = ("chosen as the data", "left out as", "AnnData", "float", "NumPy array")
    inputs = []
    for read in provenance.get("inputs", []):
        notes = [re.sub(r" \([^()]*--[^()]*\)", "", note) for note in read["notes"]]
        facts = [note for note in notes if "mapped" not in note and not note.startswith(unsaid)]
        inputs.append({"role": "an input", "facts": facts} | read)
    return provenance | {"inputs": inputs}


def _structure_of_format_5(found: dict[str, Any] | str | None) -> dict[str, Any] | str | None:
    if not isinstance(found, dict):
        return found
    rows = {
        "copied_islands": found.get("copied_islands", []),
        "gaps": [gap | {"is_indirect": _is_indirect(gap["evidence"])} for gap in found["gaps"]],
        "overlaps": found["overlaps"],
    }
    for name, (earlier_name, fields) in _ROWS_WITHOUT_KEYS.items():
        rows[name] = [dict(zip(fields, row, strict=True)) for row in found.get(earlier_name, [])]
    return {
        "island_names": found["island_names"],
        "population_names": found["population_names"],
        "rows": rows,
        "marks": ["misplaced", "bridging"] if "damage" in found else ["misplaced"],
        "incomplete": [] if found["has_all_gaps"] else ["gaps"],
        **_as_shares(found.get("damage")),
    }


def _is_indirect(evidence: str) -> bool:
    """Up to release 0.4, only its words told that a gap is closed by way of other points."""
    return "other points" in evidence


def _as_shares(damage: Sequence[float] | None) -> dict[str, Any]:
    affected, *shares = damage or [math.nan] * len(Damage._fields)
    kinds = ("gaps", "overlaps", "junctions", "misplaced_among")
    return {"affected": affected, "shares": dict(zip(kinds, shares, strict=True))}


def current_pair(fields: Sequence[Any]) -> Sequence[Any]:
    """Add `is_indirect` to a pair of clusters of release 0.4, from the words of its evidence."""
    if len(fields) > _FIELDS_OF_A_PAIR:
        return fields
    return [*fields, "other clusters" in fields[3]]


def parted_options(provenance: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Format 2 kept the options within the provenance, beside those of `explore`."""
    further = dict(provenance.get("options", {}))
    options = {name: further.pop(name) for name in _OPTIONS_OF_FORMAT_2 if name in further}
    kept = {
        key: provenance[key]
        for key in provenance.keys() & {"inputs", "command", "remarks", "spread"}
    }
    # Its table of an exploration counts each setting's runs in the second column.
    repeated = [(name, runs) for name, runs, *_ in kept.get("spread", [])[1:] if runs != "1"]
    seeds = [f"{name} ran with {runs} seeds, of which we show the best." for name, runs in repeated]
    kept["remarks"] = [*kept.get("remarks", []), *seeds]
    return options, kept | {"further_options": further, "is_recorded": bool(provenance)}


# --- Checkpoints ---


def current_checkpoint_header(header: dict[str, Any]) -> dict[str, Any]:
    """Before format 4 a checkpoint kept no plan, which then follows from the format it began in."""
    version = header["format_version"]
    if version >= 4:
        return header
    began_in_first = version == 1 or header.get("first_format", False)
    began_before_third = version < 3 or header.get("earlier_rules", False)
    options = {"controls": False} | header["options"]
    plan = {
        "allows_controls": not began_in_first,
        "has_controls": options["controls"],
        "has_angular_controls": not began_before_third,
        "has_query_grid": not began_before_third,
    }
    return {"labels": None} | header | {"options": options, "plan": plan, "controls": None}


# --- Pickled attributes ---


class Damage(NamedTuple):
    """The shares of a map's points in false structure, as release 0.4 pickled them."""

    affected: float
    torn: float
    mixed: float
    joined: float
    misplaced: float


def current_structure(state: dict[str, Any]) -> dict[str, Any]:
    """Up to release 0.4, each kind of finding had an attribute of its own."""
    if "rows" in state:
        return state
    same = ("islands", "populations", "tested", "island_names", "population_names")
    gaps = [gap._replace(is_indirect=_is_indirect(gap.evidence)) for gap in state["gap_list"]]
    marks = {name: state.get(name) for name in ("misplaced", "bridging")}
    return {
        **{name: state[name] for name in same},
        "regions": state.get("regions"),
        "rows": {
            "copied_islands": list(state.get("copied_islands", ())),
            "gaps": gaps,
            "overlaps": state["overlap_list"],
            "junctions": list(state.get("junction_list", ())),
            "misplaced_among": list(state.get("misplaced_list", ())),
            "extents": list(state.get("extent_list", ())),
        },
        "marks": {name: mask for name, mask in marks.items() if mask is not None},
        "incomplete": [] if state["has_all_gaps"] else ["gaps"],
        **_as_shares(state.get("damage")),
    }


def current_table(state: dict[str, Any]) -> dict[str, Any]:
    """Up to release 0.3 the readers' fields began with an underscore, and 0.4 had no `name_use`."""
    renamed = {"_metric": "noted_metric"}
    state = {renamed.get(key, key.lstrip("_")): value for key, value in state.items()}
    is_private = state.pop("names_are_private", False)
    name_use = NameUse.MATCHING if is_private else NameUse.EVERYWHERE
    state.pop("whole_columns", None)
    return {"covariates": {}, "doubts": [], "name_use": name_use} | state


def current_benchmark(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.3 kept neither the metric nor the dimension, and 0.4 no curves and one K.

    What both called layout is `distance_correlation`. Their merits used the layout of today, but
    only in straight lines.
    """
    if "_sizes" in state:
        return state
    rows = []
    for row in state["_rows"]:
        if "layout" in row:
            straight = max(2 * (row["triplet_accuracy"] or 0.0) - 1, 0.0)
            row = row | {"distance_correlation": row["layout"], "layout": straight}
        rows.append(row)
    added = {"_rows": rows, "_sizes": (state["k"],), "_curves": {}, "_classes": {}}
    return {"_metrics": [], "_n_components": None} | state | added


# --- Folders ---

# The summaries of an exploration of release 0.2, each with what its first bytes match.
_SUMMARIES = {
    "best.csv": rb"(id,)?axis_1(,axis_\d+)*\r\n",
    "scores.json": rb'\{\n  "format_version": 1,\n  "corank_version": "0\.2\.',
    "points.csv": rb"row,embedding,k,q_nx,",
    "run.npz": rb"(?s)PK.{28}header\.npy",
    "report.html": rb"<!doctype html>\n<!-- corank report -->",
}
_COORDINATES = rb"(id,)?([a-z-]+)_1(,\2_\d+)*\r\n"


def explored_without_ledger(folder: Path) -> list[str]:
    """List the files that release 0.2 wrote: they start as ours, and precede their report."""

    def starts_as_ours(file: str) -> bool:
        if not (folder / file).is_file():
            return False
        with (folder / file).open("rb") as content:
            return bool(re.match(_SUMMARIES.get(file, _COORDINATES), content.read(4096)))

    if not (starts_as_ours("scores.json") and starts_as_ours("report.html")):
        return []
    finished = (folder / "report.html").stat().st_mtime
    runs = (f"embeddings/{path.name}" for path in folder.glob("embeddings/*"))
    return [
        file
        for file in [*_SUMMARIES, *runs]
        if starts_as_ours(file) and (folder / file).stat().st_mtime <= finished
    ]


def paths_of_benchmark_run(header: dict[str, Any]) -> dict[str, str] | None:
    """Give the checksum of each of the user's files by its path, as only format 1 has them."""
    return header.get("files", {}) if header["format_version"] == 1 else None

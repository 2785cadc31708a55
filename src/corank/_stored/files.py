"""Whatever an earlier release stored -> today's form. tests/released holds a file of each kind.

`import corank` imports this, so that old pickles find their classes. It must stay light.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corank._assess.record import Record
    from corank._assess.scores import Scores, StoredCurves


# --- Saved runs ---

_OPTIONS_OF_FORMAT_2 = (
    *("k", "up_to_k", "weights", "sample", "tolerance", "seed", "ties", "controls", "scale"),
)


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
    return header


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


def completed(record: "Record", version: int) -> "Record":
    """With what follows from an older run, but was not stored in it."""
    import numpy as np

    from corank._assess.scores import tie_warning
    from corank._core.linear import sample_rows

    run = record.run
    drawn = record.run.detail
    if drawn is not None and drawn.even is None and len(drawn.points) < run.n_points:
        even = sample_rows(run.n_points, 10_000, np.random.default_rng(0))  # as format 2 drew them
        record = record.with_run(detail=replace(drawn, even=np.isin(drawn.points, even)))
    if version == 3:
        embeddings = {name: _with_damage(one) for name, one in record.embeddings.items()}
        return replace(record, embeddings=embeddings)
    if version > 3:
        return record
    effects = ((name, scores.scalars.tie_effect) for name, scores in record.embeddings.items())
    warnings = list(filter(None, (tie_warning(name, effect) for name, effect in effects)))
    return replace(record, provenance=replace(record.provenance, warnings=warnings))


def _with_damage(scores: "Scores") -> "Scores":
    """As release 0.3 counted it, so that an exploration keeps its merits."""
    import numpy as np

    from corank._assess.findings.structure import MapStructure
    from corank._core.graph.tuning import FALSE

    if not isinstance(found := scores.structure, MapStructure):
        return scores
    islands = np.bincount(found.islands)
    n = len(found.islands)
    torn = sum(islands[list(one)].sum() - islands[list(one)].max() for one in found.linked(FALSE))
    sizes: dict[int | str, int] = dict(enumerate(np.bincount(found.populations).tolist()))
    if (labels := scores.run.labels) is not None and scores.run.class_sizes is not None:
        sizes |= zip(labels.names, scores.run.class_sizes.tolist(), strict=False)
    mixed: dict[int | str, float] = {}  # a group may lie among several others
    for overlap in found.overlap_list:
        points = overlap.mixed_in_map * sizes[overlap.first]
        mixed[overlap.first] = max(mixed.get(overlap.first, 0.0), points)
    misplaced = found.misplaced.sum() / found.tested.sum()
    shares = np.array([torn / n, min(sum(mixed.values()) / n, 1), 0, misplaced])
    damage = Damage(float(1 - np.prod(1 - shares)), *shares.tolist())
    return replace(scores, structure=replace(found, damage=damage))


def with_means_of_r_nx(curves: "StoredCurves") -> "StoredCurves":
    """Format 1 lacks them. They follow from r_nx as far as it has every K."""
    import numpy as np

    from corank._core.measures.criteria import AREA, MEAN
    from corank._core.measures.sums import running_mean

    r_nx = curves.values["r_nx"]
    whole = r_nx[curves.k[: len(r_nx)] == np.arange(1, len(r_nx) + 1)]
    means = {AREA: running_mean(whole, -1), MEAN: running_mean(whole, 0)}
    return curves._replace(
        values={**curves.values, **{n: v for n, v in means.items() if n not in curves.values}}
    )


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

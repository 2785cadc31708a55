"""An embedding's scores as DataFrames: by point, by class and by K."""

from typing import Any

import numpy as np
import pandas as pd

from corank._assess.findings.find import columns_of_points
from corank._assess.findings.structure import MapStructure
from corank._assess.scores import SHUFFLED, Run, Scores
from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.measures.intervals import ENDLESS, margins
from corank._core.problem import Labels
from corank._show.curve import bounds

_TOO_SMALL = 0.5  # a class that keeps this much when it is shuffled has no inner order to lose


def scored_rows(scores: Scores) -> Array:
    """The rows that `by_point` has scores for."""
    return np.arange(scores.run.population) if scores.every_point else scores.run.rows


def by_point(scores: Scores, k: int | None = None) -> pd.DataFrame:
    """Tabulate the points' scores at K.

    With every point's scores, auc is still known only for the sample.
    """
    frame = _by_scored_row(scores, k)
    if (judged := scores.relevance) is None:
        return frame
    size = min(scores.run.k[scores.run.position_of(k)], judged.depth)
    of_all = np.full((2, scores.run.population), np.nan)  # for queries without a judgement too
    of_all[:, judged.queries] = judged.by_query("ndcg", size)
    full, own = of_all[:, scored_rows(scores)]
    return frame.assign(ndcg=own, full_ndcg=full)


def _by_scored_row(scores: Scores, k: int | None) -> pd.DataFrame:
    ranked = _by_ranked_row(scores, k)
    if not scores.every_point:
        return ranked
    run = scores.run
    position = scores.run.position_of(k)
    columns = {name: values[:, position] for name, values in scores.every_point.items()}
    if "auc" in ranked:
        columns["auc"] = np.full(run.population, np.nan)
        columns["auc"][run.rows] = ranked["auc"]
    return pd.DataFrame(columns, index=run.all_row_names)


def _by_ranked_row(scores: Scores, k: int | None) -> pd.DataFrame:
    run = scores.run
    position = scores.run.position_of(k)
    columns = {name: values[:, position] for name, values in scores.point_scores.items()}
    if run.up_to_k is None:
        columns["auc"] = scores.point_areas
    return pd.DataFrame(columns, index=run.rows if run.row_names is None else run.row_names)


def structure_columns(scores: Scores) -> dict[str, Array]:
    """Gather the structure's columns, for all points. An embedding without one has none."""
    found = scores.structure
    return columns_of_points(found) if isinstance(found, MapStructure) else {}


def by_k(scores: Scores) -> pd.DataFrame:
    written = scores.written_k
    columns = {}
    for name in scores.names_over_k:
        curve = scores[name]
        k = written[written <= curve.k[-1]]
        positions = np.searchsorted(curve.k, k)
        columns[name] = pd.Series(curve.values[positions], k)
        if scores.run.has_intervals:
            low, high = bounds(curve, positions)
            columns |= {f"{name}_low": pd.Series(low, k), f"{name}_high": pd.Series(high, k)}
    return pd.DataFrame(columns).rename_axis("k")


def by_class(scores: Scores, k: int | None = None) -> pd.DataFrame:
    labels = scores.run.labels
    sizes = scores.run.class_sizes
    if labels is None or sizes is None:
        raise InputError("This run has no labels. Run again with labels=.")
    points = _with_added_rows(scores, k)
    codes = _class_codes(scores.run, labels)
    groups = points.groupby(codes)
    frame = groups.mean().reindex(range(len(sizes)))
    frame.insert(0, "n_points", sizes)
    frame.insert(1, "n_sampled", np.bincount(codes, minlength=len(sizes)))
    if scores.run.has_intervals:
        ends: Any = np.full((2, len(sizes), points.shape[1]), np.nan)
        terms = points.to_numpy()
        for code, rows in groups.indices.items():
            population = ENDLESS if scores.run.over_queries else sizes[code]
            reach = margins(terms[rows], population)
            mean = terms[rows].mean(axis=0)
            ends[:, code] = mean - reach.below, np.minimum(mean + reach.above, 1)
        for c, name in enumerate(points):
            frame[f"{name}_low"], frame[f"{name}_high"] = ends[:, :, c]
    if shuffled := scores.control(SHUFFLED):  # points without a label are not shuffled
        own_codes = _class_codes(shuffled.run, shuffled.run.labels or labels)
        kept = _with_added_rows(shuffled, k)["q_nx"].groupby(own_codes).mean()
        frame["q_nx_shuffled"] = kept.reindex(range(len(labels.names)))
    frame.index = pd.Index([*labels.names, ""], name="label")
    return frame if sizes[-1] else frame.iloc[:-1]


def worst_first(classes: pd.DataFrame) -> pd.DataFrame:
    """Sort the classes by what each keeps of the neighbours that shuffling loses.

    Small classes lose few, so they come last.
    """
    baseline = classes.reindex(columns=["q_nx_shuffled"]).iloc[:, 0].fillna(0)
    lead = (classes["q_nx"] - baseline) / (1 - baseline.where(baseline < _TOO_SMALL))
    return classes.iloc[np.argsort(lead.to_numpy(), kind="stable")]


def _class_codes(run: Run, labels: Labels) -> Array:
    """The class of each ranked and each added row. Those without a label have the last code."""
    codes = np.where(labels.codes < 0, len(labels.names), labels.codes)
    return codes if run.added_classes is None else np.r_[codes, run.added_classes]


def _with_added_rows(scores: Scores, k: int | None) -> pd.DataFrame:
    points = _by_ranked_row(scores, k).reset_index(drop=True)
    position = scores.run.position_of(k)
    if not scores.added_scores:
        return points
    added = pd.DataFrame(
        {name: values[:, position] for name, values in scores.added_scores.items()}
    )
    return pd.concat([points, added.filter(points.columns)], ignore_index=True)

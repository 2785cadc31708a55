"""A result's numbers as tables of text, for the terminal, the notebook and papers."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from corank._base.text import visible
from corank._measures.criteria import KNN_GAIN, MEAN
from corank._record.curve import Curve, Interval
from corank._results.results import Assessment, Comparison, Difference, _Result

DOUBTFUL = "*"
NO_LABEL = "(no label)"
MOST_CLASSES = 20  # in the terminal; the worst served come first
Rows = list[list[str]]  # the first is the header


class Cell(NamedTuple):
    value: Any
    style: str = ""
    interval: Interval | None = None
    holds: bool = True

    def __str__(self) -> str:
        if self.value is None:
            return "-"
        if self.interval is None:
            return visible(format(self.value, self.style))
        # The longer side, rounded up: an interval is never shown narrower than it is.
        digit = 10.0 ** -(int(self.style[-2]) + 2 * self.style.endswith("%"))
        longer = max(self.value - self.interval[0], self.interval[1] - self.value)
        reach = format(math.ceil(longer / digit) * digit, self.style.lstrip("+"))
        return f"{self.value:{self.style}} ±{reach}{' ' if self.holds else DOUBTFUL}"


class Column(NamedTuple):
    title: str
    key: str  # in CSV
    cell: Callable[[Assessment, int], Cell]
    by_k: bool = True


def _at(curve: Curve, k: int, style: str) -> Cell:
    if k > curve.k[-1]:
        return Cell(None)
    if curve._band is None:
        return Cell(curve.at(k), style)
    return Cell(curve.at(k), style, curve.interval(k), curve.interval_holds(k))


def _of_curve(title: str, name: str, style: str) -> Column:
    return Column(title, name, lambda a, k: _at(a._scores.curve(name), k, style))


def _area(a: Assessment, _: int) -> Cell:
    interval = None if a.exact else a._area_interval()
    return Cell(a._scores.scalars.area, ".3f", interval, bool(a._area_margins().holds))


def _mean(a: Assessment, _: int) -> Cell:
    return (
        Cell(None) if a.mean_r_nx is None else _at(a._scores.curve(MEAN), a._run.n_ranks - 1, ".3f")
    )


def _of_layout(title: str, name: str, style: str) -> Column:
    return Column(title, name, lambda a, _: Cell(getattr(a.layout, name), style), False)


K = Column("K", "k", lambda _, k: Cell(k, ","))
METRIC = Column("metric", "metric", lambda a, _: Cell(a._scores.embedding.metric), False)
CRITERIA = [
    _of_curve("kept", "q_nx", ".1%"),
    _of_curve("trustworthiness", "trustworthiness", ".4f"),
    _of_curve("continuity", "continuity", ".4f"),
    _of_curve("crush/tear", "b_nx", "+.3f"),
]
LAYOUT = [
    _of_layout("cluster distances", "centroid_correlation", ".2f"),
    _of_layout("triplets", "triplet_accuracy", ".1%"),
    _of_layout("density", "density_correlation", ".2f"),
    _of_layout("cluster sizes", "size_agreement", ".2f"),
]
KNN = [_of_curve("same label", "knn_accuracy", ".1%"), _of_curve("gain", KNN_GAIN, "+.1%")]


def ranked(result: _Result) -> dict[str, Assessment]:
    if isinstance(result, Comparison):
        return {name: result[name] for name in result.ranking}
    return dict(result._named())


def differences(result: _Result) -> dict[tuple[str, str], Difference]:
    """For each pair, the better one first."""
    if not isinstance(result, Comparison):
        return {}
    return {pair: result.difference(*pair) for pair in combinations(result.ranking, 2)}


def shortlist_lengths(a: Assessment, k: int) -> list[int]:
    known = a.recall(k).k
    return [k * times for times in (1, 2, 5, 10, 100) if _is_among(k * times, known)]


def _is_among(value: int, rising: Any) -> bool:
    return bool(value <= rising[-1] and rising[np.searchsorted(rising, value)] == value)


def _area_column(result: _Result) -> Column:
    limit = result._run.up_to_k
    return Column(
        *(("auc", "auc") if limit is None else (f"auc to K={limit}", "area")), _area, False
    )


def _shortlist_column(target: float) -> Column:
    return Column(
        f"L for {100 * target:g}%",
        "shortlist",
        lambda a, k: Cell(a.shortlist(k, target=target), ","),
    )


def _recall_column(times: int) -> Column:
    def cell(a: Assessment, k: int) -> Cell:
        known = k * times in shortlist_lengths(a, k)
        return _at(a.recall(k), k * times, ".1%") if known else Cell(None)

    return Column("recall" if times == 1 else f"in {times}K", f"recall_{times}k", cell)


def _has_gain(result: _Result) -> bool:
    return KNN_GAIN in next(iter(result._named().values()))._scores.curve_names


def _metrics_differ(result: _Result) -> bool:
    return len({a._scores.embedding.metric for a in result._named().values()}) > 1


def _lines(named: dict[str, Assessment], columns: list[Column]) -> Iterator[list[str]]:
    for name, a in named.items():
        for place, k in enumerate(a.k if K in columns else a.k[:1]):
            cells = (str(c.cell(a, k)) if c.by_k or not place else "" for c in columns)
            yield ["" if place else visible(name), *cells]


def _table(
    title: str, own: dict[str, Assessment], controls: dict[str, Assessment], columns: list[Column]
) -> Rows:
    rows = [[title, *(column.title for column in columns)], *_lines(own, columns)]
    if controls:
        rows += [["controls:", *[""] * len(columns)], *_lines(controls, columns)]
    return rows


def tables(result: _Result, target: float) -> list[Rows]:
    """Recall comes first where an embedding is too wide to look at."""
    groups, found = (ranked(result), result.controls), []
    own, controls = (
        {n: a for n, a in g.items() if a._scores.embedding.is_for_search} for g in groups
    )
    if own:
        recalls = [_recall_column(times) for times in (1, 2, 10)]
        found.append(
            _table("search", own, controls, [METRIC, K, *recalls, _shortlist_column(target)])
        )
    metric = [METRIC] * _metrics_differ(result)
    found.append(_table("embedding", *groups, [*metric, _area_column(result), K, *CRITERIA]))

    own, controls = (
        {n: a for n, a in g.items() if not a._scores.embedding.is_for_search} for g in groups
    )
    known = [c for c in LAYOUT if any(c.cell(a, 0).value is not None for a in own.values())]
    if known:
        found.append(_table("layout", own, controls, known))
    if _has_gain(result):
        found.append(_table("labels", *groups, [K, *KNN]))
    if result._run.labels is not None:
        found.append(class_table(result, MOST_CLASSES))
    return found


def class_table(result: _Result, most: int) -> Rows:
    frames = {name: a.classes() for name, a in ranked(result).items()}
    first = next(iter(frames.values())).sort_values("q_nx", kind="stable")
    counts = ["n_points"] if result.exact else ["n_points", "n_sampled"]
    noun = "queries" if result.n_queries else "points"
    rows = [
        [
            f"kept of {result.k[0]:,}, by class",
            *[noun, "sampled"][: len(counts)],
            *map(visible, frames),
        ]
    ]
    for label in first.index[:most]:
        shares = (frame.at[label, "q_nx"] for frame in frames.values())
        rows.append(
            [
                visible(label or NO_LABEL),
                *(f"{first.at[label, name]:,}" for name in counts),
                *(f"{share:.1%}" if share == share else "-" for share in shares),
            ]
        )
    return rows


def report_columns(result: _Result, target: float) -> list[Column]:
    """K has a control of its own there, and shortlists are known for the first K."""
    first = Column(
        f"L for {100 * target:g}%", "shortlist", lambda a, _: Cell(a.shortlist(target=target), ",")
    )
    return [
        first if column.key == "shortlist" else column
        for column in paper_columns(result, target)
        if column.key not in ("k", "auc_up_to", "mean_r_nx")
    ]


def paper_columns(result: _Result, target: float) -> list[Column]:
    named = result._named().values()
    search = any(a._scores.embedding.is_for_search for a in named)
    return [
        *[METRIC] * (search or _metrics_differ(result)),
        _area_column(result),
        *[Column("mean r_nx", "mean_r_nx", _mean, False)] * (result._run.up_to_k is None),
        K,
        _of_curve("auc up to K", "auc_up_to", ".3f"),
        *CRITERIA,
        *[_shortlist_column(target)] * search,
        *[KNN[1]._replace(title="KNN gain")] * _has_gain(result),
        *(c for c in LAYOUT if any(c.cell(a, 0).value is not None for a in named)),
    ]

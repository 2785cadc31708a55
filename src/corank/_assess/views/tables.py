"""A record's numbers as tables of text, for the terminal, the notebook, the page and papers."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from corank._assess.findings.batches import mixing_table
from corank._assess.findings.find import kinds_in
from corank._assess.findings.gaps import count_false_gaps
from corank._assess.findings.misplaced import misplaced_in_all
from corank._assess.findings.overlaps import overlaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.findings.tears import tears_of
from corank._assess.record import Record
from corank._assess.scores import Scores
from corank._core.measures.criteria import AREA, CRITERIA, IN_READING_ORDER, KNN_GAIN, Criterion
from corank._core.measures.intervals import Estimate
from corank._core.text import visible
from corank._show.curve import estimate_at
from corank._show.tables import DOUBTFUL, Cell, Rows, Sheet, as_markup

_MOST_FINDINGS = 20  # rows of a table; `structure.gaps` and the JSON have all
NO_LABEL = "(no label)"
MOST_CLASSES = 20  # in the terminal; the worst served come first
Group = dict[str, Scores]


class ScoreColumn(NamedTuple):
    title: str
    key: str  # in CSV
    cell: Callable[[Scores, int], Cell]
    by_k: bool = True
    meaning: str = ""


def _cell(estimate: Estimate | None, style: str) -> Cell:
    if estimate is None:
        return Cell(None)
    return Cell(estimate.value, style, estimate.interval, estimate.holds)


def _of_criterion(criterion: Criterion, title: str | None = None) -> ScoreColumn:
    def cell(scores: Scores, k: int) -> Cell:
        return _cell(scores.at(criterion.name, k), criterion.style)

    return ScoreColumn(
        title or criterion.title or "", criterion.name, cell, meaning=criterion.meaning
    )


def _of_layout(title: str, name: str, style: str, meaning: str) -> ScoreColumn:
    def cell(scores: Scores, _: int) -> Cell:
        return Cell(getattr(scores.layout, name), style)

    return ScoreColumn(title, name, cell, by_k=False, meaning=meaning)


K = ScoreColumn("K", "k", lambda _, k: Cell(k, ","))

METRIC = ScoreColumn("metric", "metric", lambda scores, _: Cell(scores.space.metric), by_k=False)

MEAN = ScoreColumn(
    "mean r_nx", "mean_r_nx", lambda scores, _: _cell(scores.mean_r_nx, ".3f"), by_k=False
)

LAYOUT = [
    _of_layout(
        "cluster distances",
        "centroid_correlation",
        ".2f",
        "The rank correlation of the distances between clusters, here and in the data.",
    ),
    _of_layout(
        "nearer stays nearer",
        "triplet_accuracy",
        ".1%",
        "How often the nearer of two random points stays the nearer. Chance gets 50%.",
    ),
    _of_layout(
        "density",
        "density_correlation",
        ".2f",
        "The rank correlation of how crowded each point's place is, here and in the data.",
    ),
    _of_layout(
        "cluster spreads",
        "size_agreement",
        ".2f",
        "1 if the clusters are as loose or tight, against each other, as in the data.",
    ),
]


def _of_structure(title: str, number: Callable[[MapStructure], int]) -> ScoreColumn:
    def cell(scores: Scores, _: int) -> Cell:
        return Cell(
            number(scores.structure) if isinstance(scores.structure, MapStructure) else None, ","
        )

    return ScoreColumn(title, title.replace(" ", "_"), cell, by_k=False)


_BATCHES = ScoreColumn(
    "batch mixing",
    "batch_mixing",
    lambda scores, _: Cell(scores.mixing[0].answer if scores.mixing else None),
    by_k=False,
)


def _misplaced(scores: Scores, _: int) -> Cell:
    if not isinstance(found := scores.structure, MapStructure):
        return Cell(None)
    number = misplaced_in_all(found)
    return Cell(number, ",") if found.tested.all() else Cell(f"about {number:,}")


_TEARS = _of_structure("tears", lambda found: len(tears_of(found)))
_FAULTS = [
    _of_structure("false gaps", count_false_gaps),
    _of_structure("overlaps", lambda found: len(overlaps_of(found))),
    ScoreColumn("misplaced", "misplaced", _misplaced, by_k=False),
]


def shortlist_lengths(scores: Scores, k: int) -> list[int]:
    return [k * times for times in (1, 2, 5, 10, 100) if k * times in scores.recall(k).k]


def _criteria(record: Record, *, of_labels: bool) -> list[ScoreColumn]:
    shown = (c for c in IN_READING_ORDER if c.title and c.needs_labels == of_labels)
    everyone = record.embeddings.values()
    return [_of_criterion(c) for c in shown if any(scores.has(c.name) for scores in everyone)]


def _layout(group: Group) -> list[ScoreColumn]:
    return [
        c for c in LAYOUT if any(c.cell(scores, 0).value is not None for scores in group.values())
    ]


def _area_column(record: Record) -> ScoreColumn:
    limit = record.run.up_to_k
    sizes = "all sizes K" if limit is None else f"the sizes up to {limit:,}"
    return ScoreColumn(
        title="auc" if limit is None else f"auc to K={limit}",
        key="auc" if limit is None else "area",
        cell=lambda scores, _: _cell(scores.area, ".3f"),
        by_k=False,
        meaning=f"One score over {sizes}: 1 is perfect, and 0 is what chance gets.",
    )


def _shortlist_column(record: Record) -> ScoreColumn:
    def cell(scores: Scores, k: int) -> Cell:
        return Cell(scores.shortlist(k) if k in record.run.k else None, ",")

    target = f"{100 * record.run.options.target:g}%"
    meaning = f"How many candidates a search must fetch to hold {target} of the true K nearest."
    return ScoreColumn(f"shortlist for {target}", "shortlist", cell, meaning=meaning)


def _recall_column(record: Record, times: int) -> ScoreColumn:
    def cell(scores: Scores, k: int) -> Cell:
        is_known = k in scores.run.k and k * times in shortlist_lengths(scores, k)
        return _cell(estimate_at(scores.recall(k), k * times) if is_known else None, ".1%")

    meaning = f"The share of the true K nearest that a shortlist of {times} times K holds."
    title = "recall"
    if times > 1:
        first, *others = record.run.k
        title = f"in {times} times K" if others else f"in {times * first:,}"
    return ScoreColumn(title, f"recall_{times}k", cell, meaning=meaning)


def _relevance_columns(record: Record) -> list[ScoreColumn]:
    def column(title: str, name: str, style: str, meaning: str) -> ScoreColumn:
        def cell(scores: Scores, k: int) -> Cell:
            if scores.relevance is None or k > scores.relevance.depth:
                return Cell(None)
            return _cell(scores.relevance.estimates(k).get(name), style)

        return ScoreColumn(title, name, cell, meaning=meaning)

    if record.first.relevance is None:
        return []
    return [
        column(
            "nDCG", "ndcg", ".3f", "How relevant the first K results are. The best order gets 1."
        ),
        column("full nDCG", "full_ndcg", ".3f", "The nDCG of a search in the data itself."),
        column("MRR", "mrr", ".3f", "The mean of 1 / the rank of the first relevant result."),
        column("full MRR", "full_mrr", ".3f", "The MRR of a search in the data itself."),
    ]


def _what_differs(record: Record) -> list[ScoreColumn]:
    """List the columns of the source and the metric, if the embeddings differ in them."""
    metrics = {scores.space.metric for scores in record.embeddings.values()}
    return [
        *([_source_column(record)] if record.parts else []),
        *([METRIC] if len(metrics) > 1 else []),
    ]


def _source_column(record: Record) -> ScoreColumn:
    def cell(scores: Scores, _: int) -> Cell:
        return Cell(visible(record.source_name(scores)))

    meaning = "What the map was made from. Compare only the scores of one source."
    return ScoreColumn("source", "source", cell, by_k=False, meaning=meaning)


def _lines(group: Group, columns: list[ScoreColumn]) -> Iterator[list[str]]:
    has_k = any(column.key == K.key for column in columns)
    for name, scores in group.items():
        for place, k in enumerate(scores.run.k if has_k else scores.run.k[:1]):
            cells = (str(c.cell(scores, k)) if c.by_k or not place else "" for c in columns)
            yield ["" if place else visible(name), *cells]


def _table(title: str, own: Group, controls: Group, columns: list[ScoreColumn]) -> Rows:
    rows = [[title, *(column.title for column in columns)], *_lines(own, columns)]
    if controls:
        rows += [["controls:", *[""] * len(columns)], *_lines(controls, columns)]
    return rows


def score_tables(record: Record) -> list[Rows]:
    """List the tables of scores. Recall comes first where an embedding is too wide to look at."""

    def groups(*, for_search: bool) -> tuple[Group, Group]:
        own, controls = (
            {name: scores for name, scores in group.items() if scores.is_for_search == for_search}
            for group in (record.ranked, record.controls)
        )
        return own, controls

    shown = []
    if groups(for_search=True)[0]:
        columns = [
            METRIC,
            K,
            *(_recall_column(record, times) for times in (1, 2, 10)),
            _shortlist_column(record),
        ]
        shown.append(_table("search", *groups(for_search=True), columns))
    if columns := _relevance_columns(record):
        shown.append(_table("relevance", record.ranked, {}, [K, *columns]))
    columns = [
        *_what_differs(record),
        _area_column(record),
        K,
        *_criteria(record, of_labels=False),
    ]
    shown.append(_table("embedding", record.ranked, record.controls, columns))
    if columns := _layout(groups(for_search=False)[0]):
        shown.append(_table("layout", *groups(for_search=False), columns))
    if columns := _criteria(record, of_labels=True):
        shown.append(_table("labels", record.ranked, record.controls, [K, *columns]))
    if record.run.labels is not None:
        shown.append(class_table(record, MOST_CLASSES))
    return shown


def short_table(record: Record, controls: Group) -> Rows:
    """Put all embeddings in one table, with no word that needs the manual."""
    own = record.embeddings.values()
    sizes = record.run.k
    has_search = any(scores.is_for_search for scores in own)
    faults = _FAULTS
    if any(scores.source.is_assumed for scores in own):
        faults = [_FAULTS[0]._replace(title="extra gaps"), *_FAULTS[1:]]
    if any(_TEARS.cell(scores, 0).value for scores in own):
        faults = [faults[0], _TEARS, *faults[1:]]
    kept = "kept" if len(sizes) > 1 else f"{sizes[0]:,} nearest kept"
    columns = [
        *_what_differs(record),
        _area_column(record)._replace(title="score"),
        *([K._replace(title="nearest")] if len(sizes) > 1 else []),
        _of_criterion(CRITERIA["q_nx"], kept),
        *([_shortlist_column(record)] if has_search else []),
        *_relevance_columns(record)[:1],
        *(faults if any(isinstance(scores.structure, MapStructure) for scores in own) else []),
        *([_BATCHES] if record.first.mixing else []),
    ]
    rows = [["embedding", *(column.title for column in columns)], *_lines(record.ranked, columns)]
    for name, scores in controls.items():  # the column of sources says whose each is
        rows += _lines({f"({name.partition(' for ')[0]})": scores}, columns)
    return rows


def class_table(record: Record, most: int, *, names_controls: bool = False) -> Rows:
    """Tabulate what each class keeps. Where the table may be cut, a control names its embedding."""
    from corank._assess.frames import by_class, worst_first

    run = record.run
    frames = {name: by_class(scores) for name, scores in record.recommended_first.items()}
    first = worst_first(next(iter(frames.values())))
    counts = {"n_points": "queries" if run.n_queries else "points"}
    counts |= {} if run.exact else {"n_sampled": "sampled"}
    shown = [
        (title, frame[key])
        for name, frame in frames.items()
        for key, title in (
            ("q_nx", visible(name)),
            ("q_nx_shuffled", f"{visible(name)} shuffled" if names_controls else "shuffled"),
        )
        if key in frame
    ]
    rows = [[f"kept of {run.k[0]:,}, by class", *counts.values(), *(title for title, _ in shown)]]
    for label in first.index[:most]:
        shares = (column[label] for _, column in shown)
        rows.append(
            [
                visible(label or NO_LABEL),
                *(f"{first.at[label, name]:,}" for name in counts),
                *("-" if math.isnan(share) else f"{share:.1%}" for share in shares),
            ]
        )
    return rows


def report_columns(record: Record) -> list[ScoreColumn]:
    """List the columns of the report's table.

    K is not among them, since it has a control of its own there.
    """
    return [column for column in paper_columns(record) if column.key not in (K.key, AREA, MEAN.key)]


def paper_columns(record: Record) -> list[ScoreColumn]:
    has_search = any(scores.is_for_search for scores in record.embeddings.values())
    return [
        *_what_differs(record),
        *([METRIC] if has_search and METRIC not in _what_differs(record) else []),
        _area_column(record),
        *([MEAN] if record.run.up_to_k is None else []),
        K,
        _of_criterion(CRITERIA[AREA], "auc up to K"),
        *_criteria(record, of_labels=False),
        *(
            [_shortlist_column(record), *(_recall_column(record, times) for times in (2, 10))]
            if has_search
            else []
        ),
        *_relevance_columns(record),
        *([_of_criterion(CRITERIA[KNN_GAIN], "KNN gain")] if record.first.has(KNN_GAIN) else []),
        *_layout(record.embeddings),
    ]


def as_table(record: Record, format: str) -> str:
    columns = paper_columns(record)
    is_csv = format == "csv"

    def rows(group: Group, *, of_controls: bool) -> list[list[Cell]]:
        suffix = " (control)" if of_controls and not is_csv else ""
        mark = [Cell(of_controls)]
        return [
            [Cell(name + suffix), *(c.cell(scores, k) for c in columns), *(mark if is_csv else [])]
            for name, scores in group.items()
            for k in scores.run.k
        ]

    groups = [rows(record.ranked, of_controls=False), rows(record.controls, of_controls=True)]
    cells = [cell for group in groups for row in group for cell in row if cell.interval]
    whence = "for queries to come" if record.run.over_queries else "from a sample of the rows"
    note = f"± gives 95% intervals {whence}." if cells else ""
    if not all(cell.holds for cell in cells):
        note += f" {DOUBTFUL} marks one that may be too narrow."
    titles = ["embedding", *(column.title for column in columns)]
    keys = ["embedding", *(column.key for column in columns), "control"]
    return as_markup(Sheet(titles, keys, groups, note), format)


def group_tables(record: Record, most: int = _MOST_FINDINGS) -> list[Rows]:
    """Tabulate the findings of each kind, and the mixing of batches."""
    shown = []
    for name, scores in record.ranked.items():
        own = [mixing_table(scores.mixing or [])]
        if isinstance(found := scores.structure, MapStructure):
            own[:0] = [kind.table(found) for kind in kinds_in(found) if kind.table is not None]
        of = f" of {visible(name)}" if record.is_comparison else ""
        shown += [
            _cut([[title + of, *header], *rows], most) for (title, *header), *rows in own if rows
        ]
    return shown


def _cut(rows: Rows, most: int) -> Rows:
    more = [f"and {len(rows) - 1 - most:,} more", *[""] * (len(rows[0]) - 1)]
    return rows if len(rows) <= most + 2 else [*rows[: most + 1], more]


def cluster_criteria_table(found: list[dict[str, Any]]) -> Rows:
    keys = [key for key in list(found[0])[1:-1] if any(one[key] is not None for one in found)]
    rows = [["embedding", *(key.replace("_", " ") for key in keys)]]
    for one in found:
        cells = ("-" if one[key] is None else f"{one[key]:.3f}" for key in keys)
        rows.append([visible(one["name"]), *cells])
    return rows

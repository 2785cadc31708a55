"""A result as tables with verdicts: as text, and as HTML for a notebook."""

from html import escape
from itertools import pairwise

from corank._base.text import columns, count, listing, paragraph, visible
from corank._record.record import Record
from corank._record.scores import PCA
from corank._spaces.spaces import SpaceInfo
from corank._views.answers import answers
from corank._views.exploration import remarks, spread_table
from corank._views.findings import of_groups
from corank._views.group_tables import group_tables
from corank._views.headline import headline
from corank._views.tables import DOUBTFUL, MOST_CLASSES, Rows, tables
from corank._views.verdict import by_ranks
from corank._views.words import percent

_ALL_CONTROLS = "Score the controls on all rows with --exact-controls (controls=True)."


def as_text(record: Record, width: int = 88) -> str:
    shown = tables(record)
    verdicts = [
        "\n".join(
            [paragraph(first, width, "  "), *(paragraph(f"  {x}", width, "    ") for x in rest)]
        )
        for first, *rest in _verdicts(record)
    ]
    parts = ["\n".join(paragraph(line, width) for line in heading(record))]
    parts += verdicts
    parts += ["\n".join(columns(rows)) for rows in (*shown, *group_tables(record))]
    parts += (paragraph(note, width) for note in notes(record, shown))
    parts.append("\n".join(columns(spread_table(record))))
    parts.append("\n".join(paragraph(visible(text), width, "  ") for text in remarks(record)))
    return "\n\n".join(filter(None, parts))


def as_html(record: Record) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{safe(cell)}</{tag}>" for cell in cells) + "</tr>"

    def safe(text: str) -> str:
        return escape(text).replace("$", "<span>$</span>")  # notebooks typeset between dollars

    def table(rows: Rows) -> str:
        body = "".join(row(cells, "td") for cells in rows[1:])
        return f"<table><thead>{row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"

    shown = tables(record)
    parts = [f"<p>{safe(' '.join(heading(record)))}</p>"]
    parts += (f"<p>{'<br>'.join(map(safe, lines))}</p>" for lines in _verdicts(record))
    parts += map(table, (*shown, *group_tables(record)))
    parts += (f"<p>{safe(note)}</p>" for note in notes(record, shown))
    return f"<div>{''.join(parts)}</div>"


def describe(space: SpaceInfo) -> str:
    if space.is_lists:
        return "lists of neighbours"
    if space.n_features is None:
        return "given distances"
    if space.rules.reads_bits:
        return f"{8 * space.n_features:,} bits (Hamming)"
    return f"{count(space.n_features, 'dimension')} ({visible(space.metric)})"


def heading(record: Record) -> list[str]:
    size, method = size_and_method(record)
    return [" ".join(filter(None, [record.provenance.origin, size])), method]


def size_and_method(record: Record) -> tuple[str, str]:
    run = record.run
    spaces = (scores.space for scores in record.embeddings.values())
    targets = " or ".join(dict.fromkeys(map(describe, spaces)))
    reach = "every K" if run.up_to_k is None else f"K up to {run.up_to_k:,}"
    ties = (
        ""
        if run.options.ties != "random"
        else f" Ties are broken at random, with seed {run.options.seed}."
    )
    how = f"Exact, for {reach}."
    if not record.run.exact:
        how = (
            f"Sampled, for {reach}: {len(record.run.rows):,} rows (seed {run.options.seed}), each "
            "ranked "
            "against all points. ± gives 95% intervals."
        )
        if run.options.quick:
            rows = f"{len(run.rows):,} rows (seed {run.options.seed})"
            how = f"This is a quick estimate from {rows}, and ± gives 95% intervals."
    elif run.over_queries:
        how += " ± gives 95% intervals for queries to come."
    if record.first.every_point:
        sizes = listing([f"{k:,}" for k in run.k])
        each = "query" if run.n_queries else "point"
        how += f" Every {each} has its own exact scores at K = {sizes}."
    if run.exact and not (apart := record.run_of_controls).exact:
        how += f" Controls were scored on {len(apart.rows):,} rows, with ± for 95% intervals."
    queries = f"{count(run.n_queries, 'query')} among " if run.n_queries else ""
    size = f"{queries}{run.n_points:,} points, from {describe(run.data)} to {targets}."
    if dropped := len(run.dropped_rows):
        size += f" Left out for missing values: {count(dropped, 'more point')}."
    return size, how + ties


def _verdicts(record: Record) -> list[list[str]]:
    return [
        [
            (f"{visible(name)}: " if record.is_comparison else "") + headline(scores),
            *(finding.text for finding in of_groups(scores)),
            *(
                f"{one.question} {one.answer.capitalize()}. {one.why}"
                for one in answers(scores).values()
            ),
            by_ranks(scores),
        ]
        for name, scores in record.ranked.items()
    ]


def notes(record: Record, shown: list[Rows]) -> list[str]:
    said = [
        "auc is 1 for a perfect embedding and 0 for a random one. "
        "crush/tear is above 0 where it crushes."
    ]
    if shown[0][0][0] == "search":
        said[0] += (
            " recall is the share of the true K nearest that a shortlist of K, 2K or 10K holds."
        )
    counts = {visible(name): scores.scalars.ties for name, scores in record.ranked.items()}
    first = next(iter(counts.values()))
    tied = [("the data", first.data), *((name, ties.embedding) for name, ties in counts.items())]
    shares = [f"{percent(n / first.pairs)} in {name}" for name, n in tied if n >= first.pairs / 100]
    if shares:
        said[0] += f" Tied distances: {', '.join(shares)}."
    said += notes_on_controls(record)
    if record.run.labels and len(shown[-1]) > MOST_CLASSES:
        classes = len(record.run.labels.names)
        said += (
            [f"Of {classes:,} classes, the worst served are shown."]
            if classes > MOST_CLASSES
            else []
        )
    doubts = any(cell.endswith(DOUBTFUL) for rows in shown for row in rows[1:] for cell in row[1:])
    return said + notes_on_sample(record, doubts=doubts)


def notes_on_sample(
    record: Record, *, doubts: bool = True, neighbours_only: bool = False
) -> list[str]:
    said: list[str] = []
    if not record.run_of_controls.has_intervals:
        return said
    next_in_rank = set(pairwise(record.ranked))
    differences = record.differences() if record.run.has_intervals else {}
    rows = "queries" if record.run.over_queries else "points"
    for (first_name, second_name), (value, low, high) in differences.items():
        if low <= 0 <= high and (not neighbours_only or (first_name, second_name) in next_in_rank):
            said.append(
                f"{visible(first_name)} and {visible(second_name)} cannot be told apart on "
                f"{'these queries' if record.run.over_queries else 'this sample'}: "
                f"their score differs by {value:.2g}, with an interval from {low:.2g} to "
                f"{high:.2g}."
            )
    if doubts:
        advice = _ALL_CONTROLS if record.run.exact else "Sample more rows."
        if record.run.over_queries and record.run_of_controls.exact:
            advice = "Give more queries."
        unseen = percent(min(3 / len(record.run_of_controls.rows), 1))
        said.append(
            f"{DOUBTFUL} This interval may be too narrow: a few unusual {rows} decide it, "
            "or could, and the sample "
            f"may have missed them. Up to {unseen} of the "
            f"{rows} can differ from all that were sampled. {advice}"
        )
    return said


def notes_on_controls(record: Record) -> list[str]:
    lacking: dict[tuple[str, str], list[str]] = {}
    for name, reasons in record.missing_controls.items():
        for kind, why in reasons.items():
            lacking.setdefault((kind, why), []).append(visible(name))
    said = [
        f"No {'PCA' if kind == PCA else kind} control for {', '.join(names)}: {why}."
        for (kind, why), names in lacking.items()
    ]
    if record.run.found_clusters:
        said.append(
            f"k-means cut the data into {record.run.found_clusters} parts, which need "
            "not be clusters. For your own, give labels."
        )
    return [" ".join(said)] if said else []

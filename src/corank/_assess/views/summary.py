"""A result as tables with verdicts: as text, and as HTML for a notebook."""

from html import escape
from itertools import pairwise

from corank._assess.findings.result import group_tables
from corank._assess.findings.structure import Finding
from corank._assess.record import Record
from corank._assess.scores import PCA, Control, Scores
from corank._assess.views import tables
from corank._assess.views.answers import answers, is_near_chance
from corank._assess.views.ranks import by_ranks
from corank._assess.views.tables import MOST_CLASSES, score_tables
from corank._assess.views.verdict import TOPICS, findings, headline, of_groups
from corank._core.spaces.spaces import describe
from corank._core.text import BAD, columns, count, listing, paragraph, percent, visible
from corank._explore.sentences import remarks, spread_table
from corank._show.tables import DOUBTFUL, Rows

_ALL_CONTROLS = "Score the controls on all rows with --exact-controls (controls=True)."

MOST_LINES = 26  # for one embedding. What was read takes a few more, on standard error.
_DESCRIBED = 4  # embeddings; more are a sweep, of which the table alone tells
_WORST = 3  # findings for each of several


def as_text(record: Record, width: int = 88) -> str:
    shown = score_tables(record)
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

    shown = score_tables(record)
    parts = [f"<p>{safe(' '.join(heading(record)))}</p>"]
    parts += (f"<p>{'<br>'.join(map(safe, lines))}</p>" for lines in _verdicts(record))
    parts += map(table, (*shown, *group_tables(record)))
    parts += (f"<p>{safe(note)}</p>" for note in notes(record, shown))
    return f"<div>{''.join(parts)}</div>"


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


def as_brief_text(record: Record, width: int = 80) -> str:
    def wrapped(text: str) -> str:
        return paragraph(text, width)

    ranked, table = record.ranked, _table(record)
    is_doubtful = any(cell.endswith(DOUBTFUL) for row in table[1:] for cell in row[1:])
    notes = notes_on_sample(record, doubts=is_doubtful, neighbours_only=True)
    start = [wrapped(record.provenance.origin)] if record.provenance.origin else []
    end = [
        "\n".join(map(wrapped, [*map(visible, remarks(record)), *notes])),
        "\n".join(columns(spread_table(record))),
        wrapped(" ".join([*size_and_method(record), _legend(record)])),
        "\n".join(columns(table)),
    ]
    if len(ranked) == 1:
        top = [*start, wrapped(headline(record.first))]
        room = MOST_LINES - 2 - _joined([*top, *end]).count("\n")
        return _joined(
            [*top, _by_topic(_fitting(findings(record.first), room, width), width), *end]
        )
    blocks = [] if record.explored else [wrapped(_ranking(record))]
    described = _DESCRIBED if len(ranked) <= _DESCRIBED else 1
    for name, scores in list(record.recommended_first.items())[:described]:
        worst = [finding for finding in findings(scores) if finding.grade <= BAD][:_WORST]
        lines = [wrapped(f"{visible(name)}: {headline(scores)}"), _by_topic(worst, width)]
        blocks.append("\n".join(filter(None, lines)))
    return _joined([*start, *blocks, *end])


def _fitting(worst_first: list[Finding], lines: int, width: int) -> list[Finding]:
    said = worst_first[:1]
    for finding in worst_first[1:]:
        if _by_topic([*said, finding], width).count("\n") < lines:
            said.append(finding)
    return said


def _by_topic(found: list[Finding], width: int) -> str:
    indent, lines = " " * (max(map(len, TOPICS)) + 2), []
    for topic in TOPICS:
        for place, finding in enumerate(one for one in found if one.topic == topic):
            start = indent if place else topic.ljust(len(indent))
            lines.append(paragraph(start + finding.text, width, indent))
    return "\n".join(lines)


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _ranking(record: Record) -> str:
    (name, first), (second_name, second), *_ = record.ranked.items()
    if is_near_chance(first):
        return "Trust none of these: they are hardly better than chance."
    lead = record.difference(first, second)
    if lead.low <= 0 or round(lead.value, 2) < 0.01:
        return f"{visible(name)} and {visible(second_name)} keep about as much as each other."
    return f"Of these, {visible(name)} keeps most of the neighbourhoods."


def _legend(record: Record) -> str:
    limit = "" if record.run.up_to_k is None else f" up to {record.run.up_to_k:,}"
    return (
        f"The score covers all neighbourhood sizes{limit}: 1 is perfect, 0 is chance. "
        "--verbose has the rest."
    )


def _table(record: Record) -> Rows:
    controls: dict[str, Scores] = {}
    for scores in record.embeddings.values() if len(record.embeddings) <= _DESCRIBED else ():
        if isinstance(pca := scores.controls.get(PCA), Control):
            controls[pca.name] = pca.scores
    return tables.short_table(record, controls)

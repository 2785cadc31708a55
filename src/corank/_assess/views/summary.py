"""A run as sections: all of it for Python and --verbose, and the worst for the command."""

from itertools import pairwise

from corank._assess.findings.structure import BAD, Finding
from corank._assess.record import Record
from corank._assess.scores import PCA, Control, Scores
from corank._assess.views.next_step import next_step_of_run
from corank._assess.views.tables import (
    MOST_CLASSES,
    cluster_criteria_table,
    group_tables,
    score_tables,
    short_table,
)
from corank._assess.views.verdict import TOPICS, Verdict, ranking_sentence
from corank._core.errors import is_called_from_python, option_or
from corank._core.spaces.spaces import describe
from corank._core.text import count, listing, percent, visible
from corank._show.result import Grid, Paragraph, Section, Text, as_text, said
from corank._show.tables import DOUBTFUL, Rows, has_doubts

MOST_LINES = 26  # for one embedding. What was read takes a few more, on standard error.
_NEXT_STEP = 2  # lines, with which the command ends
_DESCRIBED = 4  # embeddings; more are a sweep, of which the table alone tells
_WORST = 3  # findings for each of several


def all_sections(record: Record) -> list[Section]:
    """List every verdict and every table."""
    shown = score_tables(record)
    sections: list[Section] = [said(*heading(record))]
    if len(record.embeddings) > 1 and record.explored is None:
        sections.append(said(ranking_sentence(record)))
    for name, scores in record.ranked.items():
        verdict = Verdict(scores)
        title = f"{visible(name)}: " if record.is_comparison else ""
        lines = [Paragraph(line, "  ", 4) for line in verdict.lines]
        sections.append(Text([Paragraph(title + verdict.headline, hang=2), *lines]))
    sections += map(Grid, [*shown, *group_tables(record)])
    sections += map(said, notes(record, shown))
    remarks = said(*map(visible, record.provenance.remarks), hang=2)
    sections += [Grid(record.provenance.spread), remarks, *_cluster_criteria(record)]
    further = next_step_of_run(record)
    if further is not None and is_called_from_python():  # the command adds its own line
        sections.append(said(f"{further[1].lead} {further[1].in_python}"))
    return sections


def brief_sections(record: Record, width: int) -> list[Section]:
    """List the answer, the worst findings and one short table, to fit a screen of this width."""
    table = _table(record)
    on_sample = notes_on_sample(record, doubts=has_doubts(table), neighbours_only=True)
    start: list[Section] = [said(record.provenance.origin or "")]
    end: list[Section] = [
        said(*map(visible, record.provenance.remarks), *on_sample),
        Grid(record.provenance.spread),
        said(" ".join([*size_and_method(record), _legend(record)])),
        Grid(table),
    ]
    further = _cluster_criteria(record)
    if len(record.embeddings) == 1:
        verdict = Verdict(record.first)
        start.append(said(verdict.headline))
        room = (
            MOST_LINES
            - 2
            - _NEXT_STEP * bool(verdict.next_step)
            - as_text([*start, *end], width).count("\n")
        )
        return [*start, Text(_by_topic(_fitting(verdict, room, width))), *end, *further]
    if record.explored is None:
        start.append(said(ranking_sentence(record)))
    described = 1 if is_sweep(record) else _DESCRIBED
    for name, scores in list(record.recommended_first.items())[:described]:
        verdict = Verdict(scores)
        worst = [finding for finding in verdict.worst_first if finding.grade <= BAD][:_WORST]
        shown = list(dict.fromkeys([*verdict.evidence, *worst]))
        start.append(Text([Paragraph(f"{visible(name)}: {verdict.headline}"), *_by_topic(shown)]))
    return [*start, *end, *further]


def is_sweep(record: Record) -> bool:
    return len(record.embeddings) > _DESCRIBED


def _cluster_criteria(record: Record) -> list[Section]:
    if not (found := record.cluster_criteria):
        return []
    note = f"Steadiness and cohesiveness are of {found[0]['n_sampled']:,} points. 1 is best."
    return [Grid(cluster_criteria_table(found)), said(note)]


def _fitting(verdict: Verdict, lines: int, width: int) -> list[Finding]:
    """Keep the headline's evidence or else the worst finding, and as many others as fit."""
    kept = verdict.evidence or verdict.worst_first[:1]
    for finding in [one for one in verdict.worst_first if one not in kept]:
        if as_text([Text(_by_topic([*kept, finding]))], width).count("\n") < lines:
            kept = [*kept, finding]
    return kept


def _by_topic(found: list[Finding]) -> list[Paragraph]:
    """Put the findings in the order of their topics, with each topic in the margin."""
    # A new kind of finding may bring a topic of its own, which follows those of the structure.
    new = [one.topic for one in found if one.topic not in TOPICS]
    place = TOPICS.index("Resolution")
    topics = dict.fromkeys([*TOPICS[:place], *new, *TOPICS[place:]])
    margin = max(map(len, topics)) + 2
    paragraphs = []
    for topic in topics:
        for number, finding in enumerate(one for one in found if one.topic == topic):
            lead = "" if number else topic
            paragraphs.append(Paragraph(finding.text, lead.ljust(margin), margin))
    return paragraphs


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
    origins = " or ".join(dict.fromkeys(describe(part.run.data) for part in record.by_source))
    size = f"{queries}{run.n_points:,} points, from {origins} to {targets}."
    if dropped := len(run.dropped_rows):
        size += f" Left out for missing values: {count(dropped, 'more point')}."
    return size, how + ties


def notes(record: Record, shown: list[Rows]) -> list[str]:
    texts = [
        "auc is 1 for a perfect embedding and 0 for a random one. "
        "crush/tear is above 0 where it crushes."
    ]
    if any(scores.is_for_search for scores in record.embeddings.values()):
        texts[0] += (
            " recall is the share of the true K nearest that a shortlist of K, or a longer one, "
            "holds."
        )
    counts = {visible(name): scores.scalars.ties for name, scores in record.ranked.items()}
    first = next(iter(counts.values()))
    sources = (part.first for part in record.by_source)
    tied = [
        (x.source.description if record.parts else "the data", x.scalars.ties.data) for x in sources
    ]
    tied += [(name, ties.embedding) for name, ties in counts.items()]
    shares = [f"{percent(n / first.pairs)} in {name}" for name, n in tied if n >= first.pairs / 100]
    if shares:
        texts[0] += f" Tied distances: {', '.join(shares)}."
    texts += notes_on_controls(record)
    if record.run.labels and len(shown[-1]) > MOST_CLASSES:
        classes = len(record.run.labels.names)
        texts += (
            [f"Of {classes:,} classes, the worst served are shown."]
            if classes > MOST_CLASSES
            else []
        )
    doubts = any(map(has_doubts, shown))
    return texts + notes_on_sample(record, doubts=doubts)


def notes_on_sample(
    record: Record, *, doubts: bool = True, neighbours_only: bool = False
) -> list[str]:
    texts: list[str] = []
    if not record.run_of_controls.has_intervals:
        return texts
    next_in_rank = set(pairwise(record.ranked))
    differences = record.differences() if record.run.has_intervals else {}
    rows = "queries" if record.run.over_queries else "points"
    for (first_name, second_name), (value, low, high) in differences.items():
        if low <= 0 <= high and (not neighbours_only or (first_name, second_name) in next_in_rank):
            texts.append(
                f"{visible(first_name)} and {visible(second_name)} cannot be told apart on "
                f"{'these queries' if record.run.over_queries else 'this sample'}: "
                f"their score differs by {value:.2g}, with an interval from {low:.2g} to "
                f"{high:.2g}."
            )
    if doubts:
        advice = "Sample more rows."
        if record.run.exact:
            exact_controls = option_or("controls=True", "exact_controls", True)
            advice = f"Score the controls on all rows with {exact_controls}."
        if record.run.over_queries and record.run_of_controls.exact:
            advice = "Give more queries."
        unseen = percent(min(3 / len(record.run_of_controls.rows), 1))
        texts.append(
            f"{DOUBTFUL} This interval may be too narrow: a few unusual {rows} decide it, "
            "or could, and the sample "
            f"may have missed them. Up to {unseen} of the "
            f"{rows} can differ from all that were sampled. {advice}"
        )
    return texts


def notes_on_controls(record: Record) -> list[str]:
    lacking: dict[tuple[str, str], list[str]] = {}
    for name, reasons in record.missing_controls.items():
        for kind, why in reasons.items():
            lacking.setdefault((kind, why), []).append(visible(name))
    texts = [
        f"No {'PCA' if kind == PCA else kind} control for {', '.join(names)}: {why}."
        for (kind, why), names in lacking.items()
    ]
    if record.run.found_clusters:
        texts.append(
            f"k-means cut the data into {record.run.found_clusters} parts, which need "
            "not be clusters. For your own, give labels."
        )
    return [" ".join(texts)] if texts else []


def _legend(record: Record) -> str:
    limit = "" if record.run.up_to_k is None else f" up to {record.run.up_to_k:,}"
    return (
        f"The score covers all neighbourhood sizes{limit}: 1 is perfect, 0 is chance. "
        "--verbose has the rest."
    )


def _table(record: Record) -> Rows:
    controls: dict[str, Scores] = {}
    for scores in () if is_sweep(record) else record.embeddings.values():
        if isinstance(pca := scores.controls.get(PCA), Control):
            controls[pca.name] = pca.scores
    return short_table(record, controls)

"""A result as tables with verdicts: as text, and as HTML for a notebook."""

from html import escape

from corank._base.checks import TARGET
from corank._base.text import columns, count, paragraph, visible
from corank._record.scores import PCA, SpaceInfo
from corank._results.results import Assessment, _Result
from corank._views.tables import DOUBTFUL, MOST_CLASSES, Rows, differences, ranked, tables
from corank._views.verdict import answers, percent, verdict


def as_text(result: _Result, width: int = 88, target: float = TARGET) -> str:
    shown = tables(result, target)
    verdicts = [
        "\n".join(
            [paragraph(first, width, "  "), *(paragraph(f"  {x}", width, "    ") for x in rest)]
        )
        for first, *rest in _verdicts(result, target)
    ]
    parts = ["\n".join(paragraph(line, width) for line in heading(result))]
    parts += ["\n".join(columns(rows)) for rows in shown]
    parts.append(("\n\n" if any("?" in one for one in verdicts) else "\n").join(verdicts))
    return "\n\n".join([*parts, *(paragraph(note, width) for note in notes(result, shown))])


def as_html(result: _Result) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{safe(cell)}</{tag}>" for cell in cells) + "</tr>"

    def safe(text: str) -> str:
        return escape(text).replace("$", "<span>$</span>")  # notebooks typeset between dollars

    def table(rows: Rows) -> str:
        body = "".join(row(cells, "td") for cells in rows[1:])
        return f"<table><thead>{row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"

    shown = tables(result, TARGET)
    after = ["<br>".join(map(safe, lines)) for lines in _verdicts(result, TARGET)]
    after += map(safe, notes(result, shown))
    return (
        f"<div><p>{safe(' '.join(heading(result)))}</p>{''.join(map(table, shown))}"
        f"{''.join(f'<p>{text}</p>' for text in after)}</div>"
    )


def describe(space: SpaceInfo) -> str:
    if space.n_features is None:
        return "given distances"
    if space.metric == "bits":
        return f"{8 * space.n_features:,} bits (Hamming)"
    return f"{count(space.n_features, 'dimension')} ({visible(space.metric)})"


def heading(result: _Result) -> list[str]:
    run = result._run
    spaces = (a._scores.embedding for a in result._named().values())
    targets = " or ".join(dict.fromkeys(map(describe, spaces)))
    reach = "every K" if run.up_to_k is None else f"K up to {run.up_to_k:,}"
    ties = "" if run.ties == "index" else f" Ties are broken at random, with seed {run.seed}."
    how = f"Exact, for {reach}."
    if not result.exact:
        how = (
            f"Sampled, for {reach}: {result.n_sampled:,} rows (seed {run.seed}), each ranked "
            "against all points. ± gives 95% intervals."
        )
    queries = f"{count(run.n_queries, 'query')} among " if run.n_queries else ""
    size = f"{queries}{run.n_points:,} points, from {describe(run.data)} to {targets}."
    if dropped := len(result.dropped_rows):
        size += f" Left out for missing values: {count(dropped, 'more point')}."
    return [
        " ".join(filter(None, [run.provenance.get("origin"), size])),
        how + ties,
    ]


def _verdicts(result: _Result, target: float) -> list[list[str]]:
    return [
        [
            ("" if isinstance(result, Assessment) else f"{visible(name)}: ") + verdict(a, target),
            *(
                f"{one.question} {one.answer.capitalize()}: {one.why}"
                for one in answers(a).values()
            ),
        ]
        for name, a in ranked(result).items()
    ]


def notes(result: _Result, shown: list[Rows]) -> list[str]:
    found = [
        "auc is 1 for a perfect embedding and 0 for a random one. "
        "crush/tear is above 0 where it crushes."
    ]
    if shown[0][0][0] == "search":
        found[0] += (
            " recall is the share of the true K nearest that a shortlist of K, 2K or 10K holds."
        )
    counts = {visible(name): a.ties for name, a in ranked(result).items()}
    first = next(iter(counts.values()))
    tied = [("the data", first.data), *((name, ties.embedding) for name, ties in counts.items())]
    shares = [f"{percent(n / first.pairs)} in {name}" for name, n in tied if n >= first.pairs / 100]
    if shares:
        found[0] += f" Tied distances: {', '.join(shares)}."
    found += notes_on_controls(result)
    if result._run.labels and len(shown[-1]) > MOST_CLASSES:
        classes = len(result._run.labels.names)
        found += [f"Of {classes:,} classes, the worst served are shown."] * (classes > MOST_CLASSES)
    doubts = any(cell.endswith(DOUBTFUL) for rows in shown for row in rows[1:] for cell in row[1:])
    return found + notes_on_sample(result, doubts)


def notes_on_sample(result: _Result, doubts: bool = True) -> list[str]:
    found: list[str] = []
    if result.exact:
        return found
    for (first_name, second_name), (value, low, high) in differences(result).items():
        if low <= 0 <= high:
            found.append(
                f"{visible(first_name)} and {visible(second_name)} cannot be told apart on "
                "this sample: "
                f"their auc differs by {value:.2g}, with an interval from {low:.2g} to {high:.2g}."
            )
    if doubts:
        found.append(
            f"{DOUBTFUL} This interval may be too narrow: a few unusual points decide it, "
            "or could, and the sample "
            f"may have missed them. Up to {percent(min(3 / result.n_sampled, 1))} of the "
            "points can differ from all that were sampled. Sample more rows."
        )
    return found


def notes_on_controls(result: _Result) -> list[str]:
    lacking: dict[tuple[str, str], list[str]] = {}
    for name, reasons in result.missing_controls.items():
        for kind, why in reasons.items():
            lacking.setdefault((kind, why), []).append(visible(name))
    found = [
        f"No {'PCA' if kind == PCA else kind} control for {', '.join(names)}: {why}."
        for (kind, why), names in lacking.items()
    ]
    if result._run.found_clusters:
        found.append(
            f"The {result._run.found_clusters} clusters were found in the data by k-means. "
            "For your own, give labels."
        )
    return [" ".join(found)] * bool(found)

"""A result as a table with verdicts: as text, as HTML for a notebook, and as JSON."""

import math
from html import escape
from itertools import combinations
from typing import Any

from corank._curve import Interval
from corank._results import Assessment, Comparison, Difference, SpaceInfo, _Result
from corank._text import columns, count, paragraph, visible
from corank._verdict import percent, verdict
from corank._version import JSON_VERSION

_COLUMNS = {
    "kept": ("q_nx", ".1%"),
    "trustworthiness": ("trustworthiness", ".4f"),
    "continuity": ("continuity", ".4f"),
    "crush/tear": ("b_nx", "+.3f"),
}
_DOUBTFUL = "*"


def as_text(result: _Result, width: int = 88) -> str:
    parts = [
        "\n".join(paragraph(line, width) for line in _heading(result)),
        "\n".join(columns(_table(result))),
        "\n".join(paragraph(line, width, "  ") for line in _verdicts(result)),
    ]
    return "\n\n".join([*parts, *(paragraph(note, width) for note in _notes(result))])


def as_html(result: _Result) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{safe(cell)}</{tag}>" for cell in cells) + "</tr>"

    def safe(text: str) -> str:
        return escape(text).replace("$", "<span>$</span>")  # notebooks typeset between dollars

    header, *body = _table(result)
    table = (
        f"<thead>{row(header, 'th')}</thead><tbody>{''.join(row(r, 'td') for r in body)}</tbody>"
    )
    after = "".join(f"<p>{safe(line)}</p>" for line in [*_verdicts(result), *_notes(result)])
    return f"<div><p>{safe(' '.join(_heading(result)))}</p><table>{table}</table>{after}</div>"


def as_json(result: _Result) -> dict[str, Any]:
    run = result._run
    return {
        "format_version": JSON_VERSION,
        "corank_version": run.version,
        "n_points": run.n_points,
        "n_features": run.data.n_features,
        "metric": run.data.metric,
        "exact": result.exact,
        "n_sampled": result.n_sampled,
        "seed": run.seed,
        "ties": run.ties,
        "up_to_k": run.up_to_k,
        "embeddings": [_entry(name, a) for name, a in result._named().items()],
        "controls": [],
        "differences": [
            {"first": first, "second": second, "auc": value, "auc_interval": [low, high]}
            for (first, second), (value, low, high) in _differences(result).items()
            if run.up_to_k is None
        ],
    }


def _entry(name: str, a: Assessment) -> dict[str, Any]:
    def criteria(k: int) -> dict[str, Any]:
        curves = list(map(a._scores.curve, a._names_over_k()))
        found: dict[str, Any] = {"k": k, **{curve.name: curve.at(k) for curve in curves}}
        if not a.exact:
            found |= {f"{curve.name}_interval": list(curve.interval(k)) for curve in curves}
            found["doubtful_intervals"] = [
                curve.name for curve in curves if not curve.interval_holds(k)
            ]
        return found

    sampled = {}
    if not a.exact:
        sampled = {
            "auc_interval": a.auc_interval and list(a.auc_interval),
            "doubtful_intervals": ["auc"] * (a.auc is not None and not a._area_margins().holds),
        }
    return {
        "name": name,
        "n_features": a._scores.embedding.n_features,
        "metric": a._scores.embedding.metric,
        "auc": a.auc,
        **sampled,
        "k_max": a.k_max,
        "q_local": a.q_local,
        "q_global": a.q_global,
        "criteria": [criteria(k) for k in a.k],
        "ties": {**a.ties._asdict(), "effect": a._scores.scalars.tie_effect},
        "verdict": verdict(a),
    }


def _ranked(result: _Result) -> dict[str, Assessment]:
    if isinstance(result, Comparison):
        return {name: result[name] for name in result.ranking}
    return dict(result._named())


def _differences(result: _Result) -> dict[tuple[str, str], Difference]:
    """For each pair, the better one first."""
    if not isinstance(result, Comparison):
        return {}
    return {pair: result.difference(*pair) for pair in combinations(result.ranking, 2)}


def _describe(space: SpaceInfo) -> str:
    if space.n_features is None:
        return "given distances"
    return f"{count(space.n_features, 'dimension')} ({visible(space.metric)})"


def _heading(result: _Result) -> list[str]:
    run = result._run
    spaces = (a._scores.embedding for a in result._named().values())
    targets = " or ".join(dict.fromkeys(map(_describe, spaces)))
    reach = "every K" if run.up_to_k is None else f"K up to {run.up_to_k:,}"
    ties = "" if run.ties == "index" else f" Ties are broken at random, with seed {run.seed}."
    how = f"Exact, for {reach}."
    if not result.exact:
        how = (
            f"Sampled, for {reach}: {result.n_sampled:,} rows (seed {run.seed}), each ranked "
            "against all points. ± gives 95% intervals."
        )
    return [f"{run.n_points:,} points, from {_describe(run.data)} to {targets}.", how + ties]


def _table(result: _Result) -> list[list[str]]:
    def cell(value: float, interval: Interval, holds: bool, style: str) -> str:
        if result.exact:
            return format(value, style)
        # The longer side, rounded up: an interval is never shown narrower than it is.
        digit = 10.0 ** -(int(style[-2]) + 2 * style.endswith("%"))
        reach = math.ceil(max(value - interval[0], interval[1] - value) / digit) * digit
        return f"{value:{style}} ±{reach:{style.lstrip('+')}}{' ' if holds else _DOUBTFUL}"

    limit = result._run.up_to_k
    rows = [["embedding", "auc" if limit is None else f"auc to K={limit}", "K", *_COLUMNS]]
    for name, a in _ranked(result).items():
        area = cell(
            a._scores.scalars.area, a._area_interval(), bool(a._area_margins().holds), ".3f"
        )
        lead, curves = (
            [visible(name), area],
            [(a._scores.curve(c), style) for c, style in _COLUMNS.values()],
        )
        for k in a.k:
            cells = (
                cell(c.at(k), c.interval(k), c.interval_holds(k), style) for c, style in curves
            )
            rows.append([*lead, f"{k:,}", *cells])
            lead = ["", ""]
    return rows


def _verdicts(result: _Result) -> list[str]:
    if isinstance(result, Assessment):
        return [verdict(result)]
    return [f"{visible(name)}: {verdict(a)}" for name, a in _ranked(result).items()]


def _notes(result: _Result) -> list[str]:
    notes = [
        "auc is 1 for a perfect embedding and 0 for a random one. "
        "crush/tear is above 0 where it crushes."
    ]
    counts = {visible(name): a.ties for name, a in _ranked(result).items()}
    first = next(iter(counts.values()))
    tied = [("the data", first.data), *((name, ties.embedding) for name, ties in counts.items())]
    shares = [f"{percent(n / first.pairs)} in {name}" for name, n in tied if n >= first.pairs / 100]
    if shares:
        notes[0] += f" Tied distances: {', '.join(shares)}."
    if result.exact:
        return notes
    for (first_name, second_name), (value, low, high) in _differences(result).items():
        if low <= 0 <= high:
            notes.append(
                f"{visible(first_name)} and {visible(second_name)} cannot be told apart on "
                "this sample: "
                f"their auc differs by {value:.2g}, with an interval from {low:.2g} to {high:.2g}."
            )
    if any(cell.endswith(_DOUBTFUL) for row in _table(result)[1:] for cell in row[1:]):
        notes.append(
            f"{_DOUBTFUL} This interval may be too narrow: a few unusual points decide it, "
            "or could, and the sample "
            f"may have missed them. Up to {percent(min(3 / result.n_sampled, 1))} of the "
            "points can differ from all that were sampled. Sample more rows."
        )
    return notes

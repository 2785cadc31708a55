"""A result as a table with verdicts: as text, as HTML for a notebook, and as JSON."""

import textwrap
from html import escape
from typing import Any

from corank._results import Assessment, Comparison, SpaceInfo, _Result
from corank._text import columns, count, visible
from corank._verdict import percent, verdict

JSON_VERSION = 1
_COLUMNS = {
    "kept": "q_nx",
    "trustworthiness": "trustworthiness",
    "continuity": "continuity",
    "crush/tear": "b_nx",
}


def as_text(result: _Result, width: int = 88) -> str:
    def paragraph(text: str, indent: str = "") -> str:
        return textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)

    parts = ["\n".join(map(paragraph, _heading(result))), "\n".join(columns(_table(result)))]
    parts.append("\n".join(paragraph(line, "  ") for line in _verdicts(result)))
    return "\n\n".join([*parts, *map(paragraph, _notes(result))])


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
    }


def _entry(name: str, a: Assessment) -> dict[str, Any]:
    def criteria(k: int) -> dict[str, Any]:
        curves = (a._scores.curve(curve) for curve in a._names_over_k())
        return {"k": k, **{curve.name: curve.at(k) for curve in curves}}

    return {
        "name": name,
        "n_features": a._scores.embedding.n_features,
        "metric": a._scores.embedding.metric,
        "auc": a.auc,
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
    return [
        f"{run.n_points:,} points, from {_describe(run.data)} to {targets}.",
        f"Exact, for {reach}.{ties}",
    ]


def _table(result: _Result) -> list[list[str]]:
    limit = result._run.up_to_k
    rows = [["embedding", "auc" if limit is None else f"auc to K={limit}", "K", *_COLUMNS]]
    for name, a in _ranked(result).items():
        lead = [visible(name), f"{a._scores.scalars.area:.3f}"]
        for k in a.k:
            kept, trust, continuity, balance = (a._scores.curve(c).at(k) for c in _COLUMNS.values())
            rows.append(
                [
                    *lead,
                    f"{k:,}",
                    f"{kept:.1%}",
                    f"{trust:.4f}",
                    f"{continuity:.4f}",
                    f"{balance:+.3f}",
                ]
            )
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
    return notes

"""The report's own sentences: the ranking at the top, and the methods at the foot."""

import numpy as np

from corank._base.arrays import Array
from corank._base.text import count, listing
from corank._record.record import Record
from corank._record.structure import MapStructure
from corank._views.answers import is_near_chance, percent
from corank._views.summary import describe

_CLOSE = 0.01  # scores this near count as equal


def overview(record: Record) -> list[tuple[str, str, str]]:
    """A question, the names that answer it, and the numbers behind them."""
    named, k = record.embeddings, record.run.k[0]
    if len(named) < 2 or all(map(is_near_chance, named.values())):
        return []
    kept = {name: scores.point_scores["q_nx"][:, 0] for name, scores in named.items()}
    words = f"{{}} of the {k:,} nearest are the true ones."
    rows = [("Best for near neighbours", *_best(record, kept, words))]
    triplets = {name: scores.layout.triplet_accuracy for name, scores in named.items()}
    if None not in triplets.values():
        words = "Of two random points, the nearer one looks nearer {} of the time."
        shares = {name: np.array([share]) for name, share in triplets.items()}
        rows.append(("Best for the overall layout", *_best(record, shares, words)))
    return rows


def _best(record: Record, terms: dict[str, Array], words: str) -> tuple[str, str]:
    """A score is the mean of its terms: one for each ranked row, or one alone."""
    first, *rest = sorted(terms, key=lambda name: -terms[name].mean())

    def is_level(name: str) -> bool:
        gaps = terms[first] - terms[name]
        return bool(
            gaps.mean() < max(_CLOSE, len(gaps) > 1 and float(record.run.margins(gaps).below))
        )

    level = list(filter(is_level, rest))
    why = words.format(percent(terms[first].mean())) + (
        " They are too close to tell apart." if level else ""
    )
    if behind := [name for name in rest if name not in level]:
        why += f" Next is {behind[0]}, with {percent(terms[behind[0]].mean())}."
    return listing([first, *level]), why


def methods(record: Record) -> str:
    run, named = record.run, record.embeddings
    seed = run.options.seed
    who = f"Each of {count(run.n_queries, 'query')}" if run.n_queries else "Each point"
    parts = [
        f"We assessed {count(len(named), 'embedding')} of {run.n_points:,} points, given in "
        f"{describe(run.data).replace('given ', 'the form of ')}, with corank {run.version}, "
        "in the co-ranking framework of "
        'Lee and Verleysen ("Rank-based quality assessment of nonlinear dimensionality '
        'reduction", 2008).',
        f"{who} was ranked against all points in the data and in each embedding, with ties broken "
        f"{'by row order' if run.options.ties == 'index' else f'at random (seed {seed})'}.",
    ]
    if run.options.scale:
        parts.append("The data's columns were standardised first.")
    if (repeats := record.provenance.further_options.get("repeats", 1)) > 1:
        parts.append(
            f"Each method that is random ran with {repeats} seeds, of which we show the best."
        )
    if not record.run.exact:
        parts.append(
            f"Scores are means over a random sample of {len(record.run.rows):,} rows (seed "
            f"{seed}), "
            "with 95% intervals."
        )
    reach = "all K" if run.up_to_k is None else f"K = 1 to {run.up_to_k:,} alone,"
    parts.append(
        "Q_NX(K) is the share of the K nearest neighbours that are kept, "
        "R_NX(K) rescales it so that "
        f"chance is 0, and auc is the area under R_NX over {reach} on a logarithmic axis. "
        "Trustworthiness and continuity follow Venna and Kaski (2001)."
    )
    kinds = {kind for scores in named.values() for kind in scores.controls if scores.control(kind)}
    clusters = (
        f"{run.found_clusters} parts cut by k-means"
        if run.found_clusters
        else "the given classes"
        if run.labels
        else "parts cut by k-means"
    )
    controls = {
        "pca": "PCA to the same dimension",
        "shuffled": f"each map with its points permuted within {clusters} (seed {seed})",
    }
    if kinds:
        parts.append(f"As controls we used {listing([controls[kind] for kind in sorted(kinds)])}.")
    if run.exact and not (apart := record.run_of_controls).exact:
        parts.append(f"They were scored on {len(apart.rows):,} random rows, with 95% intervals.")
    if any(isinstance(scores.structure, MapStructure) for scores in named.values()):
        parts.append(
            "A gap between two islands of a map counts as real where the data has a valley of "
            "density between them, in a cross-fitted test, and as false where it is continuous."
        )
    return " ".join(parts)

"""The report's own sentences: the ranking at the top, and the methods at the foot."""

from collections.abc import Callable

from corank._results import Assessment, _Result
from corank._summary import describe
from corank._text import count, listing
from corank._verdict import percent

_CLOSE = 0.01  # scores this near count as equal


def overview(result: _Result) -> list[tuple[str, str, str]]:
    """A question, the names that answer it, and the numbers behind them."""
    named, k = dict(result._named()), result.k[0]
    if len(named) < 2:
        return []

    def best(
        score: Callable[[Assessment], float], words: Callable[[float], str]
    ) -> tuple[str, str]:
        first, *rest = sorted(named, key=lambda name: -score(named[name]))
        top = score(named[first])
        level = [
            name
            for name in rest
            if top - score(named[name]) < _CLOSE or _overlap(score, named[first], named[name])
        ]
        behind = [name for name in rest if name not in level]
        why = words(top) + " They are too close to tell apart." * bool(level)
        if behind:
            why += f" Next is {behind[0]}, with {percent(max(score(named[behind[0]]), 0))}."
        return listing([first, *level]), why

    def near(a: Assessment) -> float:
        return a.q_nx.at(k)

    def _overlap(score: Callable[[Assessment], float], a: Assessment, b: Assessment) -> bool:
        if score is not near or result.exact:
            return False
        gaps = (a.pointwise()["q_nx"] - b.pointwise()["q_nx"].to_numpy()).to_numpy()
        return bool(gaps.mean() <= result._margins(gaps).below)

    found = [
        (
            "Best for near neighbours",
            *best(near, lambda x: f"{percent(x)} of the {k:,} nearest are the true ones."),
        )
    ]
    if all(a.layout.triplet_accuracy is not None for a in named.values()):
        words = "Of two random points, the nearer one looks nearer {} of the time."
        found.append(
            (
                "Best for the overall layout",
                *best(lambda a: a.layout.triplet_accuracy or 0, lambda x: words.format(percent(x))),
            )
        )
    return found


def methods(result: _Result) -> str:
    run, named = result._run, result._named()
    who = f"Each of {count(run.n_queries, 'query')}" if run.n_queries else "Each point"
    parts = [
        f"We assessed {count(len(named), 'embedding')} of {run.n_points:,} points, given in "
        f"{describe(run.data).replace('given ', 'the form of ')}, with corank {run.version}, "
        "in the co-ranking framework of "
        'Lee and Verleysen ("Rank-based quality assessment of nonlinear dimensionality '
        'reduction", 2008).',
        f"{who} was ranked against all points in the data and in each embedding, with ties broken "
        f"{'by row order' if run.ties == 'index' else f'at random (seed {run.seed})'}.",
    ]
    if run.provenance.get("options", {}).get("scale"):
        parts.append("The data's columns were standardised first.")
    if (repeats := run.provenance.get("options", {}).get("repeats", 1)) > 1:
        parts.append(
            f"Each method that is random ran with {repeats} seeds, of which we show the best."
        )
    if not result.exact:
        parts.append(
            f"Scores are means over a random sample of {result.n_sampled:,} rows (seed "
            f"{run.seed}), "
            "with 95% intervals."
        )
    reach = "all K" if run.up_to_k is None else f"K = 1 to {run.up_to_k:,} alone,"
    parts.append(
        "Q_NX(K) is the share of the K nearest neighbours that are kept, "
        "R_NX(K) rescales it so that "
        f"chance is 0, and auc is the area under R_NX over {reach} on a logarithmic axis. "
        "Trustworthiness and continuity follow Venna and Kaski (2001)."
    )
    kinds = {kind for a in named.values() for kind in a._scores.controls if a._control(kind)}
    clusters = (
        f"{run.found_clusters} k-means clusters"
        if run.found_clusters
        else "the given classes"
        if run.labels
        else "k-means clusters"
    )
    controls = {
        "pca": "PCA to the same dimension",
        "shuffled": f"each map with its points permuted within {clusters} (seed {run.seed})",
    }
    if kinds:
        parts.append(f"As controls we used {listing([controls[kind] for kind in sorted(kinds)])}.")
    return " ".join(parts)

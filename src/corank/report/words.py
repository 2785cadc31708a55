"""The report's own sentences: the ranking and the warnings at the top."""

import numpy as np

from corank._base.arrays import Array
from corank._base.text import listing
from corank._record.record import Record
from corank._record.scores import PCA, SHUFFLED
from corank._views.answers import is_near_chance
from corank._views.words import percent

_CLOSE = 0.01  # scores this near count as equal


def overview(record: Record) -> list[tuple[str, str, str]]:
    """A question, the names that answer it, and the numbers behind them."""
    named = record.embeddings
    k = record.run.k[0]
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


def controls_explained(record: Record) -> str:
    meanings = {
        PCA: "PCA is the plainest method there is.",
        SHUFFLED: "A shuffled map has the same clusters in the same places, but its points are "
        "swapped at random within each.",
    }
    everyone = record.embeddings.values()
    kinds = [text for kind, text in meanings.items() if any(s.control(kind) for s in everyone)]
    return " ".join(["The controls show what is easy to reach.", *kinds]) if kinds else ""

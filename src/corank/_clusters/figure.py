"""Clusters as a graph, whose edges say how each two are related, and a sweep as a tree."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from corank._clusters.markers import marker_sections
from corank._clusters.relations import ClusterFindings
from corank._clusters.sentences import MEANING, pair_table, sentences, telling_first
from corank._clusters.sweep import SUPPORTED, UNSUPPORTED, Split
from corank._core.arrays import Array
from corank._core.graph.tuning import INDISTINCT, LINKED, UNCLEAR
from corank._core.linear import double_centred, leading_vectors
from corank._core.measures.markers import Marker
from corank._core.text import distinctly_shortened, visible
from corank._show.figures import GREY, axes, colour_of, legend, place_names, plain, with_fonts
from corank._show.result import Grid, Picture, Section, said

_EDGES: dict[str, dict[str, Any]] = {
    UNCLEAR: {"color": GREY, "linestyle": ":", "linewidth": 1.4},
    LINKED: {"color": "#222222", "linestyle": "-", "linewidth": 1.3},
    INDISTINCT: {"color": "#cc3311", "linestyle": "-", "linewidth": 3.5},
}
_BRANCHES: dict[str | None, tuple[str, dict[str, Any]]] = {
    None: ("no split", {"color": "#c4c9cf", "linewidth": 1.2}),
    SUPPORTED: ("the data supports the split", {"color": "#0072b2", "linewidth": 1.8}),
    UNCLEAR: ("unclear", _EDGES[UNCLEAR]),
    UNSUPPORTED: (
        "no border to a sibling",
        {"color": "#cc3311", "linestyle": "--", "linewidth": 1.8},
    ),
}
_MOST_NAMES = 40
_MOST_PAIRS = 300  # in a report


def cluster_graph(
    found: ClusterFindings, places: Array | None, codes: Array, *, ax: Axes | None = None
) -> Axes:
    """Draw the clusters as a graph, over a map if possible.

    `places` are those of some points on a map, if there is one, and `codes` their clusters.
    """
    ax = axes(ax, (6.6, 6.2))
    number = len(found.names)
    colours = np.array([*map(colour_of, range(number)), "#cccccc"])
    if places is None or len(set(codes.tolist()) - {-1}) < number:
        places = centres = _layout(found)
        ax.set(xlabel="Nearer clusters are more alike; the axes mean nothing.")
    else:
        size = float(np.clip(9000 / len(places), 0.6, 16))
        ax.scatter(
            places[:, 0],
            places[:, 1],
            size,
            colours[codes],
            alpha=0.35,
            linewidths=0,
            rasterized=True,
        )
        centres = np.array([np.median(places[codes == code], axis=0) for code in range(number)])
    at = dict(zip(found.names, centres, strict=True))
    keys = {}
    for relation, style in _EDGES.items():
        # Clusters that are linked only by way of others need no edge of their own.
        pairs = [one for one in found.pairs if one.relation == relation and not one.is_indirect]
        if ends := [(at[pair.first], at[pair.second]) for pair in pairs if pair.links]:
            ax.add_collection(LineCollection(ends, zorder=2, **style))
            keys[relation] = Line2D([], [], **style)
    sizes = 40 + 260 * np.sqrt(np.array(found.sizes) / max(found.sizes))
    ax.scatter(centres[:, 0], centres[:, 1], sizes, colours[:-1], edgecolors="white", zorder=3)
    keys["no path of edges: separate"] = Line2D([], [], linestyle="")
    legend(ax, list(keys.values()), list(keys), below=True, drop=0.07)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.12)
    named = np.argsort(found.sizes)[::-1][:_MOST_NAMES]
    place_names(ax, centres[named], [found.names[code] for code in named], places)
    return ax


def _layout(found: ClusterFindings) -> Array:
    """Place the clusters by classical scaling of the effect sizes.

    Those are taken as logarithms, so that the far ones do not decide.
    """
    place = {name: code for code, name in enumerate(found.names)}
    known = [pair.effect_size for pair in found.pairs if pair.effect_size is not None]
    lengths = np.zeros((len(place),) * 2)
    for pair in found.pairs:
        effect = max(known, default=1) if pair.effect_size is None else pair.effect_size
        lengths[place[pair.first], place[pair.second]] = np.log1p(effect)
    values, vectors = leading_vectors(double_centred((lengths + lengths.T) ** 2), 2)
    # Clusters that are all equally far apart would fall on each other, so a ring parts them.
    angles = 2 * np.pi * np.arange(len(place)) / len(place)
    ring = lengths.max() / 10 * np.c_[np.cos(angles), np.sin(angles)]
    return np.asarray(vectors.T * np.sqrt(np.maximum(values, 0)) + ring)


def sweep_tree(splits: list[Split], best: str, *, ax: Axes | None = None) -> Axes:
    """Draw the labellings from left to right, with a line from each cluster to its parent."""
    levels = list(dict.fromkeys(split.labels for split in splits))
    heights = _heights(splits, levels)
    ax = axes(ax, (max(6.0, 1.1 * len(levels)), tree_height(splits)))
    places = np.array([(levels.index(one.labels), heights[one[:2]]) for one in splits])
    keys = {}
    for answer, (title, style) in _BRANCHES.items():
        ends = [
            [(x - 1, heights[levels[int(x) - 1], split.parent]), (x, y)]
            for split, (x, y) in zip(splits, places, strict=True)
            if split.parent is not None and split.answer == answer
        ]
        if ends:
            ax.add_collection(LineCollection(ends, zorder=1, **style))
            keys[title] = Line2D([], [], **style)
    sizes = np.array([split.n_points for split in splits])
    areas = 8 + 90 * np.sqrt(sizes / sizes.max())
    ax.scatter(places[:, 0], places[:, 1], areas, "#444444", linewidths=0, zorder=2)
    for level in levels:
        own = [place for place, split in enumerate(splits) if split.labels == level]
        names = distinctly_shortened([splits[place].cluster for place in own], 16)
        for place, name in zip(own, names, strict=True) if len(own) <= _MOST_NAMES else ():
            above: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "size": 7}
            ax.annotate(plain(name), places[place], (0, 6), **above)
    titles = distinctly_shortened(levels, 14)
    titles[levels.index(best)] += "\n(best)"
    ax.set_xticks(range(len(levels)), [title.replace("$", r"\$") for title in titles], size=8)
    ax.set(yticks=[], xlim=(-0.4, len(levels) - 0.6), ylim=(max(heights.values()) + 0.7, -1))
    ax.spines["left"].set_visible(False)
    if keys:
        legend(ax, list(keys.values()), list(keys), below=True, drop=0.1)
    with_fonts([*ax.texts, *ax.get_xticklabels()])
    return ax


def tree_height(splits: list[Split]) -> float:
    widest = max(Counter(split.labels for split in splits).values())
    return float(np.clip(1.6 + 0.28 * widest, 4, 13))


def _heights(splits: list[Split], levels: list[str]) -> dict[tuple[str, str], float]:
    """Give each cluster without children a row, and put each parent amid its children."""
    children: dict[tuple[str, str] | None, list[Split]] = {}
    for split in sorted(splits, key=lambda split: -split.n_points):
        level = levels[levels.index(split.labels) - 1]
        children.setdefault(None if split.parent is None else (level, split.parent), []).append(
            split
        )
    heights: dict[tuple[str, str], float] = {}
    rows = count()

    def place(split: Split) -> float:
        below = [place(child) for child in children.get((split.labels, split.cluster), [])]
        heights[split.labels, split.cluster] = float(np.mean(below) if below else next(rows))
        return heights[split.labels, split.cluster]

    for root in children[None]:
        place(root)
    return heights


def page_sections(
    found: ClusterFindings, markers: Sequence[Marker], places: Array | None, codes: Array
) -> list[Section]:
    """List what a report shows of one labelling. `places` and `codes` are as for the graph."""
    answer, *rest = sentences(found)
    sections: list[Section] = [
        said(answer, style="answer"),
        said(" ".join(rest)),
        said(MEANING, style="muted"),
    ]
    if found.pairs:
        title = "Pairs of clusters, the closest first"
        if len(found.pairs) > _MOST_PAIRS:
            title += f" ({_MOST_PAIRS} of {len(found.pairs):,})"
        draw = partial(cluster_graph, found, places, codes)
        sections.append(Picture("The clusters as a graph", draw))
        whole_names = {name: visible(name) for name in found.names}
        sections.append(Grid(pair_table(telling_first(found)[:_MOST_PAIRS], whole_names), title))
    return [*sections, *marker_sections(markers, len(found.pairs))]

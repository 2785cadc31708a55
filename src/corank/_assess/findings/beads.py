"""Specks of a few points each, into which a map shatters data that has none."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from corank._assess.findings.structure import Finding, FindingKind, Found, MapStructure, grade_of
from corank._assess.findings.view import Search, resolution
from corank._core.arrays import Array
from corank._core.engine.search import search_nearest
from corank._core.engine.sources import source_for
from corank._core.graph.tuning import BEADED_FROM, ENOUGH, NEIGHBOURS, TIGHTER
from corank._core.pickling import stored
from corank._core.text import percent

BEADS = "beads"

# Ranks of neighbours: within a speck, beyond it, and across many specks.
_RANKS = np.array([2, 12, NEIGHBOURS])
# Where points are spread evenly in d dimensions, the median distance at rank k grows as the d-th
# root of k - 1/3. These are the steps from rank to rank for d = 1, as logarithms.
_EVEN_STEPS = np.diff(np.log(_RANKS - 1 / 3))
# The median step of n points varies by about 1 / sqrt(n), and must pass so many times that.
_ERRORS = 3


@stored
class Beads(NamedTuple):
    share: float  # of the points, in specks that the data does not have
    tightness: float  # how many times nearer the 2nd neighbour is than on an even map


def _find(search: Search) -> Found:
    """Compare each point's nearest neighbours on the map with its wider surroundings.

    Specks vanish in a sample, so some points are measured among all rows.
    """
    view = search.view
    nothing = Found([], np.zeros(view.graph.n))
    if len(view.all_places) <= NEIGHBOURS:
        return nothing
    rows = view.rows_of(np.arange(min(view.graph.n, 2 * ENOUGH)))
    tightness = _tightness(view.all_places, rows)
    if not _is_beaded(tightness):  # then the data need not be searched
        return nothing
    is_new = ~_is_speck_in_data(search, rows)
    if is_new.mean() < 1 / 2 or not _is_beaded(tightness[is_new]):
        return nothing
    share = float(np.mean(is_new & (tightness > TIGHTER)))
    beads = Beads(share, float(np.median(tightness[is_new])))
    return Found([beads], np.full(view.graph.n, share))


def _tightness(places: Array, rows: Array) -> Array:
    """For each row, how many times nearer its 2nd neighbour is than if the points were even."""
    tree = scipy.spatial.cKDTree(places, balanced_tree=False, compact_nodes=False)
    # Nobody sees a speck that is smaller than a dot.
    lengths = np.maximum(tree.query(places[rows], _RANKS + 1)[0], resolution(places) / 2 or 1)
    near, far = np.diff(np.log(lengths), axis=1).T
    # Steps are longer along threads than on a plane, and the far ones tell which this map has.
    dimension = np.clip(_EVEN_STEPS[1] / max(np.median(far), 1e-9), 1, places.shape[1])
    return np.asarray(np.exp(near - _EVEN_STEPS[0] / dimension))


def _is_beaded(tightness: Array) -> bool:
    limit = max(math.log(BEADED_FROM), _ERRORS / math.sqrt(len(tightness)))
    return bool(np.log(np.median(tightness)) > limit)


def _is_speck_in_data(search: Search, rows: Array) -> Array:
    """Whether each row has a few neighbours of its own in the data too, as replicates do.

    Then one step from a near neighbour to the next is much longer than all the far ones together.
    All distances are alike in many dimensions, so the steps are compared as logarithms.
    """
    first, second, last = _RANKS
    source = source_for(search.data)
    neighbours = search_nearest(source, rows, last, search.view.study.threads)
    lengths = source.in_true_units(source.pairs(np.repeat(rows, last), neighbours.ravel()))
    limits = np.finfo(np.float64)
    logs = np.log(np.clip(lengths, limits.tiny, limits.max)).reshape(len(rows), last)
    steps = np.diff(logs, axis=1)
    longest = steps[:, first - 1 : second - 1].max(axis=1)
    return np.asarray(longest > TIGHTER * steps[:, second - 1 :].sum(axis=1))


def _sentences(found: MapStructure) -> list[Finding]:
    return [
        Finding(
            grade_of(one.share),
            "Specks",
            f"{percent(one.share)} of the points are drawn in tight specks of a few points each, "
            "which the data does not have. A t-SNE of too low a perplexity does that, and so does "
            "a UMAP of too few neighbours.",
        )
        for one in found.rows[BEADS]
    ]


def _tally(structures: list[MapStructure]) -> str:
    has_beads = any(found.rows[BEADS] for found in structures)
    return "spurious specks" if has_beads else ""


KIND = FindingKind(
    name=BEADS,
    row=Beads,
    find=_find,
    rule=(
        "A map was taken to be shattered into specks if, at the median, a point's 2nd neighbour "
        f"was {BEADED_FROM:g} times as near as its 12th and {NEIGHBOURS}th would lead one to "
        "expect, among the points that form no such speck in the data."
    ),
    meaning="Specks are tight clumps of a few points that form no clump in the data.",
    sentences=_sentences,
    fault="shatters the data into specks",
    tally=_tally,
)

"""Places within one island where the data's neighbours were drawn far apart, as in an opened loop.

Any flat map of a solid cloud stretches many links. At a tear, though, the stretched links are the
only short way between their two ends.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from corank._assess.findings.structure import (
    BAD,
    MOST_CHOICES,
    Choice,
    Finding,
    FindingKind,
    Found,
    Line,
    MapStructure,
    counted,
    grade_of,
    pair_title,
)
from corank._assess.findings.view import MapView, Search
from corank._core.arrays import Array, graph_of, most_central
from corank._core.graph.borders import Borders
from corank._core.graph.connectivity import Grouping
from corank._core.graph.graph import links_of, members
from corank._core.graph.tuning import (
    ENOUGH,
    LONGER,
    MOST,
    NEIGHBOURS,
    OPEN_FROM,
    SMALLEST,
    SOME,
    WAY_ROUND,
)
from corank._core.pickling import stored
from corank._core.text import count, group
from corank._show.tables import Rows

TEARS = "tears"
TEAR = "tear"  # the subject of its sentence, and the kind of its line
_FEWEST_AT_AN_END = 3  # points; fewer are misplaced, and no seam
_TOO_FAR = 1.5  # times as far apart as two points would be with the tear mended
_NICK = 0.01  # a tear of a smaller share changes nobody's reading of its island
_PARTNERS = 64  # points of an island, against which the others are weighed
_CROSSINGS = 12  # links of a seam that stand for all


@stored
class Tear(NamedTuple):
    first: str  # the name of one end
    second: str
    island: int
    links: int  # in the data, between the two ends
    share: float  # of the island's pairs of points, which the tear draws much too far apart
    first_rows: tuple[int, ...]  # the points of that end
    second_rows: tuple[int, ...]


class _Links(NamedTuple):
    starts: Array
    ends: Array
    ranks: Array  # from which both ends have each other as a neighbour
    lengths: Array  # on the map

    def only(self, chosen: Array) -> "_Links":
        return _Links(*(part[chosen] for part in self))


def _find(search: Search) -> Found:
    view = search.view
    sizes = np.bincount(view.islands)
    # On a small loop, all 30 neighbours would reach most of the way round.
    ranks = np.clip(sizes // (WAY_ROUND + 1), SMALLEST, NEIGHBOURS)
    kept, stretched = _links_within_islands(view, ranks)
    ways = graph_of(np.r_[kept.starts, kept.ends], np.r_[kept.ends, kept.starts], view.graph.n)
    tears = []
    weights = np.zeros(view.graph.n)
    for seam in _seams(view, kept, stretched):
        island = int(view.islands[seam.starts[0]])
        first = np.unique(seam.starts)
        second = np.unique(seam.ends)
        if not _is_a_cut(seam, ranks[island]) or not _is_torn(view, ways, first, second):
            continue
        n_links = int(np.isin(links_of(view.study.graph.mutual, first)[1], second).sum())
        if n_links < OPEN_FROM * _links_on_the_way_round(view, ways, first, second):
            continue  # a crack in a wide body, which mostly holds
        own = np.flatnonzero(view.islands == island)
        link = np.median(kept.lengths[view.islands[kept.starts] == island])
        misled = _misled(view.places[own], view.places[seam.starts], view.places[seam.ends], link)
        if misled.mean() < _NICK:
            continue
        weights[own] = np.maximum(weights[own], misled)
        rows = (tuple(np.sort(view.rows_of(end)).tolist()) for end in (first, second))
        names = search.name_both(first, second)
        tears.append(Tear(*names, island, n_links, float(misled.mean()), *rows))
    return Found(sorted(tears, key=lambda one: -one.share * sizes[one.island]), weights)


def _links_within_islands(view: MapView, ranks: Array) -> tuple[_Links, _Links]:
    """List the data's links that the map keeps short, and those that it stretches.

    In each island, the links among so many `ranks` of neighbours count.
    """
    mutual = scipy.sparse.triu(view.study.graph.mutual, format="coo")
    islands = view.islands[mutual.row]
    is_within = (islands == view.islands[mutual.col]) & (mutual.data <= ranks[islands])
    all_lengths = np.linalg.norm(view.places[mutual.row] - view.places[mutual.col], axis=1)
    links = _Links(mutual.row, mutual.col, mutual.data, all_lengths).only(is_within)
    lengths = links.lengths
    is_stretched = np.zeros(len(lengths), bool)
    if len(lengths):
        for nodes, own in zip(members(view.islands), members(islands[is_within]), strict=False):
            if len(own):
                limit = max(LONGER * np.median(lengths[own]), SOME * _width(view.places[nodes]))
                is_stretched[own] = lengths[own] > limit
    return links.only(~is_stretched), links.only(is_stretched)


def _width(places: Array) -> float:
    """The median distance of two points. They are in no order, so each is paired with the next."""
    return float(np.median(np.linalg.norm(np.diff(places[:ENOUGH], axis=0), axis=1)))


def _seams(view: MapView, kept: _Links, stretched: _Links) -> list[_Links]:
    """Gather stretched links into seams, in each of which all run in the same direction."""
    n = view.graph.n
    n_stretched = np.bincount(np.r_[stretched.starts, stretched.ends], minlength=n)
    n_kept = np.bincount(np.r_[kept.starts, kept.ends], minlength=n)
    is_on_seam = n_stretched > SOME * (n_stretched + n_kept)
    across = stretched.only(is_on_seam[stretched.starts] | is_on_seam[stretched.ends])
    if not len(across.starts):
        return []
    along = kept.only(is_on_seam[kept.starts] & is_on_seam[kept.ends])
    graph = graph_of(np.r_[across.starts, along.starts], np.r_[across.ends, along.ends], n)
    seam_of = scipy.sparse.csgraph.connected_components(graph, directed=False)[1][across.starts]
    seams = members(np.unique(seam_of, return_inverse=True)[1])
    turned = (_turned_alike(view.places, across.only(own)) for own in seams if len(own) >= SMALLEST)
    return [seam for seam in turned if len(seam.starts) >= SMALLEST]


def _turned_alike(places: Array, links: _Links) -> _Links:
    """Turn the links to run one way, and leave out those of points that then lie at both ends."""
    # Noise stretches some links a little all along an island, and those may reach the seam.
    links = links.only(links.lengths >= np.quantile(links.lengths, MOST) / 2)
    steps = places[links.ends] - places[links.starts]
    direction = np.linalg.eigh(steps.T @ steps)[1][:, -1]
    is_forward = steps @ direction * np.sign(direction[abs(direction).argmax()]) > 0
    starts = np.where(is_forward, links.starts, links.ends)
    ends = np.where(is_forward, links.ends, links.starts)
    is_one_way = ~np.isin(starts, ends) & ~np.isin(ends, starts)
    return links._replace(starts=starts, ends=ends).only(is_one_way)


def _is_a_cut(seam: _Links, k: int) -> bool:
    """Whether a seam has the links of a cut through the data, and not only a few that leap.

    Even a cut through a thread crosses about k² / 8 links, and a quarter of those are among the
    nearer half of the ranks. Chance hardly ever leaves under two fifths of either.
    """
    has_two_ends = min(len(np.unique(seam.starts)), len(np.unique(seam.ends))) >= _FEWEST_AT_AN_END
    has_near_links = bool(np.mean(seam.ranks <= k / 2) >= 1 / 10)
    return has_two_ends and has_near_links and len(seam.starts) >= k**2 / 20


def _is_torn(view: MapView, ways: "scipy.sparse.csr_array", first: Array, second: Array) -> bool:
    """Whether the data is continuous between two ends, and has no other short way between them."""
    if np.mean(np.isin(second, _within(ways, first, WAY_ROUND - 1))) >= 1 / 2:
        return False
    # The test is that of a false gap, since links also leap between the windings of a roll.
    ours, theirs = (_within(ways, end, 1) for end in (first, second))
    sides = np.full(view.graph.n, -1)
    sides[np.setdiff1d(ours, theirs)] = 0
    sides[np.setdiff1d(theirs, ours)] = 1
    sides[first] = 0
    sides[second] = 1
    return Borders(Grouping(view.study.graph, sides), view.study.coordinates).is_continuous(0, 1)


def _links_on_the_way_round(
    view: MapView, ways: "scipy.sparse.csr_array", first: Array, second: Array
) -> int:
    """Count the kept links that a cut halfway round from one end to the other would cross."""
    ours, theirs = (
        scipy.sparse.csgraph.dijkstra(ways, indices=end, unweighted=True, min_only=True)
        for end in (first, second)
    )
    is_ours = ours < theirs
    level = np.flatnonzero((ours == theirs) & np.isfinite(ours))
    to_first, to_second = (
        scipy.spatial.cKDTree(view.places[end]).query(view.places[level])[0]
        for end in (first, second)
    )
    is_ours[level] = to_first < to_second
    return int(np.sum(~is_ours[links_of(ways, np.flatnonzero(is_ours))[1]]))


def _within(ways: "scipy.sparse.csr_array", points: Array, steps: int) -> Array:
    for _ in range(steps):
        points = np.union1d(points, links_of(ways, points)[1])
    return points


def _misled(places: Array, starts: Array, ends: Array, link: float) -> Array:
    """For each point, the share of its island that the tear draws much too far away.

    Were it mended, each of its links would have the usual length of a `link`.
    """
    some = np.unique(np.linspace(0, len(starts) - 1, _CROSSINGS).astype(int))
    to_entries = scipy.spatial.distance.cdist(np.r_[starts[some], ends[some]], places)
    to_exits = np.roll(to_entries, len(some), axis=0)
    partners = range(min(len(places), _PARTNERS))
    shares = np.zeros(len(places))
    for partner in partners:
        mended = np.min(to_entries + to_exits[:, partner, None], axis=0) + link
        shares += _TOO_FAR * mended < np.linalg.norm(places - places[partner], axis=1)
    return shares / len(partners)


def tears_of(found: MapStructure) -> list[Tear]:
    """List the tears. A run of an earlier release did not look for any."""
    return found.rows.get(TEARS, [])


def _sentences(found: MapStructure) -> list[Finding]:
    if not (tears := tears_of(found)):
        return []
    one = tears[0]
    text = (
        f"A tear: {group(one.first)} and {group(one.second)} are drawn far apart, but are "
        f"neighbours in the data, with {count(one.links, 'link')}{found.among_tested}."
    )
    if tears[1:]:
        text += f" The map has {count(len(tears) - 1, 'more tear')}."
    return [Finding(min(grade_of(found.shares[TEARS]), BAD), "Tears", text, TEAR)]


def _table(found: MapStructure) -> Rows:
    return [
        ["tears", f"links in the data{found.among_tested}"],
        *([pair_title([one.first, one.second]), f"{one.links:,}"] for one in tears_of(found)),
    ]


def _choices(found: MapStructure, points: Array, _: Any) -> list[Choice]:
    choices = []
    for one in tears_of(found)[:MOST_CHOICES]:
        ends = {one.first: one.first_rows, one.second: one.second_rows}
        masks = {name: np.isin(points, rows) for name, rows in ends.items()}
        choices.append(Choice(TEAR, pair_title(list(ends)), masks))
    return choices


def _lines(found: MapStructure, points: Array, places: Array) -> list[Line]:
    """Join the middles of each tear's two ends."""
    lines = []
    for one in tears_of(found):
        first = np.flatnonzero(np.isin(points, one.first_rows))
        second = np.flatnonzero(np.isin(points, one.second_rows))
        if len(first) and len(second):
            start, end = (int(own[most_central(places[own])]) for own in (first, second))
            lines.append(Line(TEAR, (start, end)))
    return lines


KIND = FindingKind(
    name=TEARS,
    row=Tear,
    find=_find,
    rule=(
        f"A tear is a seam of links within one island that the map draws over {LONGER} times as "
        "long as the island's median link. The data must be continuous across it, the way round "
        f"by shorter links must take {WAY_ROUND} steps or more, and the seam must have at least "
        f"{OPEN_FROM:g} times as many links as a cut across that way."
    ),
    meaning="A tear is a cut through continuous data whose ends lie far apart on one island.",
    sentences=_sentences,
    table=_table,
    fault="tears apart neighbours within an island",
    tally=lambda structures: counted(sum(len(tears_of(found)) for found in structures), "tear"),
    choices=_choices,
    lines=_lines,
)

"""What tells clusters apart: as a frame for `explain`, and as tables."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from corank._clusters.relations import ClusterFindings, closest_first
from corank._core.arrays import Array
from corank._core.measures.markers import (
    MOST_PAIRS,
    Marker,
    Profile,
    Profiles,
    effect_sizes,
    markers_of,
    most_telling_first,
    pooled,
)
from corank._core.text import shortened, visible
from corank._show.result import Grid, Section, said
from corank._show.tables import Rows

if TYPE_CHECKING:
    import pandas as pd

OTHERS = ""  # in a marker, stands for all other clusters. No label is empty.
_METHOD = "Markers are ranked by Cohen's d, the difference of two means in standard deviations."
EXPLAINED = 10  # genes on each side, in a table of one pair


def explanation(first: Profile, second: Profile, columns: list[str] | None) -> "pd.DataFrame":
    import pandas as pd

    effects = effect_sizes(first, second)
    table = {"effect_size": effects, "mean_first": first.mean, "mean_second": second.mean}
    table |= {"share_first": first.share, "share_second": second.share}
    frame = pd.DataFrame(table, pd.Index(columns or range(len(effects)), name="feature"))
    frame.loc[np.isnan(first.share + second.share), ["share_first", "share_second"]] = np.nan
    return frame.iloc[most_telling_first(effects)]


def on_each_side(explained: "pd.DataFrame") -> "pd.DataFrame":
    """Keep the first few genes that are higher in the first cluster, and in the second."""
    sides = np.sign(explained.effect_size.to_numpy())
    places: Array = np.concatenate([np.flatnonzero(sides == x)[:EXPLAINED] for x in (1, -1)])
    return explained.iloc[np.sort(places)]


def explained_tables(explained: "pd.DataFrame", first: str, second: str) -> list[Section]:
    """Tabulate the genes that are higher on each side."""
    ours = shortened(first, 40)
    theirs = shortened(second, 40) or "all others"
    tables: list[Section] = []
    for side, higher, lower, shares in (
        (1, ours, theirs, ["share_first", "share_second"]),
        (-1, theirs, ours, ["share_second", "share_first"]),
    ):
        rows = [[f"higher in {higher}", "effect size", "above 0 in it", f"in {lower}"]]
        for name, row in explained.iterrows():
            if side * row.effect_size > 0:
                texts = ("-" if np.isnan(share) else f"{share:.0%}" for share in row[shares])
                rows.append([shortened(name, 30), f"{abs(row.effect_size):.1f}", *texts])
        tables.append(Grid(rows))
    return tables


def cluster_markers(profiles: Profiles | None, found: ClusterFindings) -> tuple[Marker, ...]:
    """Find the markers of each cluster against all others, and then those of the closest pairs."""
    if profiles is None or not profiles.has_names or len(found.names) < 2:
        return ()
    by_name = dict(zip(found.names, profiles.groups, strict=True))
    markers: list[Marker] = []
    for name, own in by_name.items() if len(by_name) > 2 else ():
        others = pooled([one for other, one in by_name.items() if other != name])
        markers += markers_of(name, OTHERS, own, others, profiles.columns)
    for first, second, *_ in closest_first(found.pairs)[:MOST_PAIRS]:
        markers += markers_of(first, second, by_name[first], by_name[second], profiles.columns)
    return tuple(markers)


def marker_sections(markers: Sequence[Marker], n_pairs: int) -> list[Section]:
    if not markers:
        return []
    against_all = [marker for marker in markers if marker.second == OTHERS]
    of_pairs = marker_table([marker for marker in markers if marker.second != OTHERS], "clusters")
    title = "Markers: what tells two clusters apart"
    if len(of_pairs) - 1 < n_pairs:
        title += f" (the closest {len(of_pairs) - 1:,} of {n_pairs:,} pairs)"
    return [
        said(_METHOD, style="muted"),
        Grid(marker_table(against_all, "cluster"), "Markers: each cluster against all others"),
        Grid(of_pairs, title),
    ]


def marker_table(markers: Iterable[Marker], title: str) -> Rows:
    rows = [[title, "higher in the first (effect size)", "higher in the second"]]
    for (first, second), own in groupby(markers, key=lambda marker: marker[:2]):
        sides: tuple[list[str], list[str]] = [], []
        for marker in own:
            text = f"{shortened(marker.feature, 24)} ({abs(marker.effect_size):.1f})"
            sides[marker.effect_size < 0].append(text)
        rows.append([visible(f"{first} | {second or 'all others'}"), *map(", ".join, sides)])
    return rows

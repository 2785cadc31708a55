"""How clusters are related, as sentences and tables."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby

from corank._clusters.relations import ClusterFindings, Pair
from corank._core.graph.borders import measures_quality
from corank._core.graph.tuning import DISTINCT_FROM, INDISTINCT, LINKED, SEPARATE, SMALLEST, UNCLEAR
from corank._core.measures.markers import Marker
from corank._core.text import count, first_few, group, shortened
from corank._show.result import Grid, Section, said
from corank._show.tables import Rows

RELATIONS = (INDISTINCT, UNCLEAR, LINKED, SEPARATE)
MEANING = (
    "Separate clusters have few or no points between them. Linked ones differ clearly, but points "
    "or other clusters lie between them. Indistinct ones differ no more than two halves of one "
    "cloud do, which does not prove that they are the same."
)
METHOD = (
    "Each pair of clusters was judged by its connectivity (mutual links among the 30 nearest "
    "neighbours that cross its border, over those that cross a parallel cut through either "
    "cluster) and by its effect size (the distance of the means along a cross-validated Fisher "
    "discriminant, in standard deviations). A pair counts as separate below a connectivity of 0.2. "
    "From 0.3 it counts as linked if its effect size is at least 3.4, and else as "
    "indistinct."
)
OF_MARKERS = "Markers were ranked by Cohen's d."
_MOST_ROWS = 15


def _name(label: str, *, starts_sentence: bool = False) -> str:
    """Name a cluster. A bare number would read as a count."""
    noun = "Cluster" if starts_sentence else "cluster"
    return group(f"{noun} {label}" if label.isdecimal() else label)


def doubtful_pairs(found: ClusterFindings) -> list[Pair]:
    """List the pairs that may not differ.

    An unclear gap between two that differ is no such doubt.
    """
    unclear = (pair for pair in found.pairs if pair.relation == UNCLEAR)
    return [pair for pair in unclear if (pair.effect_size or 0) < DISTINCT_FROM]


def is_supported(found: ClusterFindings) -> bool:
    """Whether the data tells all the clusters apart.

    Clusters that are too small to judge do not count against the others.
    """
    is_judged = any(pair.links is not None for pair in found.pairs) or not found.pairs
    doubts = [pair for pair in doubtful_pairs(found) if pair.links is not None]
    return is_judged and not doubts and all(pair.relation != INDISTINCT for pair in found.pairs)


def sentences(found: ClusterFindings) -> list[str]:
    """Put the findings in words. The answer comes first."""
    relations = Counter(pair.relation for pair in found.pairs)
    number = len(found.names)
    left = len(set(found.merged_names))
    if relations[INDISTINCT]:
        texts = [f"The data does not support all {number:,} clusters."]
    elif doubtful_pairs(found):
        texts = [f"It is unclear whether all {number:,} clusters differ in the data."]
    elif relations[SEPARATE] == len(found.pairs):
        texts = [f"All {number:,} clusters are separate in the data."]
    else:
        texts = [
            f"All {number:,} clusters differ in the data, but not all have a gap between them."
        ]
    if left < number:
        joined = [name for name, parts in Counter(found.merged_names).items() if parts > 1]
        listed = first_few([f"[{shortened(name, 60)}]" for name in joined])
        texts.append(f"Joining the indistinct ones gives {listed}, and leaves {left:,} in all.")
    linked = [pair for pair in closest_first(found.pairs) if pair.relation == LINKED]
    if linked:
        pair = linked[0]
        first = _name(pair.first, starts_sentence=True)
        texts.append(f"{first} and {_name(pair.second)} differ, but points lie between them.")
    small = [name for name, size in zip(found.names, found.sizes, strict=True) if size < SMALLEST]
    if small:
        texts.append(
            f"With under {SMALLEST} points, {first_few(list(map(_name, small)))} cannot be judged."
        )
    if told := [pair for pair in closest_first(found.pairs) if pair.told_by is not None]:
        pair = max(told, key=lambda pair: measures_quality(str(pair.told_by)))
        texts.append(
            f"{group(str(pair.told_by))} alone tells {_name(pair.first)} and {_name(pair.second)} "
            "apart."
        )
        if measures_quality(str(pair.told_by)):
            texts[-1] += (
                " If it measures the quality of a sample, that difference may be technical."
            )
    counts = (f"{relations[kind]:,} {kind}" for kind in RELATIONS[::-1] if relations[kind])
    texts.append(f"Of {count(len(found.pairs), 'pair')}: {', '.join(counts)}.")
    return texts


def closest_first(pairs: Iterable[Pair]) -> list[Pair]:
    return sorted(
        pairs, key=lambda pair: (RELATIONS.index(pair.relation), -(pair.connectivity or 0))
    )


def pair_table(found: ClusterFindings) -> Rows:
    def number(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    return [
        ["clusters", "relation", "links", "expected", "effect size"],
        *(
            [
                f"{shortened(pair.first, 22)} | {shortened(pair.second, 22)}",
                pair.relation,
                *(number(links, ",") for links in (pair.links, pair.expected_links)),
                number(pair.effect_size, ".1f"),
            ]
            for pair in closest_first(found.pairs)
        ),
    ]


def marker_table(markers: Iterable[Marker], title: str) -> Rows:
    rows = [[title, "higher in the first (effect size)", "higher in the second"]]
    for pair, own in groupby(markers, key=lambda marker: marker[:2]):
        sides: tuple[list[str], list[str]] = [], []
        for marker in own:
            text = f"{shortened(marker.feature, 24)} ({abs(marker.effect_size):.1f})"
            sides[marker.effect_size < 0].append(text)
        rows.append([" | ".join(shortened(name, 40) for name in pair), *map(", ".join, sides)])
    return rows


def text_sections(found: ClusterFindings, *, whole: bool, lead: str = "") -> list[Section]:
    """List what a terminal shows of one labelling. Unless `whole`, only the closest pairs."""
    header, *rows = pair_table(found)
    if not whole:
        ordered = zip(closest_first(found.pairs), rows, strict=True)
        rows = [row for pair, row in ordered if pair.relation != SEPARATE][:_MOST_ROWS]
    table = [Grid([header, *rows])] if rows else []
    return [said(lead + " ".join(sentences(found))), *table, said(MEANING)]


def finest(sweep: Mapping[str, ClusterFindings]) -> str | None:
    supported = [name for name, found in sweep.items() if is_supported(found)]
    return max(supported, key=lambda name: len(sweep[name].names), default=None)


def sweep_sentence(sweep: Mapping[str, ClusterFindings]) -> str:
    if (name := finest(sweep)) is None:
        return "The data supports none of these labellings: each has clusters that may not differ."
    number = count(len(sweep[name].names), "cluster")
    return f"The finest labelling that the data supports is {group(name)}, with {number}."


SWEEP_COLUMNS = ["clusters", "indistinct_pairs", "doubtful_pairs", "after_merging"]


def sweep_counts(found: ClusterFindings) -> list[int]:
    """Count what `SWEEP_COLUMNS` names."""
    indistinct = sum(pair.relation == INDISTINCT for pair in found.pairs)
    return [len(found.names), indistinct, len(doubtful_pairs(found)), len(set(found.merged_names))]


def sweep_table(sweep: Mapping[str, ClusterFindings]) -> Rows:
    rows = [["labels", *(name.replace("_", " ") for name in SWEEP_COLUMNS)]]
    for name, found in sweep.items():
        rows.append([shortened(name, 30), *(f"{number:,}" for number in sweep_counts(found))])
    return rows

"""How clusters are related, as sentences and tables."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby

from corank._base.text import columns, count, paragraph, shortened
from corank._record.clusters import ClusterFindings, Marker, Pair
from corank._record.structure import INDISTINCT, LINKED, SEPARATE, UNCLEAR, class_name
from corank._structure.tuning import DISTINCT_FROM, SMALLEST
from corank._views.words import first_few, group

Rows = list[list[str]]
RELATIONS = (INDISTINCT, UNCLEAR, LINKED, SEPARATE)
MEANING = (
    "Separate clusters have few or no points between them. Linked ones differ clearly, but points "
    "or other clusters lie between them. Indistinct ones differ no more than two halves of one "
    "cloud do, which does not prove that they are the same."
)
_MOST_ROWS = 15


def _name(label: str) -> str:
    return group(class_name(label).replace("class ", "cluster ", label.isdecimal()))


def doubtful_pairs(found: ClusterFindings) -> list[Pair]:
    """Those that may not differ. An unclear gap between two that differ is no such doubt."""
    unclear = (pair for pair in found.pairs if pair.relation == UNCLEAR)
    return [pair for pair in unclear if (pair.effect_size or 0) < DISTINCT_FROM]


def is_supported(found: ClusterFindings) -> bool:
    """Clusters that are too small to judge do not count against the others."""
    is_judged = any(pair.links is not None for pair in found.pairs) or not found.pairs
    doubts = [pair for pair in doubtful_pairs(found) if pair.links is not None]
    return is_judged and not doubts and all(pair.relation != INDISTINCT for pair in found.pairs)


def sentences(found: ClusterFindings) -> list[str]:
    """The answer comes first."""
    relations = Counter(pair.relation for pair in found.pairs)
    number = len(found.names)
    left = len(set(found.merged_names))
    if relations[INDISTINCT]:
        said = [f"The data does not support all {number:,} clusters."]
    elif doubtful_pairs(found):
        said = [f"It is unclear whether all {number:,} clusters differ in the data."]
    elif relations[SEPARATE] == len(found.pairs):
        said = [f"All {number:,} clusters are separate in the data."]
    else:
        said = [f"All {number:,} clusters differ in the data, but not all have a gap between them."]
    if left < number:
        joined = [name for name, parts in Counter(found.merged_names).items() if parts > 1]
        listed = first_few([f"[{shortened(name, 60)}]" for name in joined])
        said.append(f"Joining the indistinct ones gives {listed}, and leaves {left:,} in all.")
    linked = [pair for pair in closest_first(found.pairs) if pair.relation == LINKED]
    if linked:
        pair = linked[0]
        said.append(
            f"{_name(pair.first)} and {_name(pair.second)} differ, but points lie between them."
        )
    if small := [
        name for name, size in zip(found.names, found.sizes, strict=True) if size < SMALLEST
    ]:
        said.append(
            f"With under {SMALLEST} points, {first_few(list(map(_name, small)))} cannot be judged."
        )
    if told := [pair for pair in closest_first(found.pairs) if pair.told_by is not None]:
        pair = told[0]
        said.append(
            f"{group(str(pair.told_by))} alone tells {_name(pair.first)} and {_name(pair.second)} "
            "apart. If it measures the quality of a sample, that difference may be technical."
        )
    counts = (f"{relations[kind]:,} {kind}" for kind in RELATIONS[::-1] if relations[kind])
    said.append(f"Of {count(len(found.pairs), 'pair')}: {', '.join(counts)}.")
    return [text[0].upper() + text[1:] if text.startswith("cluster ") else text for text in said]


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


def as_text(found: ClusterFindings, width: int = 88, *, whole: bool = False) -> str:
    header, *rows = pair_table(found)
    if not whole:
        rows = [row for row in rows if row[1] != SEPARATE][:_MOST_ROWS]
    parts = [paragraph(" ".join(sentences(found)), width)]
    if rows:
        parts.append("\n".join(columns([header, *rows])))
    return "\n\n".join([*parts, paragraph(MEANING, width)])


def finest(sweep: Mapping[str, ClusterFindings]) -> str | None:
    supported = [name for name, found in sweep.items() if is_supported(found)]
    return max(supported, key=lambda name: len(sweep[name].names), default=None)


def sweep_sentence(sweep: Mapping[str, ClusterFindings]) -> str:
    if (name := finest(sweep)) is None:
        return "The data supports none of these labellings: each has clusters that may not differ."
    number = count(len(sweep[name].names), "cluster")
    return f"The finest labelling that the data supports is {group(name)}, with {number}."


def sweep_table(sweep: Mapping[str, ClusterFindings]) -> Rows:
    rows = [["labels", "clusters", "indistinct pairs", "doubtful pairs", "after merging"]]
    for name, found in sweep.items():
        indistinct = sum(pair.relation == INDISTINCT for pair in found.pairs)
        numbers = (
            len(found.names),
            indistinct,
            len(doubtful_pairs(found)),
            len(set(found.merged_names)),
        )
        rows.append([shortened(name, 30), *(f"{number:,}" for number in numbers)])
    return rows

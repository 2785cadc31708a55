"""How clusters are related, as sentences and tables."""

from collections import Counter
from collections.abc import Iterable, Mapping

from corank._clusters.relations import (
    RELATIONS,
    ClusterFindings,
    Pair,
    closest_first,
    doubtful_pairs,
)
from corank._core.graph.borders import measures_quality
from corank._core.graph.tuning import DISTINCT_FROM, INDISTINCT, LINKED, SEPARATE, SMALLEST
from corank._core.text import (
    count,
    distinctly_shortened,
    first_few,
    group,
    of_batches,
    visible,
)
from corank._show.result import Grid, Section, said
from corank._show.tables import Rows

MEANING = (
    "Separate clusters have few or no points between them. Linked ones differ clearly, but points "
    "or other clusters lie between them. Indistinct ones have no border between them, though they "
    "may be the two ends of a gradient. Unclear means that the evidence fits more than one of "
    "these."
)
METHOD = (
    "Each pair of clusters was judged by its connectivity (mutual links among the 30 nearest "
    "neighbours that cross its border, over those that cross a parallel cut through either "
    "cluster) and by its effect size (the distance of the means along a cross-validated Fisher "
    "discriminant, in standard deviations). A pair counts as separate below a connectivity of 0.2. "
    "From 0.3 it counts as linked if its effect size is at least 3.4, and else as "
    "indistinct. A continuum of clusters is one cloud if no cut through it, along its longest axis "
    "or between its clusters, has an effect size over 0.4 above that of a Gaussian's. Its clusters "
    "are then all indistinct. Others were joined only if every two are indistinct, and together "
    "they pass that test."
)
_MOST_ROWS = 15
_MOST_PARTS = 8  # of a merged cluster, in a sentence
_LONGEST = 24  # letters of a name in the terminal's table


def _name(label: str, *, starts_sentence: bool = False) -> str:
    """Name a cluster. A bare number would read as a count."""
    noun = "Cluster" if starts_sentence else "cluster"
    return group(f"{noun} {label}" if label.isdecimal() else label)


def _both(pair: Pair, *, starts_sentence: bool = False) -> str:
    first, second = distinctly_shortened([pair.first, pair.second], 70)
    return f"{_name(first, starts_sentence=starts_sentence)} and {_name(second)}"


def sentences(found: ClusterFindings) -> list[str]:
    """Put the findings in words. The answer comes first."""
    relations = Counter(pair.relation for pair in found.pairs)
    counts = (f"{relations[kind]:,} {kind}" for kind in RELATIONS[::-1] if relations[kind])
    texts = [
        of_batch_splits(found),
        _answer(found),
        _of_merging(found),
        _of_linked(found),
        _of_small(found),
        _of_annotations(found),
        f"Of {count(len(found.pairs), 'pair')}: {', '.join(counts)}." if found.pairs else "",
    ]
    return list(filter(None, texts))


def of_batch_splits(found: ClusterFindings) -> str:
    if not (pairs := [pair for pair in found.pairs if pair.follows_batch]):
        return ""
    size = dict(zip(found.names, found.sizes, strict=True))
    pair, *others = sorted(pairs, key=lambda pair: -min(size[pair.first], size[pair.second]))
    text = (
        f"{_both(pair, starts_sentence=True)} may differ only by batch: the first is mostly of "
        f"{of_batches(pair.first_batches)}, the second of {of_batches(pair.second_batches)}, and "
        "each is the other's nearest cluster there."
    )
    if others:
        more = [f"{_name(one.first)} with {_name(one.second)}" for one in others]
        text += f" The same holds for {first_few(more, 'more pairs')}."
    return text


def _answer(found: ClusterFindings) -> str:
    number = len(found.names)
    if number == 1:
        return "There is only one cluster."
    if found.clouds and len(set(found.merged_names)) == 1:
        return f"The {number:,} clusters are parts of one cloud, with no border between them."
    if indistinct := [pair for pair in closest_first(found.pairs) if pair.relation == INDISTINCT]:
        text = (
            f"No border lies between {_both(indistinct[0])}, though they may be the two ends of a "
            "gradient."
        )
        if indistinct[1:]:
            text += f" The same holds for {count(len(indistinct) - 1, 'more pair')}."
        return text
    if doubtful_pairs(found):
        return f"It is unclear whether all {number:,} clusters differ in the data."
    subject = "The two clusters" if number == 2 else f"All {number:,} clusters"
    relations = {pair.relation for pair in found.pairs}
    if relations == {SEPARATE}:
        return f"{subject} are separate in the data."
    if LINKED not in relations:
        which = "between them" if number == 2 else "between every two"
        return f"{subject} differ in the data, but it is unclear whether a gap lies {which}."
    if number == 2:
        return f"{subject} differ in the data, but have no gap between them."
    return f"{subject} differ in the data, but not all have a gap between them."


def _of_merging(found: ClusterFindings) -> str:
    def listed(names: Iterable[str]) -> str:
        return first_few([f"[{_parts_of(found, name)}]" for name in names])

    parts = Counter(found.merged_names)
    if found.clouds and len(parts) == 1:
        return ""
    texts = []
    if joined := [name for name, number in parts.items() if number > 1]:
        texts.append(
            f"Joining the indistinct ones gives {listed(joined)}, and leaves {len(parts):,} in all."
        )
    if found.clouds:
        texts.append(
            f"{listed(found.clouds)} {'are each' if found.clouds[1:] else 'is'} one cloud."
        )
    merged = dict(zip(found.names, found.merged_names, strict=True))
    indistinct = (pair for pair in found.pairs if pair.relation == INDISTINCT)
    if apart := [pair for pair in indistinct if merged[pair.first] != merged[pair.second]]:
        subject = _both(apart[0], starts_sentence=True)
        if apart[1:]:
            subject = f"{len(apart):,} indistinct pairs"
        texts.append(f"{subject} stay apart, since what they would form is more than one cloud.")
    return " ".join(texts)


def _parts_of(found: ClusterFindings, merged: str) -> str:
    """Name the parts of a merged cluster, each so that it can be told from the others."""
    short = distinctly_shortened(found.names, 40)
    parts = [name for name, own in zip(short, found.merged_names, strict=True) if own == merged]
    if len(parts) > _MOST_PARTS + 1:
        parts[_MOST_PARTS:] = [f"{len(parts) - _MOST_PARTS:,} more"]
    return " + ".join(parts)


def _of_linked(found: ClusterFindings) -> str:
    if not (linked := [pair for pair in closest_first(found.pairs) if pair.relation == LINKED]):
        return ""
    return f"{_both(linked[0], starts_sentence=True)} differ, but points lie between them."


def _of_small(found: ClusterFindings) -> str:
    small = [name for name, size in zip(found.names, found.sizes, strict=True) if size < SMALLEST]
    if not small:
        return ""
    return f"With under {SMALLEST} points, {first_few(list(map(_name, small)))} cannot be judged."


def _of_annotations(found: ClusterFindings) -> str:
    if not (told := [pair for pair in closest_first(found.pairs) if pair.told_by is not None]):
        return ""
    pair = max(told, key=lambda pair: measures_quality(str(pair.told_by)))
    text = f"{group(str(pair.told_by))} alone tells {_both(pair)} apart."
    if measures_quality(str(pair.told_by)):
        text += " If it measures the quality of a sample, that difference may be technical."
    return text


def pair_table(pairs: list[Pair], shown: Mapping[str, str]) -> Rows:
    """Tabulate these pairs. `shown` has the name that each cluster goes by."""

    def number(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    def relation(pair: Pair) -> str:
        text = pair.relation
        if text == INDISTINCT and (pair.effect_size or 0) >= DISTINCT_FROM:
            text += ", in one cloud"
        if pair.joined_by:
            text += f", by way of {first_few([shown[name] for name in pair.joined_by], most=1)}"
        return f"{text}; follows the batch" if pair.follows_batch else text

    return [
        ["clusters", "relation", "links", "expected", "effect size"],
        *(
            [
                f"{shown[pair.first]} | {shown[pair.second]}",
                relation(pair),
                *(number(links, ",") for links in (pair.links, pair.expected_links)),
                number(pair.effect_size, ".1f"),
            ]
            for pair in pairs
        ),
    ]


def telling_first(found: ClusterFindings) -> list[Pair]:
    return sorted(closest_first(found.pairs), key=lambda pair: not pair.follows_batch)


def text_sections(found: ClusterFindings, *, whole: bool, lead: str = "") -> list[Section]:
    """List what a terminal shows of one labelling. Unless `whole`, only the closest pairs."""
    pairs = telling_first(found)
    if not whole:
        pairs = [one for one in pairs if one.relation != SEPARATE or one.follows_batch][:_MOST_ROWS]
    sections: list[Section] = [said(lead + " ".join(sentences(found)))]
    if pairs:
        shown = dict(zip(found.names, distinctly_shortened(found.names, _LONGEST), strict=True))
        named = dict.fromkeys(name for pair in pairs for name in pair[:2])
        cut = [name for name in named if len(visible(name)) > _LONGEST]
        key = said(*(f"{shown[name]} is {visible(name)}" for name in cut), hang=2)
        sections += [Grid(pair_table(pairs, shown), left=2), key]
    return [*sections, said(MEANING)]

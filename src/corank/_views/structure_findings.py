"""A map's structure in plain sentences. None says more than its row in the tables does."""

from collections import Counter

import numpy as np

from corank._base.text import count
from corank._record.structure import (
    FALSE,
    FEW,
    LINKED,
    REAL,
    UNCLEAR,
    Gap,
    MapStructure,
    class_name,
)
from corank._views.words import (
    BAD,
    DOUBTFUL,
    FAIR,
    GOOD,
    MISLEADING,
    Finding,
    first_few,
    group,
    percent,
)

OVERLAP = "overlap"
JUNCTION = "junction"
MISPLACED = "misplaced"
BRIDGING = "bridging"
BATCH = "batch"
SHOWN = 2  # overlaps that the sentence names


def of_structure(found: MapStructure) -> list[Finding]:
    of_gaps = [_real_gaps, _bridging, _false_gaps, _unclear_gaps, _unjudged_gaps]
    kinds = [_batch_splits, _technical, _copies, *of_gaps, _overlaps, _junctions, _misplaced]
    return [finding for kind in kinds if (finding := kind(found))]


def _pair(found: MapStructure, gap: Gap) -> str:
    return " and ".join(group(found.island_names[island]) for island in gap[:2])


def _grade(share: float) -> int:
    return MISLEADING if share >= FEW else DOUBTFUL


def _heaviest(found: MapStructure, gaps: list[Gap]) -> Gap:
    """The one whose smaller island is largest; first among those that can be seen on the map."""
    return min(gaps, key=lambda gap: (not gap.neighbouring, gap.second, gap.first))


def _so_are(number: int, what: str) -> str:
    return f" So {'is' if number == 1 else 'are'} {count(number, what)}." if number else ""


def _batch_splits(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.follows_batch]):
        return None
    gap = min(gaps, key=lambda gap: (gap.second, gap.first))
    if gap.split_label is None:
        text = (
            f"The gap between {_pair(found, gap)} follows the batches, so it may be technical. "
            "Labels would show whether both hold the same kind of point."
        )
    else:
        labels = dict.fromkeys(group(class_name(str(one.split_label))) for one in [gap, *gaps])
        text = (
            f"Batches split {first_few(list(labels))}. Islands {gap.first} and {gap.second} hold "
            "the same label from different batches, so their gap may be technical."
        )
    return Finding(MISLEADING, "Batches", text, BATCH)


def _technical(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.told_by is not None]):
        return None
    gap = min(gaps, key=lambda gap: (gap.second, gap.first))
    text = (
        f"{group(str(gap.told_by))} alone tells {_pair(found, gap)} apart. If it measures the "
        "quality of a sample, that gap may be technical."
    )
    return Finding(BAD if gap in found.large_gaps else FAIR, "Islands", text)


def _copies(found: MapStructure) -> Finding | None:
    if not (names := [group(found.island_names[island]) for island in found.copied_islands]):
        return None
    text = (
        f"Duplicate rows make up most of {first_few(names)}. t-SNE and UMAP tend to draw "
        "duplicates as islands, so remove them and make the map again."
    )
    return Finding(BAD, "Islands", text)


def _real_gaps(found: MapStructure) -> Finding | None:
    islands = found.separate_islands
    number = len(found.island_names)
    if len(islands) < 2 or not found.has_all_gaps:
        return None
    names = [found.island_names[island] for island in islands]
    if len(islands) == number > 5:
        text = f"All {number:,} islands are separate in the data too."
    elif names == [f"island {island}" for island in islands]:
        text = f"Islands {first_few(list(map(str, islands)), most=4)} are separate in the data too."
    else:
        listed = first_few(list(map(group, names)), "more", most=4)
        text = f"These islands are separate in the data too: {listed}."
    return Finding(DOUBTFUL, "Islands", text, REAL)


def _bridging(found: MapStructure) -> Finding | None:
    if found.bridging is None or not (number := int(found.bridging.sum())):
        return None
    text = (
        f"{count(number, 'point')} {'bridges' if number == 1 else 'bridge'} gaps that are "
        "otherwise real, as doublets do."
    )
    return Finding(FAIR, "Islands", text, BRIDGING)


def _false_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.answer == FALSE]):
        return None
    # A gap that is false only by way of other islands has less to show for itself.
    gap = _heaviest(found, [one for one in gaps if "other points" not in one.evidence] or gaps)
    text = f"The gap between {_pair(found, gap)} is false: {gap.evidence}."
    if gap.relation == LINKED:
        text += " The two differ, but points lie between them."
    if more := found.n_false_gaps - 1:
        text += f" The map has {count(more, 'more false gap')}."
    return Finding(_grade(found.damage.torn), "Islands", text, FALSE)


def _unclear_gaps(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in found.gap_list if gap.answer == UNCLEAR]):
        return None
    large = [gap for gap in found.large_gaps if gap.answer == UNCLEAR]
    gap = _heaviest(found, large or gaps)
    text = f"The gap between {_pair(found, gap)} is unclear: {gap.evidence}."
    text += _so_are(len(gaps) - 1, "more gap")
    return Finding(BAD if large else DOUBTFUL, "Islands", text, UNCLEAR)


def _unjudged_gaps(found: MapStructure) -> Finding | None:
    text = f"The map has {len(found.island_names):,} islands, and not all pairs were judged."
    return None if found.has_all_gaps else Finding(DOUBTFUL, "Islands", text)


def _overlaps(found: MapStructure) -> Finding | None:
    texts = []
    for overlap in found.overlap_list[:SHOWN]:
        first, second = map(group, found.names_of(overlap))
        if isinstance(overlap.first, int):
            first += f" ({count(int(np.sum(found.populations == overlap.first)), 'point')})"
        texts.append(
            f"{overlap.mixed_in_map:.0%} of {first} lies among {second} "
            f"({overlap.mixed_in_data:.0%} in the data)"
        )
    if not texts:
        return None
    text = f"On the map, {', and '.join(texts)}."
    if more := len(found.overlap_list) - len(texts):
        text += f" The map has {count(more, 'more overlap')}."
    return Finding(min(_grade(found.damage.mixed), BAD), "Overlaps", text, OVERLAP)


def _junctions(found: MapStructure) -> Finding | None:
    if not found.junction_list:
        return None
    one = found.junction_list[0]
    text = (
        f"A false junction: {group(one.first)} and {group(one.second)} touch on the map, with "
        f"{count(one.links_on_map, 'link')}, but have {one.links_in_data or 'none'} in the data."
    )
    if more := len(found.junction_list) - 1:
        text += f" The map has {count(more, 'more false junction')}."
    return Finding(min(_grade(found.damage.joined), BAD), "Junctions", text, JUNCTION)


def _misplaced(found: MapStructure) -> Finding:
    number = int(found.misplaced.sum())
    tested = int(found.tested.sum())
    among = "" if found.tested.all() else f" of the {tested:,} that were tested"
    if not number:
        return Finding(GOOD, "Misplaced", f"No point{among} stands out as misplaced.")
    text = (
        f"{count(number, 'point')}{among} ({percent(number / tested)}) "
        f"{'sits' if number == 1 else 'sit'} among the wrong neighbours."
    )
    moves = Counter(one[1:] for one in found.misplaced_list if one.in_data != one.on_map)
    if moves and (number == 1 or max(moves.values()) > 1):
        (home, host), moved = min(moves.items(), key=lambda item: (-item[1], item[0]))
        which = "It is" if number == 1 else f"{moved:,} of them are"
        text += f" {which} among {group(home)} in the data, and among {group(host)} on the map."
    grade = min(_grade(number / tested), BAD if number >= tested / 100 else DOUBTFUL)
    return Finding(grade, "Misplaced", text, MISPLACED)

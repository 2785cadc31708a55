"""Islands that may be technical: they follow a batch or one annotation, or are copies of a row."""

import numpy as np

from corank._assess.findings.gaps import BATCH, Gap, both_islands, gaps_of, large_gaps
from corank._assess.findings.structure import (
    BAD,
    FAIR,
    GOOD,
    MISLEADING,
    Finding,
    FindingKind,
    Found,
    MapStructure,
)
from corank._assess.findings.view import Search
from corank._core.graph.borders import measures_quality
from corank._core.graph.tuning import SOME
from corank._core.text import class_name, first_few, group, of_batches

COPIES = "copied_islands"


def _find_copies(search: Search) -> Found:
    """Find the islands of copies, which are each other's only neighbours and so get cast off."""
    view = search.view
    distinct = np.bincount(view.islands) / np.bincount(view.all_islands[view.tested])
    return Found(np.flatnonzero(distinct <= SOME * distinct.max()).tolist())


def _sentences(found: MapStructure) -> list[Finding]:
    findings = (kind(found) for kind in (_batch_splits, _told_apart, _copies))
    return [finding for finding in findings if finding]


def _batch_splits(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in gaps_of(found) if gap.follows_batch]):
        return None
    gap = min(gaps, key=lambda gap: (gap.second, gap.first))
    if gap.split_label is None:
        text = (
            f"The gap between {both_islands(found, gap)} follows the batches, so it may be "
            f"technical.{_batches_of(gap)} Labels would show whether both hold the same kind of "
            "point."
        )
    else:
        labels = dict.fromkeys(group(class_name(str(one.split_label))) for one in [gap, *gaps])
        text = (
            f"Batches split {first_few(list(labels))}. Islands {gap.first} and {gap.second} hold "
            "the same label from different batches, so their gap may be technical."
            f"{_batches_of(gap)}"
        )
    return Finding(MISLEADING, "Batches", text, BATCH)


def _batches_of(gap: Gap) -> str:
    """Say which batch is where, unless the run is of a release that did not keep that."""
    if not gap.first_batches:
        return ""
    ours, theirs = map(of_batches, (gap.first_batches, gap.second_batches))
    return f" Island {gap.first} is mostly of {ours}, and island {gap.second} of {theirs}."


def _told_apart(found: MapStructure) -> Finding | None:
    if not (gaps := [gap for gap in gaps_of(found) if gap.told_by is not None]):
        return None
    gap = min(gaps, key=lambda gap: (not measures_quality(str(gap.told_by)), gap.second, gap.first))
    text = f"{group(str(gap.told_by))} alone tells {both_islands(found, gap)} apart."
    if not measures_quality(str(gap.told_by)):
        return Finding(GOOD, "Islands", text)
    text += " If it measures the quality of a sample, that gap may be technical."
    return Finding(BAD if gap in large_gaps(found) else FAIR, "Islands", text)


def _copies(found: MapStructure) -> Finding | None:
    if not (names := [group(found.island_names[island]) for island in found.rows[COPIES]]):
        return None
    text = (
        f"Duplicate rows make up most of {first_few(names)}. t-SNE and UMAP tend to draw "
        "duplicates as islands, so remove them and make the map again."
    )
    return Finding(BAD, "Islands", text)


def _tally(structures: list[MapStructure]) -> str:
    gaps = (gap for found in structures for gap in gaps_of(found))
    has_batch_islands = any(gap.follows_batch for gap in gaps)
    has_copies = any(found.rows[COPIES] for found in structures)
    found_causes = {"batches": has_batch_islands, "duplicates": has_copies}
    causes = [cause for cause, is_found in found_causes.items() if is_found]
    return f"islands that follow {' or '.join(causes)}" if causes else ""


KIND = FindingKind(name=COPIES, find=_find_copies, sentences=_sentences, tally=_tally)

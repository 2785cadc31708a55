"""What was found of one embedding, in plain sentences, the worst first."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corank._base.text import count, listing, shortened, visible
from corank._record.scores import PCA, SHUFFLED, Scores
from corank._record.structure import FALSE, REAL, UNCLEAR, MapStructure, Mixing
from corank._views import baselines
from corank._views.answers import answers, is_near_chance, nearest, percent

MISLEADING, BAD, DOUBTFUL, FAIR, GOOD = range(5)
OVERLAP, MISPLACED = "overlap", "misplaced"
_GRADES = {"no": BAD, "partly": FAIR, "unknown": GOOD, "yes": GOOD}
_NAMED = 3  # things in one sentence; the rest are counted
_LIKE_CHANCE = 0.01  # of r_nx
_FEWEST = 10  # rows of a class that is named


class Finding(NamedTuple):
    grade: int
    text: str
    subject: str | None = None  # what a map can show of it: a gap's answer, OVERLAP or MISPLACED


def findings(scores: Scores) -> list[Finding]:
    found = [*of_groups(scores), *_of_controls(scores), *_of_answers(scores), *_of_classes(scores)]
    return sorted(found, key=lambda finding: finding.grade)


def of_groups(scores: Scores) -> list[Finding]:
    """Those of the structure, the batches and given lists."""
    found = _of_lists(scores)
    for grade, text, _ in _of_batches(scores.mixing) if scores.mixing else ():
        found.append(Finding(grade, text + scores.run.if_at_other_k))
    if isinstance(structure := scores.structure, str):
        found.append(Finding(DOUBTFUL, f"Gaps and overlaps were not tested: {structure}."))
    elif structure is not None:
        found += [*_of_gaps(structure), *_of_overlaps(structure), *_of_misplaced(structure)]
    return sorted(found, key=lambda finding: finding.grade)


def headline(scores: Scores) -> str:
    """The answer to "can I trust it?"."""
    k, structure = scores.run.k[0], scores.structure
    kept = percent(scores["q_nx"].at(k))
    if scores.space.is_for_search:
        return _of_search(scores, k)
    if is_near_chance(scores):
        return "Do not trust this map: it is hardly better than chance."
    keeps = f"keeps {kept} of each {'query' if scores.run.n_queries else 'point'}'s {nearest(k)}"
    if not isinstance(structure, MapStructure):
        return f"This map {keeps}."
    gaps = Counter(gap.answer for gap in structure.gap_list)
    faults = ["shows gaps that the data does not have"] if gaps[FALSE] else []
    faults += ["mixes groups that the data parts"] if structure.overlap_list else []
    if faults:
        return f"Read this map with care: it {', and '.join(faults)}."
    if gaps[UNCLEAR]:
        return f"Some gaps in this map may not be real. It {keeps}."
    if gaps[REAL]:
        return f"The {len(structure.island_names):,} islands of this map are real. It {keeps}."
    return f"This map is one island, and no overlap was found. It {keeps}."


def _of_search(scores: Scores, k: int) -> str:
    recall, shortlist = scores.recall(k), scores.shortlist(k)
    text = f"A search finds {percent(recall.at(k))} of the true {nearest(k)}"
    if shortlist is not None:
        target = f"{100 * scores.run.options.target:g}%"
        if shortlist <= k:
            return f"{text}, which reaches the target of {target}."
        return f"{text}, and a shortlist of {shortlist:,} holds {target} of them."
    if (longest := int(recall.k[-1])) > k:
        return f"{text}, and its whole lists of {longest:,} hold {percent(recall.at(longest))}."
    return f"{text}."


def _of_lists(scores: Scores) -> list[Finding]:
    found, k = [], scores.run.k[0]
    if scores.has_lists and scores["r_nx"].at(k) < _LIKE_CHANCE:
        text = (
            "The lists are hardly better than chance. Do their ids count the same rows from 0, "
            "the nearest first? A graph must hold distances, and not similarities."
        )
        found.append(Finding(MISLEADING, text))
    if scores.true_ranks is None:
        return found
    ranks = scores.true_ranks[:, :k]
    if short := int(np.sum(ranks[:, -1] < 0)):
        text = (
            f"Short of {k:,} neighbours: {count(short, 'list')}. What they lack counts as missed."
        )
        found.append(Finding(BAD, text))
    if len(wrong := ranks[ranks > k]):
        middle = int(np.quantile(wrong, 0.5, method="higher"))
        text = (
            f"Of the points returned in place of a true neighbour, at least half are among the "
            f"true {middle:,} nearest, and the farthest has rank {wrong.max():,}."
        )
        found.append(Finding(FAIR, text))
    return found


def _some(texts: list[str], rest: str = "more") -> str:
    more = [f"{len(texts) - _NAMED:,} {rest}"] if len(texts) > _NAMED + 1 else texts[_NAMED:]
    return listing([*texts[:_NAMED], *more])


def _short(name: str) -> str:
    """An island's number stays, since it may be all that tells two apart."""
    label, bracket, number = visible(name).rpartition(" (")
    return shortened(label, 60) + bracket + number if len(number) < 20 else shortened(name, 60)


def _class(label: str) -> str:
    return f"class {label}" if label.isdecimal() else _short(label)


def _islands(structure: MapStructure, islands: Sequence[int]) -> str:
    names = [structure.island_names[island] for island in islands]
    if len(islands) == len(structure.island_names) > 2:
        return f"all {len(islands):,} islands"
    if names == [f"island {island}" for island in islands] and len(names) > 1:
        return f"islands {_some(list(map(str, islands)))}"
    return _some([f"[{_short(x)}]" if " & " in x else _short(x) for x in names], "more islands")


def _of_gaps(structure: MapStructure) -> list[Finding]:
    found, number = [], len(structure.island_names)
    if false := structure.linked(FALSE):
        which = "; and between ".join(_islands(structure, one) for one in false[:2])
        more = f"; and in {count(len(false) - 2, 'more place')}" if false[2:] else ""
        text = f"False gaps: the data runs on without a break between {which}{more}."
        found.append(Finding(MISLEADING, text, FALSE))
    if unclear := [gap for gap in structure.gap_list if gap.answer == UNCLEAR]:
        first = next((gap for gap in unclear if gap.neighbouring), unclear[0])
        more = (
            f" So {'is' if len(unclear) == 2 else 'are'} {len(unclear) - 1:,} more."
            if unclear[1:]
            else ""
        )
        text = (
            f"The gap between {_islands(structure, first[:2])} is unclear: {first.evidence}.{more}"
        )
        found.append(Finding(BAD, text, UNCLEAR))
    sound = structure.sound_islands
    doubted = len(sound) < number
    if not structure.has_all_gaps:
        found.append(Finding(DOUBTFUL, f"Of {number:,} islands, not all pairs were judged."))
    elif number > 1 and sound:
        text = f"Real gaps: the data parts {_islands(structure, sound)}"
        found.append(
            Finding(FAIR, f"{text} from all others.", REAL)
            if doubted
            else Finding(GOOD, f"{text}.", REAL)
        )
    return found


def _of_overlaps(structure: MapStructure) -> list[Finding]:
    texts = []
    for overlap in structure.overlap_list[:2]:
        first, second = map(_short, structure.names_of(overlap))
        if isinstance(overlap.first, int):
            first += f" ({count(int(np.sum(structure.populations == overlap.first)), 'point')})"
        texts.append(f"{overlap.mixed_in_map:.0%} of {first} lies among {second}")
    if (more := len(structure.overlap_list) - len(texts)) > 0:
        texts.append(f"{count(more, 'more pair')} overlap{'s' if more == 1 else ''}")
    text = f"Mixed on the map, but apart in the data: {'; '.join(texts)}."
    return [Finding(MISLEADING, text, OVERLAP)] if texts else []


def _of_misplaced(structure: MapStructure) -> list[Finding]:
    number, tested = int(structure.misplaced.sum()), int(structure.tested.sum())
    among = "" if structure.tested.all() else f" of the {tested:,} that were tested"
    if not number:
        return [Finding(GOOD, f"No point{among} stands out as misplaced.")]
    text = (
        f"Misplaced among strangers: {count(number, 'point')}{among} ({percent(number / tested)})."
    )
    return [Finding(BAD if number >= tested / 100 else DOUBTFUL, text, MISPLACED)]


def _of_batches(mixing: list[Mixing]) -> list[Finding]:
    overall, *within = mixing
    if not overall.if_mixed:
        return [Finding(GOOD, "Batches: all points are of one.")]
    how = {
        "more": "mixed more here than in the data",
        "less": "mixed less here than in the data",
        "same": "mixed about as much as in the data",
        UNCLEAR: "it is unclear whether their mixing changed",
    }[overall.answer]
    text = (
        f"Batches: {how}. {overall.in_embedding:.0%} of near neighbours are of another batch, "
        f"against {overall.in_data:.0%} ({overall.if_mixed:.0%} if fully mixed)."
    )
    for answer in ("more", "less"):
        if names := [_class(str(one.label)) for one in within if one.answer == answer]:
            text += f" They mix {answer} within {_some(names)}."
    changed = any(one.answer in ("more", "less") for one in mixing)
    return [Finding(BAD if changed else FAIR, text)]


def _of_answers(scores: Scores) -> list[Finding]:
    return [
        Finding(_GRADES[one.answer], f"{one.question} {one.answer.capitalize()}: {one.why}")
        for one in answers(scores).values()
    ]


def _of_controls(scores: Scores) -> list[Finding]:
    found = []
    if pca := scores.control(PCA):
        sentence, is_worse = baselines.against_pca(scores, pca)
        found.append(Finding(BAD if is_worse else FAIR, sentence))
    if shuffled := scores.control(SHUFFLED):
        found.append(Finding(GOOD, baselines.against_shuffled(scores, shuffled)))
    return found


def _of_classes(scores: Scores) -> list[Finding]:
    if scores.run.labels is None or scores.control(SHUFFLED) is None:
        return []
    from corank._record.frames import by_class, worst_first

    classes = worst_first(by_class(scores))
    classes = classes[classes.q_nx_shuffled.notna() & (classes.n_sampled >= _FEWEST)]
    if len(classes) < 2:
        return []
    worst = classes.iloc[0]
    text = (
        f"Of the classes, {_class(classes.index[0])} keeps least of its inner order: "
        f"{percent(worst.q_nx)} of its neighbours, against {percent(worst.q_nx_shuffled)} if "
        "shuffled."
    )
    return [Finding(GOOD, text)]

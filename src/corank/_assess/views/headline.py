"""The first words of a verdict: how far to trust an embedding, and the findings that say why."""

from typing import NamedTuple

from corank._assess.findings.find import kinds_in
from corank._assess.findings.gaps import BATCH, doubtful_gaps, gaps_of, large_gaps, own_gaps
from corank._assess.findings.structure import Finding, FindingKind, MapStructure
from corank._assess.findings.tears import TEAR, tears_of
from corank._assess.scores import Scores
from corank._assess.views.answers import (
    DISTANCES,
    FEW_KEPT,
    NEAR,
    NO,
    PARTLY,
    SIZES,
    YES,
    answers,
    as_finding,
    is_near_chance,
    noun_of,
)
from corank._core.graph.tuning import FALSE, FEW, MANY, REAL, UNCLEAR
from corank._core.text import capital, listing, nearest, percent
from corank._read.given import origin_sentence


class Headline(NamedTuple):
    text: str
    trust: str  # yes, partly or no
    evidence: list[Finding]  # for its claims. Whatever shows the text shows these too.


def headline_of(scores: Scores) -> Headline:
    headline = _of_known_source(scores)
    source = scores.source
    if not source.is_assumed:
        return headline
    subject = f"The source of this {noun_of(scores)}"
    opening = origin_sentence(source.description, source.evidence, source.reason, subject)
    if (against_assumed := _against_assumed_source(scores)) is not None:
        headline = headline._replace(text=against_assumed[0], evidence=against_assumed[1])
    return headline._replace(text=f"{opening} {headline.text}")


def _of_known_source(scores: Scores) -> Headline:
    k = scores.run.k[0]
    structure = scores.structure
    noun = noun_of(scores)
    if scores.has_collapsed:
        text = f"This {noun} has collapsed: no neighbour of a point is nearer than another."
        return Headline(text, NO, [])
    if scores.is_for_search:
        return _of_search(scores, k)
    if is_near_chance(scores):
        text = f"Do not trust this {noun}: it is hardly better than chance."
        return Headline(text, NO, [as_finding(answers(scores), NEAR)])
    if not isinstance(structure, MapStructure):
        each = "query" if scores.run.n_queries else "point"
        text = f"This {noun} keeps {percent(scores['q_nx'].at(k))} of each {each}'s {nearest(k)}."
        # With its groups untested, only one that keeps most of the neighbours has earned trust.
        return Headline(text, YES if answers(scores)[NEAR].answer == YES else PARTLY, [])
    if faults := _faults(structure):
        return _of_faults(structure, faults)
    return _with_what_is_unreliable(scores, structure, _of_islands(structure))


def _of_faults(structure: MapStructure, faults: dict[str, list[Finding]]) -> Headline:
    trust = NO if structure.affected >= MANY else PARTLY
    advice = "Do not trust this map" if trust == NO else "Read this map with care"
    text = f"{advice}: it {listing(list(faults))}."
    if structure.affected >= FEW:
        text += f" False structure affects {_affected(structure)} of its points."
    return Headline(text, trust, [finding for own in faults.values() for finding in own])


def _affected(structure: MapStructure) -> str:
    return f"{'' if structure.tested.all() else 'about '}{percent(structure.affected)}"


def _against_assumed_source(scores: Scores) -> tuple[str, list[Finding]] | None:
    """Say where a map and the data differ. The fault may be the assumption's, and not the map's."""
    structure = scores.structure
    if not scores.is_for_search and is_near_chance(scores):
        text = f"The {noun_of(scores)} has hardly anything in common with that data."
        return text, [as_finding(answers(scores), NEAR)]
    if not isinstance(structure, MapStructure):
        return None
    if faults := _faults(structure):
        text = f"The map differs from that data: it {listing(list(faults))}."
        if structure.affected >= FEW:
            text += f" The two differ on {_affected(structure)} of the points."
        return text, [finding for own in faults.values() for finding in own]
    if any(gap.answer != REAL for gap in gaps_of(structure)):
        text = "The map agrees with that data on most points, but not on every gap."
        return text, _about(structure, FALSE) or _about(structure, UNCLEAR)
    return "The map and that data agree on the groups.", _about(structure, REAL)


def _about(structure: MapStructure, subject: str) -> list[Finding]:
    findings = (finding for kind in kinds_in(structure) for finding in kind.sentences(structure))
    return [finding for finding in findings if finding.subject == subject]


def _faults(structure: MapStructure) -> dict[str, list[Finding]]:
    """List the faults that decide the headline, each with its evidence."""
    faults = {}
    split = [gap for gap in large_gaps(structure) if gap.follows_batch]
    if any(gap.split_label is not None for gap in split):
        faults["shows batches as islands"] = _about(structure, BATCH)
    elif split:
        faults["has islands that may only be batches"] = _about(structure, BATCH)
    if structure.affected < FEW:
        return faults
    for kind in _worst_kinds(structure):
        words = kind.difference if structure.is_assumed and kind.difference else kind.fault
        findings = kind.sentences(structure)
        faults[words] = [one for one in findings if kind.subject in (None, one.subject)]
    return faults


def _worst_kinds(structure: MapStructure) -> list[FindingKind]:
    """List each fault that affects more than a few points, or else the one that affects most."""
    shares = {
        kind: structure.shares[kind.name] - structure.shares.get(kind.implied_by, 0.0)
        for kind in kinds_in(structure)
        if kind.fault
    }
    return [kind for kind, share in shares.items() if share >= min(FEW, max(shares.values()))]


def _of_islands(structure: MapStructure) -> Headline:
    """Write the headline of a map with little false structure."""
    number = len(structure.island_names)
    if number == 1 and tears_of(structure):
        text = "This map is one island with little false structure, but it is torn in places."
        return Headline(text, PARTLY, _about(structure, TEAR))
    if number == 1:
        return Headline("This map is one island, with little or no false structure.", YES, [])
    if all(gap.answer == REAL for gap in gaps_of(structure)):
        text = f"The {number:,} islands of this map are real."
        return Headline(text, YES, _about(structure, REAL))
    if doubtful_gaps(structure):
        text = "Some gaps in this map may not be real."
        return Headline(text, PARTLY, _about(structure, UNCLEAR))
    large = large_gaps(structure)
    if not large:
        return Headline("This map has one large island, and little false structure.", YES, [])
    if all(gap.answer == REAL for gap in large):
        return Headline("The large islands of this map are real.", YES, _about(structure, REAL))
    if any(gap.answer == FALSE for gap in large) and own_gaps(structure, FALSE):
        text = "This map has little false structure, but some narrow gaps are not in the data."
        return Headline(text, YES, _about(structure, FALSE))
    text = "This map has little false structure, though the data still links some of its islands."
    return Headline(text, YES, _about(structure, UNCLEAR))


def _with_what_is_unreliable(
    scores: Scores, structure: MapStructure, headline: Headline
) -> Headline:
    given = answers(scores)
    nouns = {DISTANCES: "long distances", SIZES: "cluster sizes"}
    trust = headline.trust
    # Of a single island nothing is left to read if its neighbours and its layout are both lost.
    if not structure.island_names[1:] and given[NEAR].answer == given[DISTANCES].answer == NO:
        nouns = {NEAR: "near neighbours"} | nouns
        trust = PARTLY
    if not (lost := [key for key in nouns if given[key].answer == NO]):
        return headline
    text = (
        f"{headline.text} {capital(listing([nouns[key] for key in lost]))} on it are not reliable."
    )
    return Headline(text, trust, [*headline.evidence, *(as_finding(given, key) for key in lost)])


def _of_search(scores: Scores, k: int) -> Headline:
    recall = scores.recall(k)
    shortlist = scores.shortlist(k)
    text = f"A search finds {percent(recall.at(k))} of the true {nearest(k)}"
    target = f"{100 * scores.run.options.target:g}%"
    if shortlist is not None and shortlist <= k:
        return Headline(f"{text}, which reaches the target of {target}.", YES, [])
    if shortlist is not None:
        text += f", and a shortlist of {shortlist:,} holds {target} of them"
    elif (longest := int(recall.k[-1])) > k:
        text += f", and its whole lists of {longest:,} hold {percent(recall.at(longest))}"
    return Headline(f"{text}.", NO if scores["r_nx"].at(k) < FEW_KEPT else PARTLY, [])

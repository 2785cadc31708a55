"""Text for a paper: a short paragraph of methods, and a caption. Both follow from the record.

Neither grows with the number of embeddings. The report's details have each one's own numbers.
"""

import numpy as np

from corank._assess.findings.find import KINDS, kinds_in
from corank._assess.findings.gaps import gaps_of
from corank._assess.findings.structure import MapStructure
from corank._assess.record import Record
from corank._assess.views.answers import is_near_chance, noun_of
from corank._core.graph.tuning import NEIGHBOURS
from corank._core.text import capital, count, listing, nearest, percent, visible

_MOST_WORDS = 120
_WORDS_OF_A_SOURCE = 7  # a longer description is left to the details


def methods(record: Record) -> str:
    """Say what was done and what was found, in at most 120 words."""
    structures = record.structures
    opening = (
        f"We assessed {_subject(record)} against {_source(record)} by co-ranking "
        f"(corank {record.run.version}; Lee and Verleysen, 2008), {_ranked(record)}."
    )
    scored = f"{_they(record)} kept {_kept(record)}, and scored {_scores(record)}."
    found = f"We found {_faults(structures)}." if structures else ""
    rules = _rules(structures)
    said = [opening, scored, _exploration(record), _relevance(record), found, *rules]
    # The caption has what is kept too, and the report's details have every rule.
    for least_needed in (*rules[:0:-1], scored):
        if len(" ".join(said).split()) > _MOST_WORDS:
            said.remove(least_needed)
    return visible(" ".join(filter(None, said)))


def caption(record: Record) -> str:
    """Say in two sentences what a figure of the embeddings keeps, and what in it is false."""
    subject = _subject(record)
    verb = "keep" if len(record.embeddings) > 1 else "keeps"
    first = (
        f"{capital(subject)} {verb} {_kept(record)} in {_source(record)}, according to corank "
        f"{record.run.version}."
    )
    structures = record.structures
    if all(map(is_near_chance, record.embeddings.values())):
        second = "That is hardly better than chance."
    elif structures:
        second = (
            f"Tests of {'their' if verb == 'keep' else 'its'} groups found {_faults(structures)}."
        )
    else:
        second = _relevance(record) or (
            f"{_they(record)} scored {_scores(record)}, where 1 is perfect and 0 is chance."
        )
    return visible(f"{first} {second}")


def _they(record: Record) -> str:
    return "They" if len(record.embeddings) > 1 else "It"


def _subject(record: Record) -> str:
    noun = min(map(noun_of, record.embeddings.values()))  # "embedding", unless all are maps
    number = len(record.embeddings)
    these = f"the {noun}" if number == 1 else f"the {number:,} {noun}s"
    return f"{these} of {count(record.run.n_points, 'point')}"


def _source(record: Record) -> str:
    is_assumed = any(scores.source.is_assumed for scores in record.embeddings.values())
    if record.parts:
        return "their partly assumed sources" if is_assumed else "their own sources"
    description = record.first.source.description
    if len(description.split()) > _WORDS_OF_A_SOURCE or ". " in description:
        description = "the data"
    return f"an assumed source ({description})" if is_assumed else description


def _ranked(record: Record) -> str:
    run = record.run
    rows = count(len(run.rows), "query" if run.n_queries else "point")
    if not run.exact:
        return f"estimated from {rows}"
    if any(scores.has_lists for scores in record.embeddings.values()):
        return f"from lists of neighbours of {rows}"
    return f"with exact ranks for {rows}" if run.n_queries else "with exact ranks"


def _exploration(record: Record) -> str:
    if (explored := record.explored) is None or all(one["runs"] == 1 for one in explored.settings):
        return ""
    return f"Each setting shows its best seed, by {explored.by}."


def _rules(structures: list[MapStructure]) -> list[str]:
    """Say in brief what counts as a false gap if there are gaps, and what each fault found is."""
    if not structures:
        return []
    if not structures[0].rules:
        return ["Groups were tested by that release's method."]
    said = []
    if any(map(gaps_of, structures)):
        said.append(
            f"A gap was {'extra' if _is_assumed(structures) else 'false'} if mutual "
            f"{NEIGHBOURS}-nearest-neighbour links crossed it freely in the data, without a valley "
            "of density, and real if they clearly did not."
        )
    return said + [kind.meaning for kind in KINDS if kind.meaning and kind.tally(structures)]


def _span(texts: list[str]) -> str:
    """Give the first and the last of some numbers in order, or only one if they are the same."""
    return " to ".join(dict.fromkeys([texts[0], texts[-1]]))


def _kept(record: Record) -> str:
    k = record.run.k[0]
    shares = sorted(scores["q_nx"].at(k) for scores in record.embeddings.values())
    about = "" if record.run.exact else "about "
    return f"{about}{_span(list(map(percent, shares)))} of the {nearest(k)}"


def _scores(record: Record) -> str:
    areas = sorted(scores.area.value for scores in record.embeddings.values())
    reach = "" if record.run.up_to_k is None else f" up to K = {record.run.up_to_k:,}"
    return f"{_span([f'{area:z.2f}' for area in areas])} (area under R_NX{reach})"


def _relevance(record: Record) -> str:
    judged = [one.relevance for one in record.embeddings.values() if one.relevance is not None]
    if not judged:
        return ""
    k = record.run.k[0]
    values = sorted(one.estimate("ndcg", k).value for one in judged)
    return (
        f"On the relevance judgements of {count(len(judged[0].queries), 'query')}, nDCG at {k:,} "
        f"was {_span([f'{value:.3f}' for value in values])}."
    )


def _faults(structures: list[MapStructure]) -> str:
    """List every kind of fault that was found, and the share of the points that they affect."""
    faults = list(filter(None, (kind.tally(structures) for kind in kinds_in(structures[0]))))
    tested = min((found.tested for found in structures), key=np.sum)
    where = "" if tested.all() else f" (from {tested.sum():,} tested points)"
    if not faults:
        return f"no {'difference' if _is_assumed(structures) else 'false structure'}{where}"
    shares = sorted(found.affected for found in structures)
    whose = "a map's" if structures[1:] else "the"
    what = "differences affect" if _is_assumed(structures) else "false structure affects"
    in_all = f"{listing(faults)}{' in all' if structures[1:] else ''}"
    if not shares[-1]:
        return in_all + where
    return f"{in_all}; {what} {_span(list(map(percent, shares)))} of {whose} points{where}"


def _is_assumed(structures: list[MapStructure]) -> bool:
    return any(found.is_assumed for found in structures)

"""The answer for each gap between two islands, with its evidence."""

from typing import NamedTuple

import scipy

from corank._core.graph.borders import Border
from corank._core.graph.joining import Continua, Ways
from corank._core.graph.tuning import FALSE, REAL, UNCLEAR
from corank._core.text import first_few, group

Pair = tuple[int, int]


class GapAnswer(NamedTuple):
    answer: str
    evidence: str
    is_indirect: bool = False
    joined_by: tuple[int, ...] = ()
    has_valley: bool = False


def answer_gaps(
    continua: Continua, borders: dict[Pair, Border], names: list[str]
) -> dict[Pair, GapAnswer]:
    """Judge each gap by its own border, and then by the islands that join its two sides."""
    answers = {pair: _by_itself(continua, pair, border) for pair, border in borders.items()}
    short_names = list(map(group, names))

    def weakness(pair: Pair) -> tuple[bool, int]:
        return answers[pair].has_valley, -borders[pair].links

    for answer, are_joined in ((FALSE, continua.are_one), (UNCLEAR, continua.may_be_one)):
        as_joined = {FALSE, answer}  # a false gap also joins what an unclear one may
        joined = [
            pair
            for pair, one in answers.items()
            if one.answer not in as_joined and are_joined(*pair)
        ]
        steps = [
            pair for pair, one in answers.items() if one.answer in as_joined and not one.is_indirect
        ]
        own = _missing_steps(steps, sorted(joined, key=weakness), borders, len(names))
        ways = Ways([*steps, *own], len(names))
        are = "are" if answer == FALSE else "may be"
        for pair in joined:
            counts = borders[pair].link_counts
            if pair in own:
                evidence = f"{counts}, but with the islands beside them the two {are} continuous"
                answers[pair] = GapAnswer(answer, evidence)
                continue
            way = ways.between(*pair)
            others = first_few([short_names[island] for island in way]) if way else "other islands"
            evidence = f"{counts}, but the two {are} joined by way of {others}"
            answers[pair] = GapAnswer(answer, evidence, True, way, answers[pair].has_valley)
    return answers


def _by_itself(continua: Continua, pair: Pair, border: Border) -> GapAnswer:
    links = continua.borders.connectivity(*pair)
    counts = border.link_counts
    if links.is_closed:
        return GapAnswer(REAL, counts)
    if continua.borders.has_valley(*pair):
        evidence = f"{counts}, but the data has a valley between the two"
        return GapAnswer(UNCLEAR, evidence, has_valley=True)
    return GapAnswer(FALSE if links.is_open else UNCLEAR, counts)


def _missing_steps(
    steps: list[Pair], joined: list[Pair], borders: dict[Pair, Border], n_islands: int
) -> list[Pair]:
    """Choose a pair to stand for each join that only several borders together have shown.

    It is the first of those `joined` that has a link. So every join has a gap of its own to show.
    """
    sets = scipy.cluster.hierarchy.DisjointSet(range(n_islands))
    for pair in steps:
        sets.merge(*pair)
    return [pair for pair in joined if borders[pair].links and sets.merge(*pair)]

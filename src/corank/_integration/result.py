"""The public face of `assess_integration`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from corank._core.pickling import stored
from corank._core.text import (
    class_name,
    count,
    distinctly_shortened,
    first_few,
    group,
    listing,
    of_batches,
    percent,
    shortened,
    visible,
)
from corank._show.result import (
    Detail,
    Grid,
    Heading,
    Picture,
    Result,
    Section,
    said,
    versions,
    with_lists,
)
from corank._show.tables import Rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

UNCORRECTED = "uncorrected"
_LEVEL = 0.02  # scores this near count as equal
_NAMED_GENES = 3  # on each side of a join, in a sentence
_JOINS_IN_THE_TERMINAL = 5
_LEGEND = (
    "Batch mixing is the share of neighbours from other batches within each cell type, over that "
    "share under perfect mixing. Neighbours kept is the share of each point's nearest neighbours "
    "within its own batch that remain so. The score combines the two with the share of the types "
    "that were not merged; 1 is best."
)
_OF_JOINS = (
    "A join makes a group of some batches indistinct from a group of others. It is doubtful unless "
    "another population of those batches was shifted in the same way. The score takes doubtful "
    "joins as wrong."
)


@stored
class Correction(NamedTuple):
    name: str
    score: float  # if its doubtful joins are wrong
    batch_mixing: float
    neighbours_kept: float
    labels_kept: float  # the share of the labels, or of the groups found, in no wrong merge
    merged_labels: tuple[tuple[str, str], ...]
    ilisi: float | None
    clisi: float | None
    score_if_joins_right: float | None = None  # None in a pickle of release 0.4


@stored
class Join(NamedTuple):
    """A group of some batches, which a correction makes indistinct from a group of others."""

    correction: str
    is_doubtful: bool
    first: tuple[str, ...]  # its labels, if the run had any
    second: tuple[str, ...]
    first_batches: tuple[str, ...]
    second_batches: tuple[str, ...]
    higher_in_first: tuple[str, ...]  # genes or columns, before the correction
    higher_in_second: tuple[str, ...]
    first_rows: tuple[int, ...]
    second_rows: tuple[int, ...]


@stored
class OfLabel(NamedTuple):
    label: str
    correction: str
    n_points: int
    batch_mixing: float | None  # None if it lies in one batch
    neighbours_kept: float | None
    merged_with: tuple[str, ...]


def leaders(scores: dict[str, float]) -> list[str]:
    """List the best and those level with it. A correction must clearly beat doing nothing."""
    ranked = sorted(scores, key=lambda name: -scores[name])
    level = [name for name in ranked if scores[name] > scores[ranked[0]] - _LEVEL]
    return [UNCORRECTED] if UNCORRECTED in level else level


@stored
class Integration(Result):
    """How well corrections mix batches and keep the rest. `corank.assess_integration` makes it."""

    _question = "Did the batch correction work?"
    # A pickle of release 0.4 has none of these.
    _joins: Sequence[Join] = ()
    _of_labels: Sequence[OfLabel] = ()
    _steady: list[str] | None = None

    def __init__(
        self,
        corrections: list[Correction],
        joins: list[Join],
        of_labels: list[OfLabel],
        leading: list[str],
    ) -> None:
        self._ranked = sorted(corrections, key=lambda one: -one.score)
        self._joins = joins
        self._of_labels = of_labels
        self._steady = leading

    @property
    def ranking(self) -> list[str]:
        """The names by their score, best first. "uncorrected" is the data before any correction."""
        return [one.name for one in self._ranked]

    @property
    def best(self) -> str | None:
        """The winner, which may be "uncorrected". None if two are level, or if joins decide it."""
        return self._leading[0] if len(self._leading) == 1 else None

    @property
    def _leading(self) -> list[str]:
        return self._leaders("score") if self._steady is None else self._steady

    def _leaders(self, score: str) -> list[str]:
        return leaders({one.name: getattr(one, score) for one in self._ranked})

    @property
    def joins(self) -> "pd.DataFrame":
        """Groups of different batches that a correction joins, and the genes that tell them apart.

        One `is_doubtful` unless another population of its batches was shifted in the same way.
        """
        import pandas as pd

        return pd.DataFrame(list(self._joins), columns=Join._fields)

    @property
    def by_label(self) -> "pd.DataFrame":
        """For each label and correction: its mixing, its neighbours kept, and its merges."""
        import pandas as pd

        frame = pd.DataFrame(list(self._of_labels), columns=OfLabel._fields)
        measures = dict.fromkeys(["batch_mixing", "neighbours_kept"], float)
        return frame.astype(measures).set_index(["label", "correction"]).sort_index()

    @property
    def verdict(self) -> str:
        """The answer in words."""
        doubtful = [join for join in self._joins if join.is_doubtful]
        texts = [self._of_winner() if self._leading else self._of_no_winner()]
        for one in self._ranked:
            own = [join for join in self._joins if join.correction == one.name]
            if pairs := _other_merges(one, own):
                texts.append(f"{group(one.name)} merges {first_few(pairs, 'more pairs')}.")
            texts.append(_of_joins([join for join in own if join.is_doubtful]))
        if doubtful and self._leading:
            texts.append("The answer is the same whether such joins are right or wrong.")
        elif doubtful:
            texts.append(
                "To decide it, see whether those markers are of two cell types, or of one type in "
                "two states. For two types, drop that correction. For one, give labels that name "
                "each type alike in all batches."
            )
        return " ".join(filter(None, texts))

    def _of_winner(self) -> str:
        if self._leading == [UNCORRECTED]:
            return "No correction does better than the uncorrected data."
        by_name = {one.name: one for one in self._ranked}
        first = by_name[self._leading[0]]
        return (
            f"{_do_best(self._leading)}. With {group(first.name)}, batch mixing goes from "
            f"{by_name[UNCORRECTED].batch_mixing:.2f} to {first.batch_mixing:.2f}, and "
            f"{percent(first.neighbours_kept)} of the neighbours within each batch are kept."
        )

    def _of_no_winner(self) -> str:
        text = (
            "No winner can be named: that depends on whether some groups that lie in different "
            "batches are one cell type."
        )
        if_right = self._leaders("score_if_joins_right")
        if_wrong = self._leaders("score")
        if both := [group(name) for name in if_wrong if name in if_right]:
            return f"{text} The best score, that of {first_few(both)}, comes with such a join."
        return f"{text} If they are, {_do_best(if_right)}. If they are not, {_do_best(if_wrong)}."

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Each correction's batch mixing against the neighbours that it keeps."""
        from corank._integration.figure import mixing_against_kept

        names = [one.name for one in self._ranked]
        places = [(one.neighbours_kept, one.batch_mixing) for one in self._ranked]
        does_harm = [one.labels_kept < 1 for one in self._ranked]
        return mixing_against_kept(names, places, does_harm, ax=ax)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each correction, best first."""
        import pandas as pd

        frame = pd.DataFrame(self._ranked, columns=Correction._fields).set_index("name")
        return frame.astype(dict.fromkeys(["ilisi", "clisi", "score_if_joins_right"], float))

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank integration --json` prints it."""
        plain = versions() | {"verdict": self.verdict, "best": self.best}
        plain["corrections"] = [with_lists(one._asdict()) for one in self._ranked]
        for key, rows in (("joins", self._joins), ("by_label", self._of_labels)):
            were_sought = self._steady is not None
            plain[key] = [with_lists(one._asdict()) for one in rows] if were_sought else None
        return plain

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        sections: list[Section] = [said(self.verdict, style="answer"), Grid(self._score_table())]
        sections.append(said(_LEGEND, style="muted"))
        if detail is not Detail.PAGE:
            doubtful = [join for join in self._joins if join.is_doubtful]
            in_the_verdict = {join.correction: join for join in reversed(doubtful)}.values()
            further = [join for join in doubtful if join not in in_the_verdict]
            listed = said(*map(_of_join, further[:_JOINS_IN_THE_TERMINAL]), hang=2)
            return [*sections, listed, said(_OF_JOINS if doubtful else "")]
        sections.append(Picture("Batch mixing against neighbours kept", self.plot, 4.4))
        if self._joins:
            sections += [Heading("Joins"), said(_OF_JOINS, style="muted"), Grid(self._join_table())]
        if self._of_labels:
            sections += [Heading("Each cell type"), Grid(self._label_table())]
        return sections

    def _score_table(self) -> Rows:
        has_doubts = any(join.is_doubtful for join in self._joins)
        rows = [["correction", "score", "if joins are right", "batch mixing", "neighbours kept"]]
        rows[0].append("merged labels")
        for name, one in zip(distinctly_shortened(self.ranking, 24), self._ranked, strict=True):
            numbers = (one.score, one.score_if_joins_right or 0, one.batch_mixing)
            merged = count(len(one.merged_labels), "pair")
            rows.append(
                [name, *(f"{x:.2f}" for x in numbers), percent(one.neighbours_kept), merged]
            )
        unused = {2: not has_doubts, 5: self._steady is not None and not self._of_labels}
        return [[cell for place, cell in enumerate(row) if not unused.get(place)] for row in rows]

    def _join_table(self) -> Rows:
        rows = [["correction", "joins", "with", "doubtful", "higher in the first", "in the second"]]
        for join in self._joins:
            genes = (visible(", ".join(x)) for x in (join.higher_in_first, join.higher_in_second))
            answer = "yes" if join.is_doubtful else "no"
            rows.append([visible(join.correction), *_sides(join), answer, *genes])
        return rows

    def _label_table(self) -> Rows:
        place = {name: number for number, name in enumerate(self.ranking)}
        rows = [
            ["cell type", "cells", "correction", "batch mixing", "neighbours kept", "merged with"]
        ]
        ordered = sorted(self._of_labels, key=lambda x: (-x.n_points, x.label, place[x.correction]))
        for one in ordered:
            is_first = not place[one.correction]
            rows.append(
                [
                    *([visible(one.label), f"{one.n_points:,}"] if is_first else ["", ""]),
                    visible(one.correction),
                    "in one batch" if one.batch_mixing is None else f"{one.batch_mixing:.2f}",
                    "-" if one.neighbours_kept is None else percent(one.neighbours_kept),
                    visible(", ".join(one.merged_with)),
                ]
            )
        return rows


def _do_best(names: list[str]) -> str:
    listed = first_few(["the uncorrected data" if x == UNCORRECTED else group(x) for x in names])
    return f"{listed} {'do' if names[1:] else 'does'} best"


def _other_merges(correction: Correction, joins: list[Join]) -> list[str]:
    """Name the merged pairs of labels that are in no join across batches."""
    in_joins = [{*join.first, *join.second} for join in joins]
    return [
        f"{group(a)} with {group(b)}"
        for a, b in correction.merged_labels
        if not any({a, b} <= both for both in in_joins)
    ]


def _sides(join: Join) -> tuple[str, str]:
    def side(labels: tuple[str, ...], batches: tuple[str, ...], rows: tuple[int, ...]) -> str:
        cells = f"{count(len(rows), 'cell')} of {of_batches(batches)}"
        named = " + ".join(map(class_name, labels))
        return f"{shortened(named, 60)} ({cells})" if labels else cells

    return (
        side(join.first, join.first_batches, join.first_rows),
        side(join.second, join.second_batches, join.second_rows),
    )


def _of_join(join: Join) -> str:
    first, second = _sides(join)
    text = f"{group(join.correction)} joins {first} with {second}, which may be two cell types."
    higher = [
        f"The {which} is higher in "
        f"{listing([shortened(gene, 24) for gene in genes[:_NAMED_GENES]])}."
        for genes, which in ((join.higher_in_first, "first"), (join.higher_in_second, "second"))
        if genes
    ]
    return " ".join([text, *higher])


def _of_joins(doubtful: list[Join]) -> str:
    if not doubtful:
        return ""
    more = f" It makes {count(len(doubtful) - 1, 'more such join')}." if doubtful[1:] else ""
    return _of_join(doubtful[0]) + more

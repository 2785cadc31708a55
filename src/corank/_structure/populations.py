"""The groups that the data itself parts: pieces are joined unless a valley lies between them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from corank._base.arrays import Array
from corank._structure.pieces import Pieces, cut_into_pieces
from corank._structure.valley import CONTINUOUS, UNCLEAR, VALLEY, Dip, dip_between

_LINKS = 5  # the nearest pieces that each is tried against
_TRIES = 3  # borders between two groups that are tried, before they count as parted
_SIDES = (3, 9, 27)  # pieces on a side, as a border is looked at from farther away
_VOTES, _ALIKE = 5, 1.5  # borders that judge two groups; none is more times as wide as the first
_LINKED, _PASSAGE = 8, 0.2  # neighbours; the share of a usual border's links that is a way through
_BENT = 0.25  # of the line between two sides: how far off it their border may lie


@dataclass(frozen=True, eq=False)
class Populations:
    """Within a core the data is shown to be continuous. Between populations, to have a valley."""

    codes: Array  # each row's population, the largest first
    cores: Array  # each row's core; a population has one or more
    pieces: Array  # each row's piece
    valleys: dict[tuple[int, int], float]  # the density between neighbouring populations
    borders: "Borders"


def find_populations(
    points: Array, neighbours: Array, places: Array, rng: np.random.Generator
) -> Populations:
    """`places` has each row's place in `points`."""
    pieces = cut_into_pieces(points, neighbours, rng)
    borders, of_row = Borders(pieces, neighbours), pieces.codes[places]
    cores, conflicts = borders.join_continuous()
    groups, valleys = borders.join_unclear(cores, conflicts)
    codes = by_size(groups[of_row])
    of_piece = np.zeros(len(groups), np.int64)
    of_piece[of_row] = codes
    between: dict[tuple[int, int], float] = {}
    for border, density in valleys:
        first, second = sorted(of_piece[list(border)].tolist())
        if first != second:
            between[first, second] = max(between.get((first, second), 0), density)
    return Populations(codes, by_size(cores[of_row]), of_row, between, borders)


def by_size(codes: Array) -> Array:
    """Numbered anew, from 0 for the largest group."""
    _, places, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[places]


class Borders:
    """The pairs of pieces that touch, with the densest first, and what lies between them."""

    def __init__(self, pieces: Pieces, neighbours: Array) -> None:
        self.pieces, centres = pieces, pieces.centres
        self.apart = np.array([np.linalg.norm(centres - centre, axis=1) for centre in centres])
        touch = minimum_spanning_tree(self.apart / (self.apart.max() or 1) + 1).toarray() > 0
        np.put_along_axis(touch, np.argsort(self.apart, axis=1)[:, 1 : _LINKS + 1], True, axis=1)
        first, second = np.nonzero(np.triu(touch | touch.T, 1))
        thinness = self.apart[first, second] / np.minimum(*pieces.sizes[[first, second]]) ** 0.25
        order = np.argsort(thinness, kind="stable")
        self._ends = np.array([first[order], second[order]])
        self.pairs = list(zip(first[order].tolist(), second[order].tolist(), strict=True))
        links = np.zeros(self.apart.shape)
        np.add.at(links, (pieces.codes[:, None], pieces.codes[neighbours[:, :_LINKED]]), 1)
        self._links = np.minimum(links, links.T) * ~np.eye(len(links), dtype=bool)
        self._dips: dict[tuple[bytes, bytes], Dip] = {}

    def join_continuous(self) -> tuple[Array, list[tuple[int, int]]]:
        """A core's number for each piece, and the borders at which the evidence conflicts.

        A pair of groups that fails is tried again once they have grown.
        """
        groups = np.arange(len(self.apart))
        while True:
            before, conflicts = groups.copy(), []
            failures: dict[frozenset[int], list[Dip]] = {}
            for a, b in self.pairs:
                pair = frozenset(groups[[a, b]].tolist())
                if len(pair) == 1 or len(earlier := failures.setdefault(pair, [])) >= _TRIES:
                    continue
                dip = self._dip(groups, a, b)
                if dip.kind == CONTINUOUS and not any(one.is_low for one in earlier):
                    smaller, larger = sorted(pair, key=lambda one: (np.sum(groups == one), one))
                    groups[groups == smaller] = larger
                    continue
                earlier.append(dip)
                if dip.kind == CONTINUOUS:
                    conflicts.append((a, b))
            if np.array_equal(groups, before):
                return groups, conflicts

    def join_unclear(
        self, cores: Array, conflicts: list[tuple[int, int]]
    ) -> tuple[Array, list[tuple[tuple[int, int], float]]]:
        """Cores stay apart only where a valley is shown. Also returns those valleys."""
        groups, valleys = cores.copy(), []
        sizes = np.bincount(cores, self.pieces.sizes)
        parted: set[frozenset[int]] = set()
        for a, b in [*conflicts, *self.pairs]:
            pair = frozenset(groups[[a, b]].tolist())
            if len(pair) == 1 or pair in parted:
                continue
            # A group is numbered as its largest core. A stray piece must not tie two together.
            mains = [np.flatnonzero(cores == groups[piece]) for piece in (a, b)]
            near = self.apart[np.ix_(*mains)]
            row, column = np.unravel_index(near.argmin(), near.shape)
            dips = [self._dip(cores, a, b), self._dip(cores, mains[0][row], mains[1][column])]
            if dips[0].is_shown:  # if not deeply enough, the cores' other borders may decide
                others = [self._dip(cores, *one) for one in self._further(cores, a, b)]
                dips += (
                    others if 2 * sum(dip.kind == VALLEY for dip in others) > len(others) else []
                )
            shown = [dip.density for dip in dips if dip.kind == VALLEY]
            if shown and (a, b) not in conflicts and not self._has_passage(cores, groups, a, b):
                valleys.append(((a, b), max(shown)))
                parted.add(pair)
            else:
                smaller, larger = sorted(pair, key=lambda core: (sizes[core], core))
                groups[groups == smaller] = larger
        return groups, valleys

    def join_full(self, groups: Array, cores: Array) -> Array:
        """Joins groups of pieces, each within one core, unless most of their borders show a dip."""
        joined, seen = groups.copy(), set()
        for a, b in self.pairs:
            pair = frozenset(groups[[a, b]].tolist())
            if cores[a] != cores[b] or joined[a] == joined[b] or pair in seen:
                continue
            seen.add(pair)
            tried = [(a, b), *self._further(groups, a, b)]
            dips = sum(
                any(dip.is_shown for dip in self._from_afar(groups, *pair)) for pair in tried
            )
            if 2 * dips <= len(tried):
                joined[joined == joined[b]] = joined[a]
        return joined

    def _has_passage(self, cores: Array, groups: Array, a: int, b: int) -> bool:
        """Whether the groups of these pieces touch somewhere, closely and without a valley.

        A valley between two windings of a sheet says nothing of the place where they join.
        """
        sides = [np.flatnonzero(groups == groups[piece]) for piece in (a, b)]
        across = self._links[np.ix_(*sides)]
        row, column = np.unravel_index(across.argmax(), across.shape)
        inside = [(self._links[np.ix_(own, own)]).max(axis=1) for own in sides]
        usual = np.median(np.concatenate(inside))
        is_close = across[row, column] >= _PASSAGE * usual > 0
        return is_close and self._dip(cores, sides[0][row], sides[1][column]).kind != VALLEY

    def _further(self, groups: Array, a: int, b: int) -> list[tuple[int, int]]:
        """A few more borders between the groups of these pieces, about as narrow as theirs."""
        sides = np.sort(groups[self._ends], axis=0).T
        is_alike = self.apart[tuple(self._ends)] < _ALIKE * self.apart[a, b]
        places = np.flatnonzero(np.all(sides == np.sort(groups[[a, b]]), axis=1) & is_alike)
        return [self.pairs[place] for place in places if self.pairs[place] != (a, b)][: _VOTES - 1]

    def _dip(self, groups: Array, a: int, b: int) -> Dip:
        dips = self._from_afar(groups, a, b)
        # From afar there are more points, so two pieces alone leave a doubt only by a clear dip.
        doubts = [dip for dip in dips[0 if dips[0].is_shown else 1 :] if dip.kind == UNCLEAR]
        return doubts[0] if doubts and dips[-1].kind != VALLEY else dips[-1]

    def _from_afar(self, groups: Array, a: int, b: int) -> list[Dip]:
        """At the border of pieces a and b, between ever larger sides, until one is a valley.

        A piece may lie in a valley's floor, and then nothing dips between it and the next.
        """
        centres = self.pieces.centres
        border = (centres[a] + centres[b]) / 2
        members = [np.flatnonzero(groups == groups[piece]) for piece in (a, b)]
        members = [
            own[np.argsort(self.apart[piece, own], kind="stable")]
            for piece, own in zip((a, b), members, strict=True)
        ]
        dips = [self._between(np.array([a]), np.array([b]))]
        for size in _SIDES:
            if dips[-1].kind == VALLEY or max(map(len, members)) <= size // 3:
                break
            sides = [own[:size] for own in members]
            start, end = (np.average(centres[s], 0, self.pieces.sizes[s]) for s in sides)
            line = end - start
            share = np.clip((border - start) @ line / (line @ line or 1), 0, 1)
            off = np.linalg.norm(border - start - share * line)
            if off <= max(_BENT * np.linalg.norm(line), self.pieces.radii[[a, b]].min()):
                dips.append(self._between(*sides))
        return dips

    def _between(self, first: Array, second: Array) -> Dip:
        key = first.tobytes(), second.tobytes()
        if key not in self._dips:
            self._dips[key] = dip_between(self.pieces, first, second)
        return self._dips[key]

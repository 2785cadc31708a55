"""Doubtful columns: both readings are measured, and the one that the map clearly prefers holds.

Where the map cannot tell or there is none, a well-known name decides. Without one, corank stops.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.errors import InputError, is_called_from_python
from corank._core.measures.witness import (
    FEWEST_TO_DOUBT,
    Testimony,
    Witness,
    has_imprint,
    is_clear,
    is_map_of,
    overrules,
    prefers,
    standardised,
)
from corank._core.problem import Evidence
from corank._core.spaces.metrics import find_metric
from corank._core.text import listing, quoted, some
from corank._read.columns import WIDEST_WITNESS, columns_option, family_of, share_of_variance
from corank._read.given import Form, Input, Kind, Origin
from corank._read.table import (
    About,
    Doubt,
    Leaning,
    Note,
    Table,
    noted,
    take_columns,
    without_titles,
)
from corank._read.tables.roles import refuse_possible_ids

_MOST_GROUPS = 12  # whose neighbours are measured. More whole columns than that are measurements.
_NEGLIGIBLE = 0.01  # of the summed variance: a column with less is not worth a refusal
_NEEDED = 10  # times as much must stay unexplained without a column, beyond what rounding varies by
_FLOAT32 = 1e-14  # the share of a variance that its rounding leaves unexplained
# If so many nearest neighbours in the other columns share a column's value, it may be clusters that
# were found in them. A map fits those well whether or not it was given them.
_DERIVED = 0.8

Group = tuple[int, ...]  # of doubts that stand or fall together, by their positions
Finding = dict[Group, bool]  # whether each group that a map can tell of is part of its source


class MapsDisagreeError(InputError):
    """The maps were made from different columns. `groups` has the names of those that agree."""

    def __init__(self, groups: list[list[str]]) -> None:
        firsts = listing([quoted(names[0]) for names in groups])
        super().__init__(f"{firsts} were made from different columns. Give them one at a time.")
        self.groups = groups


def witness_of(embedding: Input, n_rows: int) -> Witness | None:
    """Make a witness of an embedding that is a few coordinates for each row, if it can be one."""
    table = embedding.table
    if embedding.kind is not Kind.POINTS or is_sparse(table.values) or table.is_own_columns:
        return None
    if len(table) != n_rows or table.values[:1].size > WIDEST_WITNESS:
        return None
    witness = Witness(table.values)
    return witness if witness.can_tell else None


def with_doubts_settled(inputs: list[Input], names: list[str], *, is_scaled: bool) -> list[Input]:
    """Settle the doubtful columns of the data, which comes first, and of the named embeddings."""
    data, *embeddings = inputs
    embeddings = [_with_its_axes(one, data) for one in embeddings]
    if not data.table.doubts or data.kind is not Kind.POINTS:
        return [data, *embeddings]
    readings = _Readings(data.table)
    if not readings.groups:
        return [data, *embeddings]
    findings = {}
    for name, one in zip(names, embeddings, strict=True):
        if one.is_judged and (witness := witness_of(one, len(data.table))):
            findings[name] = _Hearing(
                readings, witness, is_scaled=is_scaled, by_angle=find_metric(data.metric).angular
            )
    told = _agreed({name: one.finding for name, one in findings.items()}, names)
    for group in readings.groups:
        if group not in told and readings.share_of(group, is_scaled=is_scaled) > _NEGLIGIBLE:
            _refuse_if_open(data, readings, group, told, list(findings.values()))
    table = readings.table_of(told)
    changed = [group for group, is_in in told.items() if is_in != readings.is_in(group)]
    if changed:
        origin = Origin(
            table, None, readings.description(changed), Evidence.MEASURED, "which the map fits best"
        )
        embeddings = [replace(one, origin=origin) for one in embeddings]
    return [data.with_table(table), *embeddings]


def _agreed(findings: dict[str, Finding], names: list[str]) -> Finding:
    """Join what the maps tell. One that cannot tell of a column follows the others."""
    sources: list[tuple[Finding, list[str]]] = [({}, [])]
    for name in names:
        own = findings.get(name, {})
        agreeing = (s for s in sources if all(s[0].get(x, own[x]) == own[x] for x in own))
        if (source := next(agreeing, None)) is None:
            sources.append(source := ({}, []))
        source[0].update(own)
        source[1].append(name)
    if len(sources) > 1:
        raise MapsDisagreeError([members for _, members in sources])
    return sources[0][0]


class _Readings:
    """A table's certain columns, and its doubtful ones in groups."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._doubts = {doubt.position: doubt for doubt in table.doubts}
        self._certain = [c for c, x in enumerate(table.positions or ()) if x not in self._doubts]
        families: dict[object, list[int]] = {}
        for doubt in table.doubts:  # the columns of get_dummies are one group, as are K2 to K5
            family = family_of(doubt.title) if table.column_names else doubt.title
            if doubt.leaning == Leaning.MARKS:
                family = family.rpartition("_")[0] or family
            families.setdefault((doubt.leaning, family), []).append(doubt.position)
        self.groups = list(map(tuple, families.values())) if self._certain else []

    def leaning(self, group: Group) -> int:
        return self._doubts[group[0]].leaning

    def is_in(self, group: Group) -> bool:
        return self.table.holds(self._doubts[group[0]])

    def titles(self, groups: Collection[Group]) -> str:
        return some((self._doubts[position].title for group in groups for position in group), 6)

    def columns(self, group: Group) -> Array:
        return np.array([self._doubts[position].numbers for position in group], np.float64).T

    def values(self, groups: Collection[Group]) -> Array:
        """The coordinates with these of the groups, and without the others."""
        certain = self.table.values[:, self._certain]
        return np.hstack([certain, *map(self.columns, groups)], dtype=np.float64)

    def share_of(self, group: Group, *, is_scaled: bool) -> float:
        """How much of the summed variance a group makes up, if it is taken."""
        others = filter(self.is_in, set(self.groups) - {group})
        values = np.nan_to_num(self.values([*others, group]))
        if is_scaled:
            values = standardised(values)
        return share_of_variance(values, slice(-len(group), None))

    def description(self, changed: list[Group]) -> str:
        added = [group for group in changed if not self.is_in(group)]
        removed = [group for group in changed if self.is_in(group)]
        pairs = (("with", added), ("without", removed))
        return "the table " + " and ".join(f"{word} {self.titles(x)}" for word, x in pairs if x)

    def chosen(self, told: Finding) -> list[tuple[int, str | None]]:
        """List the coordinates' positions in the file, with their titles."""
        table = self.table
        titles: Sequence[str | None] = table.column_names or [None] * table.shape[1]
        held = dict(zip(table.positions or (), titles, strict=True))
        for group, is_in in told.items():
            for position in group:
                held.pop(position, None)
                if is_in:
                    held[position] = self._doubts[position].title if table.column_names else None
        return sorted(held.items())

    def table_of(self, told: Finding) -> Table:
        """Change the table as the maps tell. What they have told of is doubtful no more."""
        table = self.table
        if removed := [group for group, is_in in told.items() if self.is_in(group) and not is_in]:
            gone = {position for group in removed for position in group}
            kept = [c for c, position in enumerate(table.positions or ()) if position not in gone]
            note = f"left out, since the map fits the data better without: {self.titles(removed)}"
            table = take_columns(table, kept, Note(note, About.LEFT_OUT))
        for group in (group for group, is_in in told.items() if is_in and not self.is_in(group)):
            table = _with_columns(table, [self._doubts[position] for position in group])
            table = noted(
                table, f"kept, since the map fits the data better with: {self.titles([group])}"
            )
        settled = {position for group in told for position in group}
        return replace(table, doubts=[x for x in table.doubts if x.position not in settled])


def _with_columns(table: Table, doubts: list[Doubt]) -> Table:
    """Make these columns coordinates, in their places in the file."""
    positions = [*(table.positions or ()), *(doubt.position for doubt in doubts)]
    order = np.argsort(positions)
    titles = [doubt.title for doubt in doubts]
    names = table.column_names and [*table.column_names, *titles]
    return replace(
        table,
        values=np.column_stack([table.values, *(doubt.numbers for doubt in doubts)])[:, order],
        column_names=names and [names[c] for c in order],
        positions=sorted(positions),
        notes=list(filter(None, (without_titles(note, titles) for note in table.notes))),
        annotations={title: x for title, x in table.annotations.items() if title not in titles},
    )


class _Hearing:
    """What one map tells of each group of doubtful columns."""

    def __init__(
        self, readings: _Readings, witness: Witness, *, is_scaled: bool, by_angle: bool
    ) -> None:
        self._readings = readings
        self._witness = witness
        self._by_angle = by_angle
        self._ask = cache(self._testimony)
        self.finding: Finding = {}
        self.fits_with: Finding = {}  # of the others: whether the map is at ease with the group in
        if witness.is_linear_in(readings.values(readings.groups)):
            self._hear_linear_map(is_scaled=is_scaled)
        else:
            self._hear_neighbours(is_scaled=is_scaled)

    def _hear_linear_map(self, *, is_scaled: bool) -> None:
        """A linear map needs exactly the columns that it was made from."""
        readings = self._readings
        groups = set(readings.groups)
        rounding = max(self._witness.unexplained_by(readings.values(groups)), _FLOAT32)
        # Where one column repeats another, the less likely one is the first to go.
        for group in sorted(readings.groups, key=readings.is_in):
            if self._witness.unexplained_by(readings.values(groups - {group})) > _NEEDED * rounding:
                self.finding[group] = True
                continue
            # A column of this share gets about this much weight in a component by chance alone.
            share = min(readings.share_of(group, is_scaled=scaled) for scaled in {is_scaled, True})
            if share**2 / len(self._witness.points) > _NEEDED**2 * rounding:
                self.finding[group] = False
            self.fits_with[group] = True
            groups.remove(group)

    def _testimony(self, groups: frozenset[Group], is_scaled: bool) -> Testimony:
        values = self._readings.values(sorted(groups))
        if is_scaled:
            values = standardised(
                np.where(np.isfinite(values), values, np.nanmedian(values, axis=0))
            )
        return self._witness.on_points(values, by_angle=self._by_angle)

    def _hear_neighbours(self, *, is_scaled: bool) -> None:
        readings = self._readings
        groups = readings.groups
        if len(groups) > _MOST_GROUPS:
            groups = [group for group in groups if readings.leaning(group) != Leaning.IN][
                :_MOST_GROUPS
            ]
        usual = frozenset(filter(readings.is_in, readings.groups))
        derived = list(filter(self._may_be_derived, groups))
        others = [group for group in groups if group not in derived]
        starts = (usual, usual.difference(groups), usual.union(others))
        # The map may be of standardised columns, also where the user has not said so.
        trials = product(starts, {True, is_scaled})
        best, scaled = max(trials, key=lambda trial: self._ask(*trial).kept.mean())
        for group in others:
            best = max(best, best ^ {group}, key=lambda x: self._ask(x, scaled).kept.mean())
        is_small = len(self._witness.points) < FEWEST_TO_DOUBT
        if is_small and is_clear(self._ask(usual, is_scaled).kept):
            self.fits_with = dict.fromkeys(groups, True)  # so few points lean either way by chance
        if not has_imprint(self._ask(best, scaled)):  # of noise, any reading is best by chance
            return
        for group in groups:
            within, without = (self._ask(x, scaled) for x in (best | {group}, best - {group}))
            is_in = _decision(readings.leaning(group), within, without, is_derived=group in derived)
            if is_in is not None:
                self.finding[group] = is_in
            # Isomap and MDS fit fewer columns better in any case, so only a fitted map objects.
            objects = group in derived or (is_map_of(without) and prefers(without, within))
            is_ids = readings.leaning(group) == Leaning.IDS
            self.fits_with.setdefault(group, not objects and (group in best or not is_ids))

    def _may_be_derived(self, group: Group) -> bool:
        """Whether a group's values follow from the certain columns, as clusters do."""
        witness = self._witness
        values = self._readings.columns(group)[witness.points]
        nearest = self._ask(frozenset(), False).neighbours[:, 0]
        shared = np.mean(values[nearest] == values[witness.rows])
        by_chance = np.mean(values[np.roll(witness.rows, 1)] == values[witness.rows])
        return bool(shared - by_chance > _DERIVED * (1 - by_chance))


def _decision(
    leaning: int, within: Testimony, without: Testimony, *, is_derived: bool
) -> bool | None:
    """Whether a map shows that a group was part of its source, or None if it does not tell.

    To overturn a name, or to expel a plain count, takes far more than to settle an open doubt.
    Whatever was computed from the data or from the map also fits it a little better.
    """
    if leaning == Leaning.OUT or is_derived:
        is_needed = overrules(within, without) and is_clear(within.imprint - without.imprint)
    else:
        is_needed = prefers(within, without)
    is_foreign = prefers(without, within) and (leaning != Leaning.IN or overrules(without, within))
    return is_needed if is_needed or is_foreign else None


def _refuse_if_open(
    data: Input, readings: _Readings, group: Group, told: Finding, hearings: list[_Hearing]
) -> None:
    """Stop at a group that neither a map nor its name has decided, and give the choices."""
    leaning = readings.leaning(group)
    leanings = [one.fits_with[group] for one in hearings if group in one.fits_with]
    if leaning == Leaning.OUT or (leaning == Leaning.IN and all(leanings)):
        return
    if leaning == Leaning.IDS and leanings and all(leanings):
        return
    if leaning == Leaning.IDS and not hearings:
        refuse_possible_ids(data.table, of_embedding=False)
    choices = [readings.chosen(told | {group: is_in}) for is_in in (True, False)]
    if data.form is Form.FRAME and is_called_from_python():
        within, without = (
            f"data[{[title for _, title in one]}].to_numpy(float)" for one in choices
        )
    else:
        within, without = map(columns_option, choices)
    what = "True and False" if leaning == Leaning.MARKS else "whole numbers"
    why = ", and the map does not tell" if hearings else ""
    raise InputError(
        f"{data.table.source}: the {what} in {readings.titles([group])} may be coordinates or may "
        f"only describe the rows{why}. To keep them, give {within}. To leave them out, give "
        f"{without}."
    )


def _with_its_axes(embedding: Input, data: Input) -> Input:
    """Give a map on a grid its second axis, which has a name such as `row`, if the data agrees."""
    table = embedding.table
    if embedding.is_lists or not table.doubts:
        return embedding
    refuse_possible_ids(table, of_embedding=True)
    is_on_a_line = table.shape[1] == 1 and np.array_equal(table.values, np.rint(table.values))
    line = witness_of(embedding, len(data.table)) if is_on_a_line else None
    if line is None or data.kind is not Kind.POINTS or is_sparse(data.table.values):
        return embedding
    kept = line.on_points(data.table.values).kept.mean()
    for doubt in (doubt for doubt in table.doubts if not table.holds(doubt)):
        wider = _with_columns(table, [doubt])
        if is_clear(Witness(wider.values).on_points(data.table.values).kept - kept):
            note = (
                f"kept as an axis, since the data fits the map better with: {quoted(doubt.title)}"
            )
            return embedding.with_table(noted(wider, note))
    return embedding

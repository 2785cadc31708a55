"""All that a run found. A fresh record and a loaded one are the same type."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np

from corank._assess.findings.structure import MapStructure
from corank._assess.scores import Control, Run, Scores
from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.pickling import stored
from corank._core.privacy import (
    command_without_folders,
    distinct_file_names,
    shown_name,
    without_folders,
)
from corank._core.problem import ALONE
from corank._core.text import some


@stored
class Difference(NamedTuple):
    """One embedding's score less another's, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Explored:
    """What `explore` found beside the scores."""

    best: str
    n_components: int
    methods: list[str]  # that gave a map
    n_trials: int
    settings: list[dict[str, Any]]  # each one's auc over its seeds
    indistinguishable: list[tuple[str, str]]
    failures: dict[str, str]
    warnings: dict[str, str]
    by: str = "auc"  # what chose `best`
    merits: list[dict[str, Any]] = field(default_factory=list)  # the recommended setting first
    unchanging: list[str] = field(default_factory=list)  # settings whose seeds gave one map
    islands: list[dict[str, Any]] = field(default_factory=list)  # of each setting, over its seeds
    gaps: list[dict[str, Any]] = field(default_factory=list)  # likewise
    why: str = "leads"  # the first of `merits` is recommended: or is "cleaner", or is "kept"
    code: str = ""  # that makes the recommended map
    width: str = ""  # sentences on how many components of the cells were reduced


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """How a run came about. It is passed on with the result, so it names no folder."""

    inputs: list[dict[str, Any]] = field(default_factory=list)  # how each table was read
    origin: str | None = None  # sentences on what was chosen for the user, such as the data
    command: str | None = None
    warnings: list[str] = field(default_factory=list)
    further_options: dict[str, Any] = field(default_factory=dict)  # of `explore`
    # What `explore` says of its maps: remarks, a table, and sentences for the methods section.
    remarks: list[str] = field(default_factory=list)
    spread: list[list[str]] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    is_recorded: bool = True  # the first format of saved runs has none of this

    def __post_init__(self) -> None:
        specs = [read["source"] for read in self.inputs]
        distinct = distinct_file_names(specs)

        def clean(texts: list[str]) -> list[str]:
            return [without_folders(text, specs) for text in texts]

        inputs = [
            read
            | {"source": shown_name(read["source"], distinct)}
            | {key: clean(read[key]) for key in ("notes", "facts")}
            for read in self.inputs
        ]
        vars(self).update(
            inputs=inputs,
            origin=self.origin and without_folders(self.origin, specs),
            command=self.command and command_without_folders(self.command, distinct),
            warnings=clean(self.warnings),
        )

    @property
    def inputs_as_json(self) -> list[dict[str, Any]]:
        return [{key: read[key] for key in ("role", "source", "notes")} for read in self.inputs]


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    run: Run
    embeddings: dict[str, Scores]  # in the order given
    is_comparison: bool
    provenance: Provenance
    dimension: dict[str, Any] | None = None  # as JSON. It is slow, so a result adds it when asked.
    explored: Explored | None = None
    cluster_criteria: list[dict[str, Any]] | None = None  # of each embedding, with its name
    # Where the embeddings have several sources, a record for each. The other fields then join them,
    # and `run` and `dimension` are the first one's.
    parts: tuple["Record", ...] = ()

    @property
    def by_source(self) -> tuple["Record", ...]:
        return self.parts or (self,)

    @property
    def controls(self) -> dict[str, Scores]:
        made = (one for scores in self.embeddings.values() for one in scores.controls.values())
        return {control.name: control.scores for control in made if isinstance(control, Control)}

    @property
    def run_of_controls(self) -> Run:
        return next((scores.run for scores in self.controls.values()), self.run)

    @property
    def missing_controls(self) -> dict[str, dict[str, str]]:
        reasons = {
            name: {kind: why for kind, why in scores.controls.items() if isinstance(why, str)}
            for name, scores in self.embeddings.items()
        }
        return {name: kinds for name, kinds in reasons.items() if kinds}

    @property
    def ranked(self) -> dict[str, Scores]:
        """The embeddings' scores by name: source by source, and of each the best first."""
        if self.parts:
            return {name: scores for part in self.parts for name, scores in part.ranked.items()}
        return dict(sorted(self.embeddings.items(), key=lambda item: -item[1].scalars.area))

    @property
    def recommended_first(self) -> dict[str, Scores]:
        """The scores as in `ranked`, but led by the map that `explore` chose."""
        chosen = [] if self.explored is None else [self.explored.best]
        return {name: self.embeddings[name] for name in chosen} | self.ranked

    @property
    def first(self) -> Scores:
        return next(iter(self.embeddings.values()))

    @property
    def structures(self) -> list[MapStructure]:
        """The structure of each map that was tested."""
        found = (scores.structure for scores in self.embeddings.values())
        return [one for one in found if isinstance(one, MapStructure)]

    def difference(self, first: Scores, second: Scores) -> Difference:
        """The first embedding's area less the second's, over the rows that both have."""
        if self.part_with(first) is not self.part_with(second):
            raise InputError(
                "These two were made from different data, and each score is against its own, so "
                "they cannot be compared. To hold both against the same data, name that."
            )
        run = min(first.run, second.run, key=lambda run: len(run.rows))
        terms = first.point_areas[first.rows_of(second)] - second.point_areas[second.rows_of(first)]
        value = first.scalars.area - second.scalars.area
        if len(first.run.rows) != len(second.run.rows):
            value = float(terms.mean())
        return Difference(value, *run.margins(terms).around(value))

    def differences(self) -> dict[tuple[str, str], Difference]:
        """The difference of each pair of embeddings of one source, with the better one first."""
        pairs = (pair for part in self.by_source for pair in combinations(part.ranked.items(), 2))
        return {(a, b): self.difference(first, second) for (a, first), (b, second) in pairs}

    def part_with(self, scores: Scores) -> "Record":
        for part in self.parts:
            if scores in (*part.embeddings.values(), *part.controls.values()):
                return part
        return self

    def source_name(self, scores: Scores) -> str:
        """Name the source of an embedding or a control by no more than tells it from the others."""
        source = self.part_with(scores).first.source
        sharing = [
            part.first.source for part in self.parts if part.first.source.part == source.part
        ]
        details = []
        if len({one.n_features for one in sharing}) > 1:
            details.append(f"{source.n_features:,}")
        if len({one.metric for one in sharing}) > 1:
            details.append(source.metric)
        if len({(one.n_features, one.metric) for one in sharing}) < len(
            sharing
        ):  # other columns, as many of them
            return source.description
        name = source.part or "the data"
        return f"{name} ({', '.join(details)})" if details else name

    def with_run(self, **changes: Any) -> "Record":
        """Copy the record with changes to its run, which every embedding and control refers to."""
        return self._changed(lambda run: replace(run, **changes), lambda scores: scores)

    def to_pass_on(self) -> "Record":
        """The record as a report and a saved run hold it: rows with private names are numbered."""
        run = self.run
        if not run.names_are_private:
            return self
        # The input's own numbers, which differ from the places where rows were left out.
        numbers = np.delete(np.arange(run.population + len(run.dropped_rows)), run.dropped_rows)

        def numbered(rows: Array | slice, names: Array | None) -> Array | None:
            return numbers[rows] if run.dropped_rows and names is not None else None

        def without_names(own: Run) -> Run:
            detail = own.detail
            if detail is not None:
                detail = replace(detail, names=numbered(detail.points, detail.names))
            return replace(
                own,
                row_names=numbered(own.rows, own.row_names),
                all_row_names=numbered(slice(None), own.all_row_names),
                detail=detail,
                names_are_private=False,
            )

        return self._changed(without_names, lambda scores: scores)

    def with_primary_k(self, k: int) -> "Record":
        """The record with another of its K as the first, the one that sentences are about."""
        if not (first := self.run.position_of(k)):
            return self
        order = [first, *(place for place in range(len(self.run.k)) if place != first)]

        def reordered_run(run: Run) -> Run:
            options = replace(run.options, k=tuple(run.k[place] for place in order))
            return replace(run, options=options, ceiling=None, earlier_first_k=run.k[0])

        def reordered(scores: Scores) -> Scores:
            columns: dict[str, Any] = {
                part: {name: values[:, order] for name, values in getattr(scores, part).items()}
                for part in ("point_scores", "added_scores", "every_point")
            }
            return replace(scores, **columns)

        return self._changed(reordered_run, reordered)

    def _changed(
        self, change_run: Callable[[Run], Run], change_scores: Callable[[Scores], Scores]
    ) -> "Record":
        if self.parts:
            parts = [part._changed(change_run, change_scores) for part in self.parts]
            return joined(parts, self.embeddings)
        change_run = cache(change_run)  # what shared a run still does

        @cache  # likewise for a control of several embeddings
        def changed(scores: Scores) -> Scores:
            controls = {
                kind: one._replace(scores=changed(one.scores)) if isinstance(one, Control) else one
                for kind, one in scores.controls.items()
            }
            return replace(change_scores(scores), run=change_run(scores.run), controls=controls)

        embeddings = {name: changed(scores) for name, scores in self.embeddings.items()}
        return replace(self, run=change_run(self.run), embeddings=embeddings)

    def of_one(self, scores: Scores) -> "Record":
        if self.parts:
            return self.part_with(scores).of_one(scores)
        alone = {ALONE: scores}
        one = replace(self, run=scores.run, embeddings=alone, is_comparison=False, explored=None)
        if self.explored is None:
            return one
        return replace(one, provenance=replace(self.provenance, remarks=[], spread=[], methods=[]))


def joined(parts: Sequence[Record], order: Iterable[str]) -> Record:
    """Make one record of those of several sources, with the embeddings in this order."""
    if len(parts) == 1:
        return parts[0]
    embeddings = {name: scores for part in parts for name, scores in part.embeddings.items()}
    inputs = {repr(read): read for part in parts for read in part.provenance.inputs}
    origins = dict.fromkeys(filter(None, (part.provenance.origin for part in parts)))
    provenance = replace(
        parts[0].provenance, inputs=list(inputs.values()), origin=" ".join(origins) or None
    )
    criteria = [entry for part in parts for entry in part.cluster_criteria or ()]
    return replace(
        parts[0],
        embeddings={name: embeddings[name] for name in order},
        provenance=provenance,
        cluster_criteria=criteria or None,
        parts=tuple(parts),
    )


class HasRecord(Protocol):
    """What `assess`, `compare` and `load` return."""

    def _as_record(self, *, with_structure: bool) -> Record: ...


Assessed = HasRecord | Record


def record_of(result: Assessed, *, with_structure: bool = False) -> Record:
    """Return the record behind a public result.

    This is the one way to reach it. Finding a structure may take seconds.
    """
    if isinstance(result, Record):
        return result
    if not hasattr(result, "_as_record"):
        raise InputError(f"This needs what assess or compare returns, not {type(result).__name__}.")
    return result._as_record(with_structure=with_structure)


def only_scores(result: Assessed, *, with_structure: bool = False) -> Scores:
    """Return the scores of a result's only embedding, for a figure that shows just one."""
    record = record_of(result, with_structure=with_structure)
    if len(record.embeddings) > 1:
        raise InputError(
            f"This figure shows one embedding. Choose among {some(record.embeddings, 9)}, "
            f"as in comparison[{next(iter(record.embeddings))!r}]."
        )
    return record.first

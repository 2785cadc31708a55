"""What a fresh result leaves until it is wanted, so that the bare call stays fast."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._inputs.problem import Problem
from corank._record.record import Record
from corank._results.dimension import estimate_dimension, sample_for_dimension
from corank._run.fingerprint import fingerprint_of
from corank._run.run import Diagnose


class Pending:
    """It refers to the caller's arrays, and has a copy only of a few rows, for the dimension."""

    def __init__(
        self, problem: Problem, record: Record, diagnose: Diagnose | None, threads: int
    ) -> None:
        self._threads = threads
        self._problem = problem
        self._record = record
        self._diagnose = diagnose
        self._sample = sample_for_dimension(problem.data, record.run.options.seed)

    @property
    def problem(self) -> Problem:
        if reason := self._problem.why_changed():
            raise InputError(f"{reason[0].upper()}{reason[1:]}.")
        return self._problem

    @cached_property
    def dimension(self) -> dict[str, Any] | None:
        return estimate_dimension(self._sample, self._record.run.options.seed)

    @cached_property
    def fingerprint(self) -> Array | None:
        return None if self._problem.why_changed() else fingerprint_of(self._problem, self._threads)

    @cached_property
    def diagnosed(self) -> Record:
        """The run's whole record, with the structure of its maps."""
        record = self._record
        if self._diagnose is None or not any(s.space.is_map for s in record.embeddings.values()):
            return record
        reason = self._problem.why_changed()
        if reason is None:
            return self._diagnose(record)
        embeddings = {
            name: replace(scores, structure=reason) if scores.space.is_map else scores
            for name, scores in record.embeddings.items()
        }
        return replace(record, embeddings=embeddings)

    @cached_property
    def explained(self) -> Record:
        """With the relations of its classes too, and with markers."""
        record = self.diagnosed if self.has_structure_to_find else self._record
        if not any(s.structure for s in record.embeddings.values()) or self._problem.why_changed():
            return record
        from corank._run.explaining import explained

        return explained(self._problem, record, self._threads)

    @property
    def has_structure_to_find(self) -> bool:
        return self._diagnose is not None

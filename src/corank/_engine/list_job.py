"""The job of a run in which some spaces are given lists of neighbours."""

from collections.abc import Iterator

from corank._base.arrays import Array
from corank._engine.job import Job, Ranked
from corank._engine.request import Request
from corank._engine.rulers import ListRuler, Ruler
from corank._engine.search import Search, can_count
from corank._engine.search.listed import ListSearch, PatientSearch, SortedSearch
from corank._spaces.spaces import Space, has_lists


def job_for(spaces: list[Space], request: Request, rulers: list[Ruler]) -> Job:
    return (ListJob if has_lists(spaces) else Job)(spaces, request, rulers)


class ListJob(Job):
    """Lists cannot be sorted, so every space is asked for its nearest and for chosen ranks."""

    def _search(self, ruler: Ruler) -> Search:
        if isinstance(ruler, ListRuler):
            return ListSearch(ruler)
        if can_count([ruler], self.request.depth):
            return PatientSearch(super()._search(ruler))
        return SortedSearch(ruler)

    @property
    def _counts(self) -> bool:
        return True

    @property
    def block_rows(self) -> int:
        return min(search.block_rows for search in self._searches)

    def _by_counting(self, rows: Array) -> Iterator[Ranked]:
        for ranked in super()._by_counting(rows):
            in_data, listed = ranked.nearest
            yield ranked._replace(nearest=(in_data, listed.clip(min=0)))  # as indices, they must do

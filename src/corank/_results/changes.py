"""What `diff` returns."""

from copy import deepcopy
from typing import Any

from corank._base.errors import InputError
from corank._base.pickling import stored
from corank._record.curve import Interval
from corank._views.changes import as_text


@stored
class Changes:
    """What a new model changed. `corank.diff` makes it."""

    def __init__(self, found: dict[str, Any]) -> None:
        self._found = found

    @property
    def kept(self) -> float:
        """The share of each row's K nearest neighbours that the new model keeps."""
        return float(self._found["kept"])

    @property
    def kept_interval(self) -> Interval | None:
        """Its 95% interval, for queries or a sample."""
        interval: Interval | None = self._found["kept_interval"]
        return interval

    @property
    def relevance(self) -> dict[str, Any]:
        """The new model's `ndcg`, the old one's `full_ndcg`, and their ratio `ndcg_kept`.

        Each has an interval, such as `ndcg_interval`, and there are the same for `mrr`.
        """
        if not self._found["relevance"]:
            raise InputError("nDCG and MRR need judgements. Run again with relevance=.")
        return dict(self._found["relevance"][0])

    def to_dict(self) -> dict[str, Any]:
        """As `corank diff --json` prints it, with the rows and classes that changed most."""
        return deepcopy(self._found)

    def __repr__(self) -> str:
        return as_text(self._found, 88)

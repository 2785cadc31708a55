"""What `shrink` returns, and the vectors that it makes."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

from corank._base import checks
from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.pickling import stored
from corank._base.text import quoted, some
from corank._compression.codec import Codec
from corank._record.variants import Trial, trial_from
from corank._results.small_vectors import SmallVectors, column_names_of
from corank._spaces.checksums import checksum
from corank._views import shrinkage as views

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Original(NamedTuple):
    """The vectors that were judged: a reference, and no copy."""

    values: Array
    checksum: str
    names: dict[str, list[str] | None]  # of the rows and the columns

    @classmethod
    def of(cls, given: Any, values: Array, row_names: Array | None) -> "Original":
        columns = column_names_of(given)
        rows = None if row_names is None else [*map(str, row_names)]
        columns = columns if len(columns) == values.shape[1] else None
        return cls(values, checksum(values), {"row_names": rows, "column_names": columns})


@stored
class Shrinkage:
    """Each variant's size and recall. `corank.shrink` makes it."""

    def __init__(self, trial: Trial, codecs: dict[str, Codec], data: Original | None) -> None:
        self._trial = trial
        self._codecs = codecs
        self._data = data

    @property
    def best(self) -> str | None:
        """The name of the smallest variant that reaches the target."""
        return None if self._trial.best is None else self._trial.best.name

    @property
    def safe(self) -> str | None:
        """That of the smallest whose whole interval does. If it is another, `best` is in doubt."""
        return None if self._trial.safe is None else self._trial.safe.name

    @property
    def verdict(self) -> str:
        """The answer in words."""
        return views.verdict(self._trial)

    def to_frame(self) -> "pd.DataFrame":
        """By name, the smallest first: `bytes`, `recall`, `recall_low`, `recall_high`, `shortlist`.

        `shortlist` would reach the target; it is missing where FAISS's lists of 100 K do not.
        `shared_bytes` are kept once for all vectors. With `shortlist=`, `rescored` is the recall
        within it. With `relevance=` there are `ndcg`, `mrr`, and each as a share of the full
        vectors' (`ndcg_kept`, `mrr_kept`), with their intervals.
        """
        import pandas as pd

        frame = pd.DataFrame(map(views.as_row, self._trial.variants)).set_index("name")
        return frame.astype({"shortlist": float, "shared_bytes": float})

    def to_dict(self) -> dict[str, Any]:
        """As `corank shrink --json` prints it."""
        return views.as_json(self._trial)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Recall against bytes."""
        from corank.plot.sizes import recall_by_bytes

        return recall_by_bytes(self._trial, ax=ax)

    def vectors(self, name: str | None = None, *, n_jobs: int | None = None) -> "SmallVectors":
        """The data in the form of one variant; by default, the best."""
        if (name := self.best if name is None else name) is None:
            raise InputError("No variant reaches the target. Name the one that you want.")
        if self._data is None:
            raise InputError(
                "A pickled or copied result holds no vectors. Save .vectors() instead."
            )
        if name not in self._codecs:
            raise InputError(f"There is no variant {quoted(name)}, only {some(self._codecs, 60)}.")
        if checksum(self._data.values) != self._data.checksum:
            raise InputError("The array of the data was changed after it was judged.")
        codec = self._codecs[name]
        trial = self._trial
        codes = codec.encode_all(self._data.values, checks.thread_count(n_jobs))
        facts = {"name": name, "metric": trial.metric, "n_features": trial.n_features}
        return SmallVectors(facts | self._data.names, codes, codec)

    def __repr__(self) -> str:
        return views.as_text(self._trial)

    def __getstate__(self) -> str:
        """As JSON, which names no private class and holds no vector."""
        return json.dumps(asdict(self._trial))

    def __setstate__(self, state: str) -> None:
        self._trial = trial_from(json.loads(state))
        self._codecs = {}
        self._data = None


def trial_of(found: Shrinkage) -> Trial:
    return found._trial

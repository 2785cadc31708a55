"""What `shrink` returns, and the vectors that it makes."""

import io
import json
from dataclasses import asdict
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corank._base import checks
from corank._base.archive import open_archive
from corank._base.arrays import Array, as_matrix, is_sparse
from corank._base.errors import InputError
from corank._base.files import PathLike, replacing
from corank._base.outputs import SMALL_VECTORS, check_replaceable
from corank._base.pickling import stored
from corank._base.text import count, quoted, some
from corank._compression import searching
from corank._compression.codec import Codec
from corank._compression.own import Finished
from corank._record.variants import Trial, trial_from
from corank._spaces.checksums import checksum
from corank._spaces.validation import as_space, check_finite
from corank._store import vectors as store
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
        columns, rows = _column_names(given), None if row_names is None else [*map(str, row_names)]
        columns = columns if len(columns) == values.shape[1] else None
        return cls(values, checksum(values), {"row_names": rows, "column_names": columns})


def _column_names(given: Any) -> Any:
    return list(map(str, getattr(given, "column_names", None) or getattr(given, "columns", ())))


@stored
class Shrinkage:
    """Each variant's size and recall. `corank.shrink` makes it."""

    def __init__(self, trial: Trial, codecs: dict[str, Codec], data: Original | None) -> None:
        self._trial, self._codecs, self._data = trial, codecs, data

    @property
    def best(self) -> str | None:
        """The name of the smallest variant whose recall reaches the target."""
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
        within it.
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
        codec, trial = self._codecs[name], self._trial
        codes = codec.encode_all(self._data.values, checks.thread_count(n_jobs))
        facts = {"name": name, "metric": trial.metric, "n_features": trial.n_features}
        return SmallVectors(facts | self._data.names, codes, codec)

    def __repr__(self) -> str:
        return views.as_text(self._trial)

    def __getstate__(self) -> str:
        """As JSON, which names no private class and holds no vector."""
        return json.dumps(asdict(self._trial))

    def __setstate__(self, state: str) -> None:
        self._trial, self._codecs, self._data = trial_from(json.loads(state)), {}, None


@stored
class SmallVectors:
    """Vectors in a smaller form, with what makes new ones.

    Attributes
    ----------
    codes
        A row for each vector.
    name, metric, n_features
        The variant, and the metric and the columns of the original.
    row_names
        Those of the original, if it had any.
    """

    def __init__(self, facts: dict[str, Any], codes: Array, codec: Codec | None) -> None:
        self.name, self.metric, self.n_features = (
            facts["name"],
            facts["metric"],
            facts["n_features"],
        )
        self.codes, self.row_names = codes, facts.get("row_names")
        self._facts, self._codec = facts, codec

    def transform(self, vectors: Any) -> Array:
        """The codes of further vectors."""
        return self._usable_codec().encode_all(self._checked(vectors, "the vectors"), 1)

    def search(self, queries: Any, k: int = 10, *, n_jobs: int | None = None) -> Array:
        """For each query the rows of its K nearest codes, by the search that was judged."""
        codec, threads = self._usable_codec(), checks.thread_count(n_jobs)
        asked, k = (
            self._checked(queries, "the queries"),
            checks.whole_number("K", k, 1, len(self.codes)),
        )
        if (searched := codec.searched(self.codes, asked)) is None:
            return codec.search(self.codes, asked, k, threads)
        return searching.nearest(as_space(*searched, "the codes"), k, threads)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write one .npz, which `SmallVectors.load` reads, and numpy too.

        It replaces a file of another kind only with `force`.
        """
        if not force:
            check_replaceable(path, SMALL_VECTORS)
        with replacing(path) as file:
            self._write(file)

    @classmethod
    def load(cls, path: PathLike | bytes) -> "SmallVectors":
        """Read what `save` or `corank shrink --output` wrote."""
        with open_archive(path, store.KIND, store.FORMAT_VERSION) as (header, arrays):
            loaded = cls(header, arrays["vectors"], store.codec_in(header, arrays))
            loaded._check_fit()
            return loaded

    def _check_fit(self) -> None:
        """That the header describes the arrays."""
        names = self.row_names
        if self.codes.ndim != 2 or not len(self.codes) or (names and len(names) != len(self.codes)):
            raise ValueError("its vectors do not fit its header")
        if not isinstance(self.name, str) or self.metric not in ("euclidean", "cosine", "dot"):
            raise ValueError("its header has no known name and metric")
        if self._codec is not None:
            made = self._codec.encode_all(np.ones((1, self.n_features), np.float32), 1)
            if (made.shape[1:], made.dtype) != (self.codes.shape[1:], self.codes.dtype):
                raise ValueError("its vectors do not fit its header")

    def __repr__(self) -> str:
        size = count(self.codes[0].nbytes, "byte")
        return f"<SmallVectors {quoted(self.name)}: {count(len(self.codes), 'vector')} of {size}>"

    def __getstate__(self) -> bytes:
        self._write(file := io.BytesIO())
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(vars(self.load(state)))

    def _write(self, file: IO[bytes]) -> None:
        store.write(file, self._codec, self.codes, self._facts)

    def _usable_codec(self) -> Codec:
        if self._codec is None or isinstance(self._codec, Finished):
            raise InputError(f"{quoted(self.name)} is your own, so only your code makes new ones.")
        return self._codec

    def _checked(self, given: Any, name: str) -> Array:
        ours, theirs = self._facts.get("column_names") or [], _column_names(given)
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise InputError(f"{name.capitalize()} have the data's columns in another order.")
        rows = as_matrix(given, name)
        rows = np.atleast_2d(rows.toarray() if is_sparse(rows) else rows)
        if rows.ndim != 2 or not len(rows) or rows.shape[1] != self.n_features:
            raise InputError(
                f"{name.capitalize()} have the shape {rows.shape}, but each is a row of "
                f"{self.n_features:,} numbers."
            )
        check_finite(rows, name)
        return rows


def trial_of(found: Shrinkage) -> Trial:
    return found._trial

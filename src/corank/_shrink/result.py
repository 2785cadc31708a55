"""What `shrink` returns, and the vectors that it makes."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

from corank._core import checks
from corank._core.arrays import Array
from corank._core.errors import InputError, option_or
from corank._core.measures.intervals import Estimate
from corank._core.measures.relevance import TITLES
from corank._core.pickling import stored
from corank._core.spaces.spaces import checksum
from corank._core.text import count, nearest, quoted, some, visible
from corank._show.result import Detail, Grid, Picture, Result, Section, said, versions
from corank._show.tables import DOUBTFUL, Cell, Rows, has_doubts
from corank._shrink.codec import ALIGNED, Codec
from corank._shrink.small_vectors import SmallVectors, column_names_of
from corank._shrink.trials import Tried, Variant, trial_from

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
class Shrinkage(Result):
    """Each variant's size and recall. `corank.shrink` makes it."""

    _question = "How small can my vectors be?"

    def __init__(self, trial: Tried, codecs: dict[str, Codec], data: Original | None) -> None:
        self._trial = trial
        self._codecs = codecs
        self._data = data

    @property
    def best(self) -> str | None:
        """The name of the smallest variant that reaches the target, or the best in `max_bytes`."""
        return None if self._trial.best is None else self._trial.best.name

    @property
    def safe(self) -> str | None:
        """The name of the smallest variant whose whole interval reaches the target.

        If it is not `best`, then `best` is in doubt.
        """
        return None if self._trial.safe is None else self._trial.safe.name

    @property
    def verdict(self) -> str:
        """The answer in words."""
        return verdict(self._trial)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each variant by name, the smallest first.

        The columns include `bytes`, `recall`, `recall_low`, `recall_high` and `shortlist`.

        `shortlist` would reach the target; it is missing where FAISS's lists of 100 K do not.
        `shared_bytes` are kept once for all vectors. With `shortlist=`, `rescored` is the recall
        within it. With `relevance=` there are `ndcg`, `mrr`, and each as a share of the full
        vectors' (`ndcg_kept`, `mrr_kept`), with their intervals.
        """
        import pandas as pd

        frame = pd.DataFrame(map(as_row, self._trial.variants)).set_index("name")
        return frame.astype({"shortlist": float, "shared_bytes": float})

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank shrink --json` prints it."""
        return as_json(self._trial)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw recall against bytes."""
        from corank._shrink.figure import recall_by_bytes

        return recall_by_bytes(self._trial, ax=ax)

    def vectors(self, name: str | None = None, *, n_jobs: int | None = None) -> "SmallVectors":
        """The data in the form of one variant; by default, the best."""
        if (name := self.best if name is None else name) is None:
            why = "reaches the target" if self._trial.goal.max_bytes is None else "is that small"
            raise InputError(f"No variant {why}. Name the one that you want.")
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

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        table, notes = _table_and_notes(self._trial, whole=detail in (Detail.VERBOSE, Detail.PAGE))
        return [
            said(self.verdict, style="answer"),
            Picture("Recall against bytes", self.plot),
            Grid(table),
            said(" ".join(notes), style="muted"),
        ]

    def __getstate__(self) -> str:
        """Pickle the result as JSON, which names no private class and holds no vector."""
        return json.dumps(asdict(self._trial))

    def __setstate__(self, state: str) -> None:
        self._trial = trial_from(json.loads(state))
        self._codecs = {}
        self._data = None


def trial_of(found: Shrinkage) -> Tried:
    return found._trial


def verdict(trial: Tried) -> str:
    k, target, shortlist, aim, max_bytes = trial.goal
    best = trial.best
    safe = trial.safe
    goal = f"finds {100 * target:g}% of the {nearest(k)}"
    if aim in TITLES:
        goal = f"keeps {100 * target:g}% of the full vectors' {TITLES[aim]}@{k}"
    goal += "" if shortlist is None else f" in a shortlist of {shortlist:,}"
    if not trial.variants:
        return "There is no smaller form to try."
    if max_bytes is not None:
        return _within(trial, max_bytes, goal)
    if best is None:
        most = max(trial.variants, key=lambda variant: variant.judged.value)
        texts = [f"No smaller form {goal}. The most is that of {_described(most, trial)}."]
    else:
        ratio = trial.original_bytes / best.bytes
        size = f"{ratio:.3g} times smaller than" if ratio > 1 else "no smaller than"
        texts = [
            f"The smallest that {goal} is {_described(best, trial)}. That is {size} the "
            f"{trial.original_bytes:,} bytes of today."
        ]
        if best.precision == "int8":
            texts.append(_how_to_search(best))
    if best is not None and safe is not best:
        surer = (
            "No variant's clears it."
            if safe is None
            else f"That of {_described(safe, trial)} clears it."
        )
        texts.append(f"This is in doubt: its interval reaches below the target. {surer}")
    if (hopeful := trial.hopeful) is not None:
        texts.append(f"More queries might show that {_described(hopeful, trial)} is enough.")
    if (
        aim == "recall"
        and shortlist is None
        and (rescued := _smaller_with_rescoring(trial)) is not None
    ):
        texts.append(
            f"If a shortlist of {rescued.shortlist:,} may be ranked again with the original "
            f"vectors, '{visible(rescued.name)}' finds as many with {count(rescued.bytes, 'byte')}."
        )
    return " ".join(texts)


def _within(trial: Tried, max_bytes: int, goal: str) -> str:
    """The verdict under a limit of bytes. `goal` says what reaching the target means."""
    limit = count(max_bytes, "byte")
    if (best := trial.best) is None:
        return f"No form fits into {limit}. The smallest is {_described(trial.variants[0], trial)}."
    measure = f"recall of the {nearest(trial.goal.k)}"
    if trial.goal.aim in TITLES:
        measure = f"share of the full vectors' {TITLES[trial.goal.aim]}@{trial.goal.k}"
    texts = [f"Within {limit}, the highest {measure} is that of {_described(best, trial)}."]
    if best.judged.value < trial.goal.target:
        texts.append(f"None that small {goal}.")
    if best.precision == "int8":
        texts.append(_how_to_search(best))
    return " ".join(texts)


def _how_to_search(variant: Variant) -> str:
    if variant.family == ALIGNED:
        return "Its queries have their own axes, so use queries() and decode(), or to_faiss()."
    return "Its codes have an offset, so decode them for a search, or use to_faiss()."


def _smaller_with_rescoring(trial: Tried) -> Variant | None:
    limit = trial.original_bytes if trial.best is None else trial.best.bytes
    short = [v for v in trial.variants if v.shortlist and v.shortlist <= 10 * trial.goal.k]
    smaller = (variant for variant in short if variant.bytes < limit)
    return min(smaller, key=lambda v: (v.bytes, v.shortlist), default=None)


def _described(variant: Variant, trial: Tried) -> str:
    """Describe a variant by its name, bytes and score.

    Each share has as many digits as tell it from the target.
    """

    def share(value: float) -> str:
        side = value >= trial.goal.target
        digits = next(
            (d for d in range(1, 6) if (round(value, d + 2) >= trial.goal.target) == side), 6
        )
        return f"{value:.{digits}%}"

    low, high = map(share, variant.ends)
    found = f"{share(variant.judged.value)}, from {low} to {high}"
    return f"'{visible(variant.name)}' ({count(variant.bytes, 'byte')}; {found})"


def _table_and_notes(trial: Tried, *, whole: bool) -> tuple[Rows, list[str]]:
    def cell(estimate: Estimate, style: str = ".1%") -> str:
        return str(Cell(estimate.value, style, estimate.interval, estimate.holds))

    k, target, shortlist, *_ = trial.goal
    shown = trial.variants if whole else _chief(trial)
    rescored = [] if shortlist is None else [f"in {shortlist:,} "]
    judged = [name for name in TITLES if shown and name in shown[0].relevance]
    table = [
        [
            "variant",
            "bytes",
            "recall ",
            *rescored,
            *(f"{TITLES[name]} " for name in judged),
            f"shortlist for {100 * target:g}%",
            "shared bytes",
        ]
    ]
    for v in shown:
        estimates = filter(None, [v.recall, v.rescored])
        scores = (cell(v.relevance[name], ".3f") for name in judged)
        counts = (str(Cell(number, ",")) for number in (v.shortlist, v.shared_bytes))
        table.append([visible(v.name), f"{v.bytes:,}", *map(cell, estimates), *scores, *counts])
    notes = [
        f"{count(trial.n_queries, 'query')} among {trial.n_points:,} points of "
        f"{count(trial.n_features, 'dimension')} ({trial.metric}), at K = {k:,}. "
        "± gives 95% intervals for queries to come."
    ]
    if judged:
        full = (
            f"{TITLES[n]} {cell(shown[0].relevance[f'full_{n}'], '.3f').strip()}" for n in judged
        )
        notes.append(f"The full vectors have {' and '.join(full)}.")
    if has_doubts(table):
        notes.append(f"{DOUBTFUL} marks one that may be too narrow.")
    if len(shown) < len(trial.variants):
        everything = option_or("to_frame()", "verbose", True)
        notes.append(
            f"Of {len(trial.variants):,} variants, these beat all smaller ones. "
            f"{everything} has the rest."
        )
    return table, [*notes, *trial.notes]


def _chief(trial: Tried) -> list[Variant]:
    """The frontier, without the steps by which the search closed in on a width."""
    kept: list[Variant] = []
    chosen = [one for one in (trial.best, trial.safe) if one is not None]
    for variant in trial.frontier:
        is_near = any(0.9 < variant.bytes / one.bytes < 1.1 for one in [*chosen, *kept[-1:]])
        if variant in chosen or not is_near:
            kept.append(variant)
    return kept


def as_row(variant: Variant) -> dict[str, Any]:
    row: dict[str, Any] = {"name": variant.name, "bytes": variant.bytes}
    estimates = {"recall": variant.recall, "rescored": variant.rescored, **variant.relevance}
    for name, estimate in estimates.items():
        if estimate is not None and estimate.interval is not None:
            low, high = estimate.interval
            row |= {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
    return row | {"shortlist": variant.shortlist, "shared_bytes": variant.shared_bytes}


def as_json(trial: Tried) -> dict[str, Any]:
    facts = ("metric", "n_points", "n_features", "n_queries", "original_bytes", "notes")
    return {
        **versions(),
        **trial.goal._asdict(),
        **{name: getattr(trial, name) for name in facts},
        "best": trial.best and trial.best.name,
        "safe": trial.safe and trial.safe.name,
        "verdict": verdict(trial),
        "variants": list(map(as_row, trial.variants)),
    }

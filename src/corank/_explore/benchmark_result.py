"""What `benchmark` returns."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.pickling import stored
from corank._core.text import count, some, visible
from corank._explore.seeds import MERIT
from corank._show.result import Detail, Grid, Picture, Result, Section, said, versions
from corank._show.tables import Cell, Sheet, as_markup
from corank._stored.files import current_benchmark

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


RunName = tuple[str, str, int]  # the data set, the method and the seed
_HIGHER = [
    *("neighbours", "layout", "auc", "trustworthiness", "continuity", "centroid_correlation"),
    *("triplet_accuracy", "density_correlation", "size_agreement", MERIT),
]
_LOWER = ["false_gaps", "overlaps", "misplaced", "seconds"]
_SHOWN = ["neighbours", "layout", "auc", "false_gaps", "overlaps", MERIT, "seconds"]
_STYLES = dict.fromkeys(["false_gaps", "overlaps", "seconds"], ".1f")
_MEAN_RANK = "mean rank"


def checked_criteria(criteria: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys([criteria] if isinstance(criteria, str) else criteria))
    unknown = [name for name in names if name not in _HIGHER + _LOWER]
    if unknown or not names:
        start = f"There is no score {unknown[0]!r}. " if unknown else ""
        raise InputError(f"{start}Choose among {', '.join(_HIGHER + _LOWER)}.")
    return names


@stored
class Benchmark(Result):
    """The scores of every run. `embeddings` has the maps, by (data set, method, seed)."""

    _question = "Which reduction method does best?"

    def __init__(
        self,
        rows: list[dict[str, Any]],
        embeddings: dict[RunName, Array],
        k: int,
        metrics: Iterable[str] = (),
        n_components: int | None = None,
    ) -> None:
        self._rows = rows
        self.embeddings = embeddings
        self.k = k
        self._metrics = list(metrics)
        self._n_components = n_components

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(current_benchmark(state))

    @property
    def failures(self) -> dict[RunName, str]:
        """Why a run gave no map."""
        return {(r["data"], r["method"], r["seed"]): r["error"] for r in self._rows if "error" in r}

    @property
    def verdict(self) -> str:
        """Which method ranks first by merit, and whether the data sets are enough to show that."""
        if not self.embeddings:
            return "No run gave a map."
        ranks = self.ranks()
        first, *others = map(visible, ranks.index)
        if not others:
            return f"{first} is the only method, so there is no ranking."
        sets = count(len({row["data"] for row in self._rows}), "data set")
        if ranks.high.iloc[0] < ranks.low.iloc[1]:
            return f"On {sets}, {first} ranks first by merit, and clearly ahead of {others[0]}."
        return f"On {sets}, the first two cannot be told apart. They are {first} and {others[0]}."

    def to_frame(self) -> "pd.DataFrame":
        """A row for each data set, method and seed. A failed run has its `error`, and no scores.

        `neighbours` is the share of the K nearest that are kept, and `layout` Spearman's
        correlation of the distances among 1,000 random points. `merit` is as in `explore`.
        """
        import pandas as pd

        names = ["data", "method", "seed", *_HIGHER, *_LOWER, "error"]
        return pd.DataFrame(self._rows, columns=names).astype(
            dict.fromkeys(_HIGHER + _LOWER, float)
        )

    def ranks(self, by: str = MERIT) -> "pd.DataFrame":
        """Each method's `mean_rank` over the data sets, 1 for the best, with `low` and `high`.

        The methods are ranked on each data set and seed, and a failed run is last. The intervals
        are Nemenyi's: two methods differ at the 5% level only if theirs do not overlap.
        """
        import pandas as pd
        from scipy.stats import studentized_range

        checked_criteria([by])
        frame = self.to_frame()
        by_seed = frame.groupby(["data", "seed"])[by].rank(
            ascending=by in _LOWER, na_option="bottom"
        )
        means = by_seed.groupby(frame.method, sort=False).mean().sort_values(kind="stable")
        m = len(means)
        sets = frame.data.nunique()
        reach = 0.0
        if m > 1:
            reach = studentized_range.ppf(0.95, m, np.inf) * np.sqrt(m * (m + 1) / (12 * sets)) / 2
        ends = {"low": (means - reach).clip(1, m), "high": (means + reach).clip(1, m)}
        return pd.DataFrame({"mean_rank": means, **ends})

    def to_table(self, format: str = "markdown", *, criteria: Iterable[str] | None = None) -> str:
        """Means over the seeds, for a paper: "markdown", "latex" (with booktabs) or "csv".

        `criteria` are columns of `to_frame`. The best on each data set is bold, and the last rows
        give each method's mean rank.
        """
        names = _SHOWN if criteria is None else checked_criteria(criteria)
        sheet = self._sheet(names)
        if format != "csv":  # in which a column holds one kind of number; `ranks` has the others
            ranks = {name: self.ranks(name).mean_rank for name in names}
            rows = [
                [Cell(_MEAN_RANK), Cell(method), *(Cell(ranks[n][method], ".2f") for n in names)]
                + [Cell(None)] * bool(self.failures)
                for method in self.to_frame().method.unique()
            ]
            groups = [
                _with_best(group, [name in _LOWER for name in names]) for group in sheet.groups
            ]
            groups.append(_with_best(rows, [True] * len(names)))
            sheet = sheet._replace(groups=groups, note=f"{sheet.note} The best is bold.")
        return as_markup(sheet, format)

    def plot(self, data: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw neighbours against layout, on one data set; by default, as means over all."""
        from corank._explore.tradeoff import tradeoff

        frame = self.to_frame()
        if data is not None and data not in set(frame.data):
            raise InputError(f"There is no data set {data!r}, only {some(frame.data.unique(), 9)}.")
        return tradeoff(frame if data is None else frame[frame.data == data], self.k, ax=ax)

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank benchmark --json` prints it."""
        return {
            **versions(),
            "verdict": self.verdict,
            "k": self.k,
            "metrics": self._metrics,
            "n_components": self._n_components,
            "runs": [dict.fromkeys([*_HIGHER, *_LOWER, "error"]) | row for row in self._rows],
            "ranks": self.ranks().reset_index().to_dict("records"),
        }

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        sheet = self._sheet(_SHOWN)
        scores = [[str(cell).strip() for cell in row] for group in sheet.groups for row in group]
        ranked = [["by merit", "mean rank", "from", "to"]]
        for method, *row in self.ranks().itertuples():
            ranked.append([visible(method), *(f"{rank:.2f}" for rank in row)])
        failed = [
            visible(f"{data}, {method}, seed {seed} failed. {why}")
            for (data, method, seed), why in self.failures.items()
        ]
        return [
            said(self.verdict, style="answer"),
            Grid([sheet.titles, *scores], left=2),
            said(sheet.note, style="muted"),
            Grid(ranked),
            Picture("Neighbours against layout", self.plot),
            said(*failed, hang=2),
        ]

    def _sheet(self, names: list[str]) -> Sheet:
        def cell(values: "pd.Series", style: str) -> Cell:
            if values.isna().all():
                return Cell(None)
            low = float(values.min())
            high = float(values.max())
            return Cell(float(values.mean()), style, (low, high) if low < high else None)

        frame = self.to_frame()
        failed = ["failed"] if self.failures else []
        groups = [
            [
                [Cell(data), Cell(method), *(cell(runs[n], _STYLES.get(n, ".3f")) for n in names)]
                + [Cell(int(runs.error.notna().sum())) for _ in failed]
                for method, runs in of_data.groupby("method", sort=False)
            ]
            for data, of_data in frame.groupby("data", sort=False)
        ]
        keys = ["data", "method", *names, *failed]
        seeds = frame.seed.nunique()
        note = f"Neighbours: the {self.k:,} nearest kept. Layout: rank correlation of distances."
        if self._n_components is not None:
            size = count(self._n_components, "dimension")
            metrics = " or ".join(self._metrics)
            note = f"Maps in {size}, of data under the {metrics} metric. {note}"
        note += f" Means of {seeds} seeds; ± reaches the farthest." if seeds > 1 else ""
        return Sheet([key.replace("_", " ") for key in keys], keys, groups, note, names=2)


def _with_best(rows: list[list[Cell]], lower_is_better: list[bool]) -> list[list[Cell]]:
    """Mark the best cells in each column of scores.

    The scores follow two columns of names. Those that print alike are equally good.
    """
    marked = [list(row) for row in rows]
    for column, is_lower in enumerate(lower_is_better, 2):
        scored = [row for row in marked if row[column].value is not None]
        shown = [float(format(row[column].value, row[column].style)) for row in scored]
        for row, value in zip(scored, shown, strict=True):
            is_best = value == (min(shown) if is_lower else max(shown))
            row[column] = row[column]._replace(is_best=is_best)
    return marked

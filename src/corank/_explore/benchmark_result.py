"""What `benchmark` returns."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._assess.merit import MERIT
from corank._assess.numbers import KNN_ACCURACY, SECONDS, is_lower_better
from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.pickling import stored
from corank._core.text import count, some, visible
from corank._explore.data_set import names_of_numbers
from corank._show.result import Detail, Grid, Picture, Result, Section, said, versions
from corank._show.tables import Cell, Sheet, as_markup
from corank._stored.files import current_benchmark

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


RunName = tuple[str, str, int]  # the data set, the method and the seed
_STYLES = dict.fromkeys(["false_gaps", "overlaps", SECONDS], ".1f")
_MEAN_RANK = "mean rank"


def checked_criteria(criteria: Iterable[str], sizes: tuple[int, ...]) -> list[str]:
    """Return these names of columns. That of a number at the first K needs no K."""
    asked = [criteria] if isinstance(criteria, str) else criteria
    names = list(dict.fromkeys(str(name).removesuffix(f"@{sizes[0]}") for name in asked))
    known = names_of_numbers(sizes)
    unknown = [name for name in names if name not in known]
    if unknown or not names:
        start = f"There is no score {unknown[0]!r}. " if unknown else ""
        raise InputError(f"{start}Choose among {', '.join(known)}.")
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
        further_k: Iterable[int] = (),
        curves: dict[RunName, Array] | None = None,
        classes: dict[str, tuple[list[str], Array]] | None = None,
    ) -> None:
        self._rows = rows
        self.embeddings = embeddings
        self.k = k
        self._metrics = list(metrics)
        self._n_components = n_components
        self._sizes = (k, *further_k)
        self._curves = curves or {}  # of r_nx, as [K or value, point]
        self._classes = classes or {}  # of each data set: their names, and each point's code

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

        `neighbours` is the share of the K nearest that are kept. `layout` and `merit` are as in
        `explore`, `stress` is as in `distance_criteria`, and `knn_accuracy` is how often the
        commonest class among a point's K nearest on the map is its own. A further K adds columns
        such as `neighbours@30`.
        """
        import pandas as pd

        numbers = names_of_numbers(self._sizes)
        frame = pd.DataFrame(self._rows, columns=["data", "method", "seed", *numbers, "error"])
        return frame.astype(dict.fromkeys(numbers, float))

    def ranks(self, by: str = MERIT) -> "pd.DataFrame":
        """Each method's `mean_rank` over the data sets, 1 for the best, with `low` and `high`.

        The methods are ranked on each data set and seed, and a failed run is last. The intervals
        are Nemenyi's: two methods differ at the 5% level only if theirs do not overlap.
        """
        import pandas as pd
        from scipy.stats import studentized_range

        (by,) = checked_criteria([by], self._sizes)
        frame = self.to_frame()
        if frame[by].notna().any():
            # Data without labels has no accuracy, and a finished map no time. Neither has failed.
            has_values = frame[by].notna().groupby(frame.data).transform("any")
            has_failed = frame.error.notna()
            is_empty = has_failed.groupby(frame.data).transform("all")
            frame = frame[frame[by].notna() | (has_failed & (has_values | is_empty))]
        by_seed = frame.groupby(["data", "seed"])[by].rank(
            ascending=is_lower_better(by), na_option="bottom"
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
        names = self._shown if criteria is None else checked_criteria(criteria, self._sizes)
        sheet = self._sheet(names)
        if format != "csv":  # in which a column holds one kind of number; `ranks` has the others
            ranks = {name: self.ranks(name).mean_rank for name in names}
            rows = [
                [
                    Cell(_MEAN_RANK),
                    Cell(method),
                    *(Cell(ranks[n].get(method), ".2f") for n in names),
                ]
                + [Cell(None)] * bool(self.failures)
                for method in self.to_frame().method.unique()
            ]
            groups = [
                _with_best(group, list(map(is_lower_better, names))) for group in sheet.groups
            ]
            groups.append(_with_best(rows, [True] * len(names)))
            sheet = sheet._replace(groups=groups, note=f"{sheet.note} The best is bold.")
        return as_markup(sheet, format)

    def plot(self, data: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw neighbours against layout, on one data set; by default, as means over all."""
        from corank._explore.figures import tradeoff

        return tradeoff(self._runs_on(data), self.k, ax=ax)

    def plot_curves(self, data: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's R_NX over K, on one data set; by default, on the first.

        A line is the mean over the seeds, and its band reaches the farthest of them.
        """
        from corank._explore.figures import curves

        if not self._curves:
            raise InputError("This benchmark has no curves. Run it again to get them.")
        runs = self._runs_on(self._rows[0]["data"] if data is None else data)
        return curves(runs, self._curves, ax=ax)

    def plot_maps(self, data: str | None = None, *, figure: "Figure | None" = None) -> "Figure":
        """Draw a grid of the first seed's maps: a row for each data set, coloured by its labels."""
        from corank._explore.figures import grid_of_maps

        return grid_of_maps(self._runs_on(data), self.embeddings, self._classes, figure)

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank benchmark --json` prints it."""
        nothing = dict.fromkeys([*names_of_numbers(self._sizes), "error"])
        return {
            **versions(),
            "verdict": self.verdict,
            "k": self.k,
            "further_k": list(self._sizes[1:]),
            "metrics": self._metrics,
            "n_components": self._n_components,
            "runs": [nothing | row for row in self._rows],
            "ranks": self.ranks().reset_index().to_dict("records"),
        }

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        sheet = self._sheet(self._shown)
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
            *(self._pictures() if detail is Detail.PAGE else ()),
            said(*failed, hang=2),
        ]

    def _pictures(self) -> list[Picture]:
        from corank._explore.figures import in_place_of

        pictures = []
        for data in dict.fromkeys(row["data"] for row in self._rows):
            grid = partial(in_place_of, partial(self.plot_maps, data))
            pictures.append(Picture(f"The maps of {data}", grid))
            if self._curves:
                pictures.append(Picture(f"R_NX on {data}", partial(self.plot_curves, data)))
        return pictures

    def _runs_on(self, data: str | None) -> "pd.DataFrame":
        frame = self.to_frame()
        if data is not None and data not in set(frame.data):
            raise InputError(f"There is no data set {data!r}, only {some(frame.data.unique(), 9)}.")
        return frame if data is None else frame[frame.data == data]

    @property
    def _shown(self) -> list[str]:
        further = [f"neighbours@{k}" for k in self._sizes[1:]]
        accuracy = [KNN_ACCURACY] if self._classes else []
        faults = ["false_gaps", "overlaps"]
        return ["neighbours", *further, "layout", "auc", *accuracy, *faults, MERIT, SECONDS]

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
        note = f"Neighbours: the {self.k:,} nearest kept."
        if "layout" in names:
            note += " Layout: how often the nearer of two points stays the nearer, above chance."
        if any(name.startswith(KNN_ACCURACY) for name in names):
            note += " kNN accuracy: of the classes, by a vote of each point's nearest on the map."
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

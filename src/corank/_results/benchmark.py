"""What `benchmark` returns."""

from typing import TYPE_CHECKING, Any

import numpy as np

from corank._base.arrays import Array
from corank._base.errors import InputError
from corank._base.pickling import stored
from corank._base.text import columns, count, paragraph, some, visible
from corank._base.version import JSON_VERSION, __version__
from corank._record.merit import MERIT
from corank._views.markup import Sheet, as_markup
from corank._views.tables import Cell

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

RunName = tuple[str, str, int]  # the data set, the method and the seed
_HIGHER = [
    *("neighbours", "layout", "auc", "trustworthiness", "continuity", "centroid_correlation"),
    *("triplet_accuracy", "density_correlation", "size_agreement", MERIT),
]
_LOWER = ["false_gaps", "overlaps", "misplaced", "seconds"]
_SHOWN = {
    **dict.fromkeys(["neighbours", "layout", "auc"], ".3f"),
    **dict.fromkeys(["false_gaps", "overlaps"], ".1f"),
    MERIT: ".3f",
    "seconds": ".1f",
}


@stored
class Benchmark:
    """The scores of every run. `embeddings` has the maps, by (data set, method, seed)."""

    def __init__(
        self, rows: list[dict[str, Any]], embeddings: dict[RunName, Array], k: int
    ) -> None:
        self._rows, self.embeddings, self.k = rows, embeddings, k

    @property
    def failures(self) -> dict[RunName, str]:
        """Why a run gave no map."""
        return {(r["data"], r["method"], r["seed"]): r["error"] for r in self._rows if "error" in r}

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

        if by not in _HIGHER + _LOWER:
            raise InputError(f"There is no score {by!r}. Choose: {', '.join(_HIGHER + _LOWER)}.")
        frame = self.to_frame()
        by_seed = frame.groupby(["data", "seed"])[by].rank(
            ascending=by in _LOWER, na_option="bottom"
        )
        means = by_seed.groupby(frame.method, sort=False).mean().sort_values(kind="stable")
        m, sets, reach = len(means), frame.data.nunique(), 0.0
        if m > 1:
            reach = studentized_range.ppf(0.95, m, np.inf) * np.sqrt(m * (m + 1) / (12 * sets)) / 2
        ends = {"low": (means - reach).clip(1, m), "high": (means + reach).clip(1, m)}
        return pd.DataFrame({"mean_rank": means, **ends})

    def to_table(self, format: str = "markdown") -> str:
        """Means over the seeds, for a paper: "markdown", "latex" (with booktabs) or "csv"."""
        return as_markup(self._sheet(), format)

    def plot(self, data: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Neighbours against layout, on one data set; by default, as means over all."""
        from corank.plot.tradeoff import tradeoff

        frame = self.to_frame()
        if data is not None and data not in set(frame.data):
            raise InputError(f"There is no data set {data!r}, only {some(frame.data.unique(), 9)}.")
        return tradeoff(frame if data is None else frame[frame.data == data], self.k, ax=ax)

    def to_dict(self) -> dict[str, Any]:
        """As `corank benchmark --json` prints it."""
        return {
            "format_version": JSON_VERSION,
            "corank_version": __version__,
            "k": self.k,
            "runs": [dict.fromkeys([*_HIGHER, *_LOWER, "error"]) | row for row in self._rows],
            "ranks": self.ranks().reset_index().to_dict("records"),
        }

    def __repr__(self) -> str:
        sheet, ranks = self._sheet(), self.ranks()
        scores = [[str(cell).strip() for cell in row] for group in sheet.groups for row in group]
        ranked = [[visible(m), *(f"{x:.2f}" for x in row)] for m, *row in ranks.itertuples()]
        sets = count(len(sheet.groups), "data set")
        is_clear = len(ranks) == 1 or ranks.high.iloc[0] < ranks.low.iloc[1]
        doubt = "" if is_clear else f"On {sets}, the first two cannot be told apart."
        failed = [
            "{}, {}, seed {} failed. ".format(*run) + why for run, why in self.failures.items()
        ]
        parts = [
            "\n".join(columns([sheet.titles, *scores], left=2)),
            paragraph(sheet.note, 88),
            "\n".join(columns([["by merit", "mean rank", "from", "to"], *ranked])),
            "\n".join(
                paragraph(visible(text), 88, "  ") for text in filter(None, [doubt, *failed])
            ),
        ]
        return "\n\n".join(filter(None, parts))

    def _sheet(self) -> Sheet:
        def cell(values: "pd.Series", style: str) -> Cell:
            if values.isna().all():
                return Cell(None)
            low, high = float(values.min()), float(values.max())
            return Cell(float(values.mean()), style, (low, high) if low < high else None)

        frame, failed = self.to_frame(), ["failed"] if self.failures else []
        groups = [
            [
                [Cell(data), Cell(method), *(cell(runs[key], how) for key, how in _SHOWN.items())]
                + [Cell(int(runs.error.notna().sum())) for _ in failed]
                for method, runs in of_data.groupby("method", sort=False)
            ]
            for data, of_data in frame.groupby("data", sort=False)
        ]
        keys, seeds = ["data", "method", *_SHOWN, *failed], frame.seed.nunique()
        note = f"Neighbours: the {self.k:,} nearest kept. Layout: rank correlation of distances."
        note += f" Means of {seeds} seeds; ± reaches the farthest." if seeds > 1 else ""
        return Sheet([key.replace("_", " ") for key in keys], keys, groups, note, names=2)

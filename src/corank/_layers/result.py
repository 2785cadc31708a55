"""What `compare_layers` returns."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from corank._core.arrays import Array
from corank._core.errors import InputError, option_or
from corank._core.pickling import stored
from corank._core.text import count, shortened
from corank._layers.sentences import MEASURES, SIMILARITIES, Layer, Step, collapses, verdict
from corank._show.result import Detail, Grid, Picture, Result, Section, said, versions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Layers(Result):
    """Each layer's measures, and the similarity of every pair. `corank.compare_layers` makes it."""

    _question = "How do the layers differ?"

    _layers: list[Layer]
    _similarities: dict[str, Array]
    _steps: list[Step]
    k: int
    n_points: int
    metric: str
    notes: list[str]

    @property
    def verdict(self) -> str:
        """Where the representation changes most, and which layers have collapsed."""
        return verdict(self._layers, self._steps, self.k, self.n_points)

    @property
    def collapsed(self) -> list[str]:
        """The names of the layers that have collapsed."""
        return list(collapses(self._layers, self.n_points))

    def similarity(self, measure: str = "neighbours") -> "pd.DataFrame":
        """A square frame by the layers' names. A layer whose rows are all the same has NaN.

        "neighbours" is the share of each row's K nearest that two layers have in common, and "cka"
        their linear centred kernel alignment. "imbalance" is near 0 if the nearest neighbours in
        the row's layer are near in the column's too, and 1 if they say nothing of it.
        """
        import pandas as pd

        if measure not in SIMILARITIES:
            raise InputError(f"The similarities are {', '.join(SIMILARITIES)}, not {measure!r}.")
        return pd.DataFrame(self._similarities[measure].copy(), self._names, self._names)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each layer: its `dimension`, `hubness`, `anisotropy` and `effective_rank`."""
        import pandas as pd

        return pd.DataFrame(self._layers).set_index("name")[[*MEASURES, "n_features"]]

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank layers --json` prints it."""

        def known(value: Any) -> Any:
            return None if isinstance(value, float) and math.isnan(value) else value

        keys = ("name", "n_features", *MEASURES)
        return {
            **versions(),
            "verdict": self.verdict,
            **{
                key: getattr(self, key) for key in ("k", "n_points", "metric", "collapsed", "notes")
            },
            "layers": [{key: known(getattr(one, key)) for key in keys} for one in self._layers],
            "similarity": {
                measure: [list(map(known, row)) for row in values.tolist()]
                for measure, values in self._similarities.items()
            },
        }

    def plot(self, measure: str = "neighbours", *, ax: "Axes | None" = None) -> "Axes":
        """Draw a similarity of all pairs, or a column of `to_frame` over the layers."""
        from corank._layers.figures import over_layers, square

        if measure in MEASURES:
            return over_layers(self.to_frame()[measure], self.collapsed, ax=ax)
        if measure not in SIMILARITIES:
            raise InputError(f"Draw one of {', '.join(SIMILARITIES + MEASURES)}, not {measure!r}.")
        return square(self.similarity(measure), measure, self.k, ax=ax)

    @property
    def _names(self) -> list[str]:
        return [layer.name for layer in self._layers]

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        about = f"{count(self.n_points, 'row')}, under the {self.metric} metric, at K = {self.k:,}."
        sections: list[Section] = [said(self.verdict, style="answer"), Grid(self._table())]
        if len(self._layers) == 1:
            return [*sections, said(about, *self.notes, style="muted")]
        about += " Neighbours and CKA are shared with the layer before."
        sections += [Picture(name, partial(self.plot, name), 4.6) for name in SIMILARITIES]
        sections += [Picture(name, partial(self.plot, name), 3.2) for name in MEASURES]
        if detail in (Detail.VERBOSE, Detail.PAGE):
            sections += [
                Grid(self._square(name), f"Every pair, by {name}") for name in SIMILARITIES
            ]
        else:
            about += f" {option_or('similarity()', 'verbose', True)} has every pair."
        return [*sections, said(about, *self.notes, style="muted")]

    def _table(self) -> list[list[str]]:
        rows = [["layer", "columns", "dimension", "hubness", "anisotropy", "effective rank"]]
        has_pairs = len(self._layers) > 1
        rows[0] += ["neighbours", "CKA"] if has_pairs else []
        for place, layer in enumerate(self._layers):
            cells = [shortened(layer.name, 40), f"{layer.n_features:,}"]
            cells += [
                _shown(getattr(layer, x), digits)
                for x, digits in zip(MEASURES, (1, 2, 3, 1), strict=True)
            ]
            for measure in SIMILARITIES[:2] if has_pairs else ():
                cells.append(
                    _shown(self._similarities[measure][place, place - 1], 3) if place else "-"
                )
            rows.append(cells)
        return rows

    def _square(self, measure: str) -> list[list[str]]:
        names = [shortened(name, 20) for name in self._names]
        rows = zip(names, self._similarities[measure], strict=True)
        return [[measure, *names], *([name, *(_shown(x, 3) for x in row)] for name, row in rows)]


def _shown(value: float, digits: int) -> str:
    return "-" if math.isnan(value) else f"{value:.{digits}f}"

"""The public face of `assess_clusters`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._clusters import sentences as views
from corank._clusters.relations import PAIR_COLUMNS, ClusterFindings, Pair, cluster_markers
from corank._core import __version__
from corank._core.arrays import Array, object_array
from corank._core.errors import InputError
from corank._core.measures.markers import effect_sizes, most_telling_first, profile_of
from corank._core.pickling import stored
from corank._core.problem import Genes, genes_of_rows
from corank._core.text import quoted, shortened, some
from corank._read.labels import label_text
from corank._show.result import Detail, Grid, Heading, Result, Section, said, versions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


_QUESTION = "Are my clusters real?"


@stored
@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterRun:
    found: ClusterFindings
    codes: Array  # each point's place among the findings' names, or -1
    description: str  # of the data, as a sentence
    drawn: tuple[Array, Array] | None  # some rows, and their places on a map
    features: Genes | None
    warnings: list[str] = field(default_factory=list)


@stored
class Clusters(Result):
    """How the clusters of one labelling are related. `corank.assess_clusters` makes it."""

    _question = _QUESTION

    def __init__(self, run: ClusterRun) -> None:
        self._run = run

    @property
    def pairs(self) -> "pd.DataFrame":
        """A row for each two labels: their `relation`, its `evidence`, and both measures."""
        import pandas as pd

        measures = [name for name in PAIR_COLUMNS if name.startswith(("connectivity", "effect"))]
        frame = pd.DataFrame(self._run.found.pairs, columns=Pair._fields)[PAIR_COLUMNS]
        return frame.astype(dict.fromkeys(measures, float))

    @property
    def merged(self) -> Array:
        """A label for each point, with indistinct clusters joined, as in "3 + 7". None for none."""
        return object_array([*self._run.found.merged_names, None])[self._run.codes]

    @property
    def verdict(self) -> str:
        return " ".join(views.sentences(self._run.found))

    def explain(self, first: Any, second: Any) -> "pd.DataFrame":
        """The genes or columns that tell two clusters apart, the most telling first.

        `effect_size` is Cohen's d, and is positive where the first cluster is higher. `share_first`
        and `share_second` are the shares of each cluster with a value above 0. They are NaN for a
        column with negative values. A label may also be one of `merged`.
        """
        import pandas as pd

        if self._run.features is None:
            raise InputError(
                "explain needs genes or columns. Distances have none, nor has a pickle."
            )
        ours = self._rows_of(first)
        theirs = self._rows_of(second)
        if np.intersect1d(ours, theirs).size:
            raise InputError(f"{quoted(first)} and {quoted(second)} share their points.")
        values, names = genes_of_rows(self._run.features, np.r_[ours, theirs])
        a = profile_of(values[: len(ours)])
        b = profile_of(values[len(ours) :])
        effects = effect_sizes(a, b)
        has_shares = np.isfinite(a.share + b.share)
        table = {"effect_size": effects, "mean_first": a.mean, "mean_second": b.mean}
        table |= {"share_first": a.share, "share_second": b.share}
        frame = pd.DataFrame(table, pd.Index(names or range(len(effects)), name="feature"))
        frame.loc[~has_shares, ["share_first", "share_second"]] = np.nan
        return frame.iloc[most_telling_first(effects)]

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The clusters as a graph, over the map if there is one."""
        from corank._clusters.figure import cluster_graph

        rows, places = self._run.drawn or (slice(0), None)
        return cluster_graph(self._run.found, places, self._run.codes[rows], ax=ax)

    def to_frame(self) -> "pd.DataFrame":
        """The same frame as `pairs`."""
        return self.pairs

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank clusters --json` prints it."""
        found = self._run.found
        clusters = zip(found.names, found.sizes, found.merged_names, strict=True)
        return {
            **versions(),
            "verdict": self.verdict,
            "clusters": [{"label": a, "n_points": n, "merged": b} for a, n, b in clusters],
            "pairs": [pair.as_dict() for pair in found.pairs],
            "warnings": self._run.warnings,
        }

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        run = self._run
        if detail is Detail.PAGE:
            return _framed(run, _on_page(run))
        whole = detail is Detail.VERBOSE
        return [said(run.description), *views.text_sections(run.found, whole=whole)]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the result without the data."""
        return {"_run": replace(self._run, features=None)}

    def _rows_of(self, label: Any) -> Array:
        found = self._run.found
        text = label_text(label)
        names = found.names if text in found.names else found.merged_names
        if text not in names:
            raise InputError(
                f"There is no cluster {quoted(text)}. There are {some(found.names, 20)}."
            )
        codes = [code for code, name in enumerate(names) if name == text]
        return np.flatnonzero(np.isin(self._run.codes, codes))


def run_of(clusters: Clusters) -> ClusterRun:
    return clusters._run


@stored
class ClusterSweep(Result, Mapping[str, Clusters]):
    """Several labellings of the same points, such as a sweep of Leiden resolutions, by name."""

    _question = _QUESTION

    def __init__(self, named: dict[str, Clusters]) -> None:
        self._named = named

    def __getitem__(self, name: str) -> Clusters:
        return self._named[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    def __len__(self) -> int:
        return len(self._named)

    @property
    def _findings(self) -> dict[str, ClusterFindings]:
        return {name: run_of(one).found for name, one in self.items()}

    @property
    def finest(self) -> str | None:
        """The labelling with the most clusters that all differ in the data, or None."""
        return views.finest(self._findings)

    @property
    def verdict(self) -> str:
        return views.sweep_sentence(self._findings)

    def to_frame(self) -> "pd.DataFrame":
        """For each labelling: its clusters, its pairs in doubt, and what merging would leave."""
        import pandas as pd

        counts = list(map(views.sweep_counts, self._findings.values()))
        return pd.DataFrame(counts, pd.Index(list(self), name="labels"), views.SWEEP_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank clusters --json` prints it."""
        labels = {name: one.to_dict() for name, one in self.items()}
        return versions() | {"verdict": self.verdict, "finest": self.finest, "labels": labels}

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        runs = {name: run_of(one) for name, one in self.items()}
        sections: list[Section] = [
            said(self.verdict, style="answer"),
            Grid(views.sweep_table(self._findings)),
        ]
        for name, run in runs.items():
            if detail is Detail.VERBOSE:
                lead = f"{shortened(name, 60)}: "
                sections += views.text_sections(run.found, whole=True, lead=lead)
            elif detail is Detail.PAGE:
                sections += [Heading(name), *_on_page(run)]
        return _framed(next(iter(runs.values())), sections) if detail is Detail.PAGE else sections


def _on_page(run: ClusterRun) -> list[Section]:
    from corank._clusters.figure import page_sections

    markers = cluster_markers(run.features, run.codes, run.found.names, run.found)
    rows, places = run.drawn or (slice(0), None)
    return page_sections(run.found, markers, places, run.codes[rows])


def _framed(run: ClusterRun, sections: list[Section]) -> list[Section]:
    """Put what was judged before these sections, and the methods after them."""
    methods = (
        f"We assessed the clusters with corank {__version__}. {run.description} {views.METHOD}"
    )
    if run.features is not None:
        methods += f" {views.OF_MARKERS}"
    return [
        said(run.description, *run.warnings, style="muted"),
        *sections,
        Heading("Methods"),
        said(methods)._replace(anchor="methods"),
    ]

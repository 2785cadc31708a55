"""The public face of `assess_clusters`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._base.arrays import Array, object_array
from corank._base.errors import InputError
from corank._base.files import PathLike
from corank._base.outputs import REPORT, check_replaceable
from corank._base.pickling import stored
from corank._base.text import columns, paragraph, quoted, some
from corank._base.version import JSON_VERSION, __version__
from corank._inputs.features import take
from corank._inputs.labels import label_text
from corank._measures.markers import effect_sizes, most_telling_first, profile_of
from corank._record.clusters import ClusterFindings, Pair
from corank._views import clusters as views
from corank.io.tables.table import Genes

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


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
class Clusters:
    """How the clusters of one labelling are related. `corank.assess_clusters` makes it."""

    def __init__(self, run: ClusterRun) -> None:
        self._run = run

    @property
    def pairs(self) -> "pd.DataFrame":
        """A row for each two labels: their `relation`, its `evidence`, and both measures."""
        import pandas as pd

        measures = [name for name in Pair._fields if name.startswith(("connectivity", "effect"))]
        frame = pd.DataFrame(self._run.found.pairs, columns=Pair._fields)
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
        values, names = take(self._run.features, np.r_[ours, theirs])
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
        from corank.plot.clusters import cluster_graph

        rows, places = self._run.drawn or (slice(0), None)
        return cluster_graph(self._run.found, places, self._run.codes[rows], ax=ax)

    def report(self, path: PathLike, *, force: bool = False) -> Path:
        """Write one HTML file with the graph, the pairs and markers. Returns its full path."""
        return _report({"": self}, path, force=force)

    def to_dict(self) -> dict[str, Any]:
        """As `corank clusters --json` prints it."""
        found = self._run.found
        clusters = zip(found.names, found.sizes, found.merged_names, strict=True)
        return {
            "format_version": JSON_VERSION,
            "corank_version": __version__,
            "verdict": self.verdict,
            "clusters": [{"label": a, "n_points": n, "merged": b} for a, n, b in clusters],
            "pairs": [pair._asdict() for pair in found.pairs],
            "warnings": self._run.warnings,
        }

    def __repr__(self) -> str:
        return f"{paragraph(self._run.description, 88)}\n\n{views.as_text(self._run.found)}"

    def __getstate__(self) -> dict[str, Any]:
        """Without the data."""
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
class ClusterSweep(Mapping[str, Clusters]):
    """Several labellings of the same points, such as a sweep of Leiden resolutions, by name."""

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

        header, *rows = views.sweep_table(self._findings)
        numbers = [[int(cell.replace(",", "")) for cell in row[1:]] for row in rows]
        titles = [title.replace(" ", "_") for title in header[1:]]
        return pd.DataFrame(numbers, pd.Index(list(self), name="labels"), titles)

    def report(self, path: PathLike, *, force: bool = False) -> Path:
        """Write one HTML file with a section for each labelling. Returns its full path."""
        return _report(self, path, force=force)

    def to_dict(self) -> dict[str, Any]:
        """As `corank clusters --json` prints it."""
        labels = {name: one.to_dict() for name, one in self.items()}
        versions = {"format_version": JSON_VERSION, "corank_version": __version__}
        return versions | {"verdict": self.verdict, "finest": self.finest, "labels": labels}

    def __repr__(self) -> str:
        table = "\n".join(columns(views.sweep_table(self._findings)))
        return f"{paragraph(self.verdict, 88)}\n\n{table}"


def _report(named: Mapping[str, Clusters], path: PathLike, *, force: bool) -> Path:
    from corank._run.explaining import cluster_markers
    from corank.report.clusters import section_of, write_cluster_report

    if not force:
        check_replaceable(path, REPORT)
    runs = {name: run_of(one) for name, one in named.items()}
    sections = {}
    for name, run in runs.items():
        markers = cluster_markers(run.features, run.codes, run.found.names, run.found)
        rows, places = run.drawn or (slice(0), None)
        sections[name] = section_of(run.found, markers, places, run.codes[rows])
    first = next(iter(runs.values()))
    found = {name: run.found for name, run in runs.items()}
    return write_cluster_report(path, found, sections, [first.description, *first.warnings])

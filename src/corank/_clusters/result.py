"""The public face of `assess_clusters`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from corank._clusters import sentences as views
from corank._clusters import sweep
from corank._clusters.markers import (
    OTHERS,
    cluster_markers,
    explained_tables,
    explanation,
    on_each_side,
)
from corank._clusters.relations import PAIR_COLUMNS, ClusterFindings, Pair
from corank._core import __version__
from corank._core.arrays import Array, object_array
from corank._core.errors import InputError
from corank._core.measures.markers import Profiles, pooled, profiles_if_any, read_profiles
from corank._core.pickling import stored
from corank._core.problem import Genes
from corank._core.text import quoted, shortened, some
from corank._read.labels import label_text
from corank._show.result import (
    Detail,
    Grid,
    Heading,
    Picture,
    Result,
    Section,
    said,
    versions,
    with_lists,
)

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
    _explained: Sequence[Section] = ()  # the tables of the command's --explain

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

    def explain(self, first: Any, second: Any = None) -> "pd.DataFrame":
        """The genes or columns that tell two clusters apart, the most telling first.

        Without `second`, the first is held against all other clusters. A label may also be one of
        `merged`. `effect_size` is Cohen's d, and is positive where the first cluster is higher.
        `share_first` and `share_second` are the shares of each cluster with a value above 0. They
        are NaN for a column with negative values.
        """
        ours = self._places_of(first)
        theirs = set(range(len(self._run.found.names))) - ours
        if second is not None:
            theirs = self._places_of(second)
        if ours & theirs:
            raise InputError(f"{quoted(first)} and {quoted(second)} share their points.")
        if not theirs:
            raise InputError(f"There is no other cluster than {quoted(first)}.")
        groups, columns = self._profiles
        sides = [pooled([groups[place] for place in sorted(own)]) for own in (ours, theirs)]
        return explanation(sides[0], sides[1], columns)

    @cached_property
    def _profiles(self) -> Profiles:
        if self._run.features is None:
            raise InputError(
                "explain needs genes or columns. Distances have none, nor has a pickle."
            )
        return read_profiles(self._run.features, self._run.codes)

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
        pairs = ({name: getattr(pair, name) for name in PAIR_COLUMNS} for pair in found.pairs)
        return {
            **versions(),
            "verdict": self.verdict,
            "clusters": [{"label": a, "n_points": n, "merged": b} for a, n, b in clusters],
            "pairs": list(map(with_lists, pairs)),
            "warnings": self._run.warnings,
        }

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        run = self._run
        if detail is Detail.PAGE:
            asked = [Heading("What tells them apart"), *self._explained] if self._explained else []
            return _framed(run, [*_on_page(run), *asked])
        whole = detail is Detail.VERBOSE
        return [
            said(run.description),
            *views.text_sections(run.found, whole=whole),
            *self._explained,
        ]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the result without the data."""
        return {"_run": replace(self._run, features=None)}

    def _places_of(self, label: Any) -> set[int]:
        found = self._run.found
        text = label_text(label)
        names = found.names if text in found.names else found.merged_names
        if text not in names:
            raise InputError(
                f"There is no cluster {quoted(text)}. There are {some(found.names, 20)}."
            )
        return {place for place, name in enumerate(names) if name == text}


def with_explained(clusters: Clusters, first: str, second: str | None) -> "pd.DataFrame":
    """Explain a pair, and have the result show that in the terminal and in its report."""
    explained = on_each_side(clusters.explain(first, second))
    clusters._explained = explained_tables(explained, first, second or OTHERS)
    return explained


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
    def best(self) -> str:
        """The labelling with the most clusters that the data supports, once they are `merged`."""
        return sweep.best(self._findings)

    @property
    def splits(self) -> "pd.DataFrame":
        """Each `cluster` of each of the `labels`, and its `parent` in the next coarser labelling.

        The `answer` says whether it differs from its siblings: "supported", "unsupported" or
        "unclear". It is missing for a cluster without siblings.
        """
        import pandas as pd

        return pd.DataFrame(self._splits, columns=sweep.Split._fields)

    @property
    def _splits(self) -> list[sweep.Split]:
        return sweep.splits(self._findings, {name: run_of(x).codes for name, x in self.items()})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The labellings as a tree, in which each split shows whether the data supports it."""
        from corank._clusters.figure import sweep_tree

        return sweep_tree(self._splits, self.best, ax=ax)

    @property
    def finest(self) -> str | None:
        """The labelling with the most clusters that all differ in the data, or None.

        Clusters that are too small to judge are not held against it.
        """
        return sweep.finest(self._findings)

    @property
    def verdict(self) -> str:
        of_batches = views.of_batch_splits(self._findings[self.best])
        return " ".join(filter(None, [sweep.sweep_sentence(self._findings), of_batches]))

    def to_frame(self) -> "pd.DataFrame":
        """For each labelling: its clusters, its pairs in doubt, and what merging would leave."""
        import pandas as pd

        counts = list(map(sweep.sweep_counts, self._findings.values()))
        return pd.DataFrame(counts, pd.Index(list(self), name="labels"), sweep.SWEEP_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """The result as `corank clusters --json` prints it."""
        labels = {name: one.to_dict() for name, one in self.items()}
        answers = {"verdict": self.verdict, "best": self.best, "finest": self.finest}
        splits = [split._asdict() for split in self._splits]
        return versions() | answers | {"labels": labels, "splits": splits}

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        runs = {name: run_of(one) for name, one in self.items()}
        sections: list[Section] = [
            said(self.verdict, style="answer"),
            Grid(sweep.sweep_table(self._findings)),
            said(sweep.LEGEND, style="muted"),
        ]
        if detail is Detail.PAGE:
            from corank._clusters.figure import tree_height

            sections.append(
                Picture("The labellings as a tree", self.plot, tree_height(self._splits))
            )
        for name, run in runs.items():
            if detail is Detail.VERBOSE:
                lead = f"{shortened(name, 60)}: "
                sections += views.text_sections(run.found, whole=True, lead=lead)
            elif detail is Detail.PAGE:
                sections += [Heading(name), *_on_page(run)]
        return _framed(next(iter(runs.values())), sections) if detail is Detail.PAGE else sections


def _on_page(run: ClusterRun) -> list[Section]:
    from corank._clusters.figure import page_sections

    markers = cluster_markers(profiles_if_any(run.features, run.codes), run.found)
    rows, places = run.drawn or (slice(0), None)
    return page_sections(run.found, markers, places, run.codes[rows])


def _framed(run: ClusterRun, sections: list[Section]) -> list[Section]:
    """Put what was judged before these sections, and the methods after them."""
    methods = (
        f"We assessed the clusters with corank {__version__}. {run.description} {views.METHOD}"
    )
    return [
        said(run.description, *run.warnings, style="muted"),
        *sections,
        Heading("Methods"),
        said(methods)._replace(anchor="methods"),
    ]

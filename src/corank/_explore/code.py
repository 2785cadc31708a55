"""The lines that make a map again, in the user's own toolkit."""

import json
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from corank._core.privacy import without_folders
from corank._core.text import visible
from corank._explore.cells import SCANPY, SEURAT, Place, components_key, scanpy_umap
from corank._explore.plan import Trial
from corank.reduce.methods import METHODS, SHAKE, make

Settings = dict[str, Any]

_KNOWN_METRICS = ("euclidean", "cosine", "manhattan", "correlation")  # to all other libraries
_ARGUMENTS_OF_STEPS = {"normalize_total": "target_sum=1e4"}
_IN_SEURAT = {
    "umap": ("RunUMAP", {"n_neighbors": "n.neighbors", "min_dist": "min.dist", "spread": "spread"}),
    "tsne": ("RunTSNE", {"perplexity": "perplexity"}),
}


class Writer(NamedTuple):
    """Knows how the data was reduced. It is `X`, `adata` or `obj` in the lines."""

    place: Place | None
    key: str | None  # that the user chose for the map
    n_points: int
    n_components: int
    metric: str | None  # None for a function of the user's
    scale: bool
    is_double: bool  # whether the data is float64, as corank gives it to other libraries

    @property
    def source(self) -> Settings:
        """What a new map is made from, in Scanpy's terms, if an AnnData can hold that."""
        if self.place is None or self.scale or self.metric is None:
            return {}
        found = self._of_part() | {"metric": self.metric}
        return found | {"use_rep": components_key(str(self.key))} if self.place.steps else found

    def as_in_toolkit(self, trial: Trial) -> Trial:
        """Run a UMAP or t-SNE of Scanpy's cells as Scanpy does, so that its lines make that map."""
        is_usual = self.metric in _KNOWN_METRICS and not self.scale
        has_usual_settings = trial.settings.keys() <= _IN_SEURAT["umap"][1].keys()
        is_of_scanpy = self.place is not None and self.place.toolkit == SCANPY
        if trial.method == "umap" and is_of_scanpy and is_usual and has_usual_settings:
            return trial._replace(own=scanpy_umap) if find_spec("scanpy") else trial
        if is_of_scanpy and self._suits_scanpys_tsne(trial):  # which keeps float32 as it is
            return trial._replace(own=make("tsne", **METHODS["tsne"].defaults(self.n_points)))
        return trial

    def of_brought(self, name: str) -> str:
        return f"# Nothing to run: {visible(name)} is your own map."

    def of_trial(self, trial: Trial) -> str:
        settings = {name: _literal(value) for name, value in trial.settings.items()}
        if not trial.method or self.metric is None or _NO_LITERAL in settings.values():
            return f"# Your own code made this map, with the seed {trial.seed}."
        settings = METHODS[trial.method].defaults(self.n_points) | settings
        toolkit = self.place and self.place.toolkit
        if toolkit == SEURAT:
            return "\n".join(self._in_seurat(trial, settings))
        if trial.own is scanpy_umap:
            lines = self._umap_in_scanpy(trial, settings)
        elif toolkit == SCANPY and self._suits_scanpys_tsne(trial):
            lines = self._tsne_in_scanpy(trial, settings)
        else:
            lines = self._in_python(trial, settings)
        lines = [*self._preparing(), *lines]
        if any(line.startswith("sc.") for line in lines):
            lines.insert(0, "import scanpy as sc")
        imports = [line for line in lines if line.startswith(("import ", "from "))]
        return "\n".join(dict.fromkeys([*imports, *lines]))

    def _key_for(self, trial: Trial) -> str:
        """The user's own maps and graphs keep their keys."""
        return self.key or f"X_{trial.method.replace('-', '_')}_tuned"

    def _preparing(self) -> list[str]:
        if self.place is None or not self.place.steps:
            return []
        lines = [
            "# Scanpy's components may differ in sign, and a map of them as by another seed.",
            "prepared = adata.copy()  # your counts stay as they are",
        ]
        for step in self.place.steps:
            further = _ARGUMENTS_OF_STEPS.get(step, "")
            if step == "pca":
                further = f"n_comps={self.place.width}"
            lines.append(_call(f"sc.pp.{step}", ["prepared", further], {}))
        return [*lines, 'adata.obsm["X_pca"] = prepared.obsm["X_pca"]']

    def _umap_in_scanpy(self, trial: Trial, settings: Settings) -> list[str]:
        graph = {"n_neighbors": settings["n_neighbors"], **self._of_part(), **self._of_metric()}
        own = {"min_dist": 0.1} | {x: settings[x] for x in ("min_dist", "spread") if x in settings}
        seeded = {"random_state": trial.seed} if trial.seed else {}  # Scanpy's default is 0
        keys = {"neighbors_key": "tuned", "key_added": self._key_for(trial)}
        return [
            _call("sc.pp.neighbors", ["adata"], graph | seeded | {"key_added": "tuned"}),
            _call("sc.tl.umap", ["adata"], own | self._of_dimensions() | seeded | keys),
        ]

    def _suits_scanpys_tsne(self, trial: Trial) -> bool:
        is_usual = self.n_components == 2 and self.metric in _KNOWN_METRICS and not self.scale
        has_usual_settings = trial.settings.keys() <= {"perplexity", "early_exaggeration"}
        return trial.method == "tsne" and is_usual and has_usual_settings and not trial.is_repeat

    def _tsne_in_scanpy(self, trial: Trial, settings: Settings) -> list[str]:
        chosen = self._of_part() | settings | self._of_metric() | {"learning_rate": "auto"}
        seeded = {"random_state": trial.seed} if trial.seed else {}
        return [
            _call("sc.tl.tsne", ["adata"], chosen | seeded | {"key_added": self._key_for(trial)})
        ]

    def _in_python(self, trial: Trial, settings: Settings) -> list[str]:
        lines = []
        result = "Y"
        if self.place:
            lines.append(f"X = adata.obsm[{_text(self.place.key)}][:, :{self.place.width}]")
            result = f"adata.obsm[{_text(self._key_for(trial))}]"
        about = METHODS[trial.method]
        data = "X" if self.is_double or about.is_ours else "X.astype(float)"
        if self.scale:
            lines.append("from sklearn.preprocessing import scale")
            data = f"scale({data})"
        if trial.method == "tsne" and trial.is_repeat and "init" not in settings:
            lines += self._shaken_start(data, trial.seed)
            settings = settings | {"init": _Code("1e-4 * (start / start[:, 0].std() + noise)")}
        can_take_metric = about.takes_distances and self.metric in _KNOWN_METRICS
        # Of kernel PCA, corank chooses the kernel's width.
        is_plain = not about.is_ours and trial.method != "kernel-pca"
        if is_plain and (self.metric == "euclidean" or can_take_metric):
            module, _, title = about.home.rpartition(".")
            seeded = {"random_state": trial.seed} if about.is_random else {}
            chosen = {"n_components": self.n_components} | settings | self._of_metric() | seeded
            made = f"{_call(title, [], chosen)}.fit_transform({data})"
            return [f"from {module} import {title}", *lines, f"{result} = {made}"]
        chosen = {"n_components": self.n_components} | settings | {"seed": trial.seed}
        if about.takes_distances:
            chosen |= self._of_metric()
        elif self.metric != "euclidean":  # it was given unit vectors
            lines.append("from sklearn.preprocessing import normalize")
            if self.metric == "correlation":
                data = f"{data} - {data}.mean(axis=1, keepdims=True)"
            data = f"normalize({data})"
        made = _call("corank.reduce.embed", [data, _text(trial.method)], chosen)
        return ["import corank", *lines, f"{result} = {made}.coordinates"]

    def _shaken_start(self, data: str, seed: int) -> list[str]:
        return [
            "import corank",
            "import numpy as np",
            f"start = corank.reduce.PCA({self.n_components}).fit_transform({data})",
            f"noise = np.random.default_rng({seed}).normal(0, {SHAKE}, start.shape)",
        ]

    def _in_seurat(self, trial: Trial, settings: Settings) -> list[str]:
        assert self.place is not None
        name = self._key_for(trial).removeprefix("X_")
        function, names = _IN_SEURAT.get(trial.method, ("", {}))
        metrics = _KNOWN_METRICS if trial.method == "umap" else ("euclidean",)
        is_usual = self.n_components == 2 and self.metric in metrics and not self.scale
        if not (function and is_usual and trial.settings.keys() <= names.keys()):
            return [
                'xy <- as.matrix(read.csv("best.csv", row.names = 1))  # from the output folder',
                f'obj[[{_text(name)}]] <- CreateDimReducObject(xy, key = "axis_", assay = '
                "DefaultAssay(obj))",
            ]
        chosen = {"reduction": self.place.key.removeprefix("X_")}
        chosen["dims"] = _Code(f"1:{self.place.width}")
        if trial.method == "umap":
            settings = {"min_dist": 0.1} | settings
            chosen["metric"] = str(self.metric)
        chosen |= {names[key]: value for key, value in settings.items() if key in names}
        return [
            "# Seurat draws it as another seed would. The very map is in best.csv.",
            "obj <- " + _call(function, ["obj"], chosen | {"reduction.name": name}, " = "),
        ]

    def _of_part(self) -> Settings:
        assert self.place is not None
        return {"use_rep": self.place.key, "n_pcs": self.place.width}

    def _of_metric(self) -> Settings:
        return {} if self.metric == "euclidean" else {"metric": self.metric}

    def _of_dimensions(self) -> Settings:
        return {} if self.n_components == 2 else {"n_components": self.n_components}


class _Code(str):
    """An argument that is written as it stands."""


_NO_LITERAL = _Code("...")


def _literal(value: Any) -> Any:
    """A setting as a plain value, if it is one. The lines go into reports, so no path counts."""
    value = value.item() if isinstance(value, np.generic) else value
    is_text = isinstance(value, str) and without_folders(value) == value
    return value if is_text or value is None or isinstance(value, int | float) else _NO_LITERAL


def _text(value: Any) -> str:
    if isinstance(value, _Code):
        return value
    return json.dumps(value) if isinstance(value, str) else repr(value)


def _call(function: str, first: list[str], keywords: Settings, equals: str = "=") -> str:
    named = (f"{name}{equals}{_text(value)}" for name, value in keywords.items())
    return f"{function}({', '.join([*filter(None, first), *named])})"

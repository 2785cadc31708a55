"""--cluster-criteria."""

from typing import Any

from corank._base.errors import without_repeats
from corank._base.text import columns, visible
from corank.cli.inputs import Inputs
from corank.cli.terminal import show


def measure(inputs: Inputs, options: dict[str, Any]) -> list[dict[str, Any]]:
    from corank import cluster_criteria

    shared = {name: options[name] for name in ("metric", "scale", "drop_missing", "seed")}
    shared["labels"] = None if inputs.labels is None else inputs.labels.values
    with without_repeats():
        return [
            {"name": name, **cluster_criteria(inputs.data, embedding, **shared)._asdict()}
            for name, embedding in inputs.embeddings.items()
        ]


def show_table(found: list[dict[str, Any]]) -> None:
    keys = [key for key in list(found[0])[1:-1] if any(one[key] is not None for one in found)]
    rows = [["embedding", *(key.replace("_", " ") for key in keys)]]
    for one in found:
        cells = ("-" if one[key] is None else f"{one[key]:.3f}" for key in keys)
        rows.append([visible(one["name"]), *cells])
    note = f"Steadiness and cohesiveness are of {found[0]['n_sampled']:,} points. 1 is best."
    show("\n".join(["", *columns(rows), note]))

"""What Seurat's record of commands says that its maps were made from, in Scanpy's terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from corank.io.source import Source


def notes_from(commands: Mapping[str, Mapping[str, Any]], source: Source) -> dict[str, Any]:
    """`commands` has the parameters of each. The maps' own commands outrank that of the graph."""
    of_maps = [name for name in commands if name.startswith(("RunUMAP", "RunTSNE"))]
    of_graphs = [name for name in commands if name.startswith("FindNeighbors")]
    notes = {}
    for name in of_maps or of_graphs[-1:]:
        given = {key: np.ravel(value) for key, value in commands[name].items() if value is not None}
        if given.keys() & {"nn.name", "graph"} and source.part is None:
            raise source.error(
                f"{name} used a graph, such as one of several modalities, and no reduction. To "
                f"judge the map against a reduction, name it, as in {source.file}::pca"
            )
        if "reduction" not in given or "dims" not in given or "features" in given:
            continue
        dims = given["dims"].astype(int)
        if not np.array_equal(dims, np.arange(1, len(dims) + 1)):
            if source.part is None:
                raise source.error(
                    f"{name} used the components {dims[0]} to {dims[-1]}, and not the first ones. "
                    f"Name the data and those columns, as in "
                    f"{source.file}::{given['reduction'][0]} --columns {','.join(map(str, dims))}"
                )
            continue
        noted = {"use_rep": f"X_{given['reduction'][0]}", "n_pcs": len(dims)}
        noted |= {"metric": str(given["metric"][0])} if "metric" in given else {}
        notes[name] = {"params": noted, "distances_key": None}
    return notes

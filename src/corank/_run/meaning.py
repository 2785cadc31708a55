"""What a run finds beside the ranks: each map's structure, the ceiling, and how batches mix."""

from typing import NamedTuple

from corank._base.arrays import Array
from corank._engine.rulers import Ruler
from corank._inputs.prepare import Inputs
from corank._record.options import Options
from corank._record.structure import MapStructure, Mixing


class Meaning(NamedTuple):
    structures: list[MapStructure | str | None]  # of each embedding, as in `Scores`
    mixings: list[list[Mixing] | None]
    ceiling: float | None


def find_meaning(
    inputs: Inputs,
    ruler: Ruler,
    options: Options,
    ranked: Array,
    listed: Array,
    lists: list[Array],
    threads: int,
) -> Meaning:
    """`ruler` is the data's. `lists` has each embedding's neighbours of the `listed` rows."""
    data, *embeddings = inputs.spaces
    meaning = Meaning([None] * len(embeddings), [None] * len(embeddings), None)
    if options.structure and data.info.is_lists:
        why = "the data is given as lists of neighbours"
        meaning.structures[:] = [why if space.info.is_map else None for space in embeddings]
    elif options.structure:
        from corank._structure.find import find_structures

        meaning.structures[:] = find_structures(
            inputs.spaces, ruler, inputs.labels, ranked=ranked, seed=options.seed, threads=threads
        )
    if inputs.batches is not None:
        from corank._structure.batches import measure_mixing

        for place, both in enumerate(lists[: len(embeddings)]):
            before, after = both[:, :, : options.k[0]].transpose(1, 0, 2)
            meaning.mixings[place] = measure_mixing(
                listed, before, after, inputs.batches, inputs.labels
            )
    is_wanted = (options.structure or options.controls) and any(
        one.info.is_flat for one in embeddings
    )
    if is_wanted and not (data.n_queries or data.metric.is_function or data.info.is_lists):
        from corank._structure.ceiling import estimate_ceiling

        return meaning._replace(
            ceiling=estimate_ceiling(ruler, options.k[0], options.seed, threads)
        )
    return meaning

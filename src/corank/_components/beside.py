"""What `corank dimension` shows: the number of components beside the dimension."""

from dataclasses import dataclass
from typing import Any

from corank._components.result import Components
from corank._components.run import WIDE, NothingToHoldOut, choose_components
from corank._core.checks import is_chosen
from corank._core.errors import silenced
from corank._read.given import File
from corank._read.opening import cells_of
from corank._read.source import path_of
from corank._show.result import Detail, Heading, Result, Section, said
from corank.dimension.result import Dimension


@dataclass(frozen=True, repr=False)
class Both(Result):
    _question = "How many components are signal, and how many dimensions does the data have?"

    components: Components
    dimension: Dimension
    is_of_other_table: bool  # the dimension is that of the file's components, and not of its genes

    def to_dict(self) -> dict[str, Any]:
        return self.dimension.to_dict() | {"components": self.components.to_dict()}

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        caution = ""
        if self.is_of_other_table:
            caution = (
                f"This is the dimension of the {self.dimension.n_features:,} columns that were "
                "read, with their noise. It grows with their number, so do not choose that by it."
            )
        return [
            *self.components._sections(detail, width),
            Heading("The intrinsic dimension"),
            said(caution),
            *self.dimension._sections(detail, width),
        ]


def with_components(
    dimension: Dimension,
    file: File,
    *,
    metric: str,
    scale: bool,
    data_dims: int | None,
    variance: float,
    **options: Any,
) -> Result:
    """Add the number of components, if the file has genes or is a wide table."""
    if not path_of(file.spec).is_file() and not path_of(file.spec).is_dir():
        return dimension  # a pipe cannot be read again
    with cells_of(file) as cells:
        has_cells = cells is not None
    is_plain = data_dims is None and (not is_chosen(metric) or metric == "euclidean")
    if not (has_cells or (is_plain and (dimension.n_features or 0) >= WIDE)):
        return dimension
    try:
        with silenced():  # the first reading gave the file's warnings
            found = choose_components(file, scale=(scale and not has_cells) or None, **options)
    except NothingToHoldOut:
        return dimension
    return Both(
        found, dimension, has_cells and dimension.n_features not in (None, found.n_features)
    )

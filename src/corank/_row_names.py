"""Arrays and DataFrames are matched by position. Their indexes only guard against a mix-up."""

from typing import Any

from corank._arrays import Array, is_pandas, object_array
from corank._errors import InputError
from corank._space import unwrap
from corank._text import quoted


def common_row_names(data: Any, embeddings: dict[str, Any]) -> Array | None:
    """The first index among the inputs, after a check that no other holds it in another order."""
    given = {"the data": data, **embeddings}
    indexes = [(name, unwrap(x).index) for name, x in given.items() if is_pandas(unwrap(x))]
    if not indexes:
        return None
    (first_name, first), *others = indexes
    for name, index in others:
        if len(index) == len(first) and not index.equals(first) and set(index) == set(first):
            row = next(
                (i for i, (a, b) in enumerate(zip(first, index, strict=True)) if a != b), None
            )
            if row is not None:
                raise InputError(
                    f"{first_name.capitalize()} and {name} hold the same row names in another order: "
                    f"row {row} is {quoted(first[row])} in one and {quoted(index[row])} in the other. "
                    "Reorder one with .loc, or pass .to_numpy() to match by position."
                )
    return object_array(first.tolist())

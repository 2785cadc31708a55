"""Scores as CSV that is safe to open in a spreadsheet."""

from typing import Any

from corank._files import PathLike, replacing
from corank.io.cells import is_integer


def as_text(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    if (
        isinstance(cell, str)
        and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        and not is_integer(cell)
    ):
        return f"'{cell}"
    return cell


def write_csv(frame: Any, path: PathLike) -> None:
    words = frame.select_dtypes(exclude="number")
    with replacing(path) as file:
        # Only with this line ending does the writer quote a lone carriage return in a name.
        frame.assign(**{name: words[name].map(as_text) for name in words}).to_csv(
            file, index=False, lineterminator="\r\n"
        )

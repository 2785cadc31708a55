"""Scores as CSV that is safe to open in a spreadsheet."""

from typing import Any

from corank._base.files import PathLike, replacing
from corank.io.tables.cells import is_integer


def as_text(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    if (
        isinstance(cell, str)
        and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        and not is_integer(cell)
    ):
        return f"'{cell}"
    return cell


def without_guards(names: list[str]) -> list[str]:
    """Undo `as_text`, so that the names in our own files still match."""
    return [name[1:] if name[:1] == "'" and as_text(name[1:]) == name else name for name in names]


def write_csv(frame: Any, path: PathLike, separator: str = ",") -> None:
    words = frame.select_dtypes(exclude="number")
    with replacing(path) as file:
        # Only with this line ending does the writer quote a lone carriage return in a name.
        frame.assign(**{name: words[name].map(as_text) for name in words}).to_csv(
            file, sep=separator, index=False, lineterminator="\r\n"
        )

"""The one face of all results: a verdict, a frame, JSON, text, HTML and a report.

A result lists its sections once. The terminal, the notebook and the report are made from that list.
"""

from collections.abc import Callable
from enum import Enum, auto
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from corank._core import JSON_VERSION, __version__
from corank._core.files import PathLike
from corank._core.text import columns, paragraph, visible
from corank._show.outputs import REPORT, check_replaceable
from corank._show.tables import Rows

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 88  # of the text in Python


class Paragraph(NamedTuple):
    text: str
    lead: str = ""  # in a terminal, what starts its first line: spaces, or a topic
    hang: int = 0  # and by how much its further lines are indented


class Text(NamedTuple):
    """Paragraphs with no empty line between them."""

    paragraphs: list[Paragraph]
    style: str = ""  # on a page: "answer" or "muted"
    anchor: str = ""  # its ID on a page


class Grid(NamedTuple):
    rows: Rows
    title: str = ""  # on a page, a table with a title is folded away under it
    left: int = 1  # the columns that are flush left


class Drawn(NamedTuple):
    """Lines that are laid out already, such as bars of letters."""

    lines: list[str]


class Picture(NamedTuple):
    """A figure, which only a page shows."""

    title: str
    draw: Callable[..., Any]  # takes the keyword `ax`, and returns it
    height: float = 5.6


class Heading(NamedTuple):
    text: str


Section = Text | Grid | Drawn | Picture | Heading


class Detail(Enum):
    """How much of a result is shown."""

    BRIEF = auto()  # what the command prints
    USUAL = auto()  # what Python prints
    VERBOSE = auto()  # every table
    PAGE = auto()  # and the figures too


def said(*texts: str, style: str = "", hang: int = 0) -> Text:
    """Make a section of these paragraphs. Empty ones are left out."""
    return Text([Paragraph(text, hang=hang) for text in texts if text], style)


def fields_grid(fields: dict[str, Any]) -> Grid:
    """Tabulate a few named values. Those that are None are left out."""
    rows = [["measure", "value"]]
    for name, value in fields.items():
        if value is not None:
            text = f"{value:.4g}" if isinstance(value, float) else visible(value)
            rows.append([name.replace("_", " "), text])
    return Grid(rows)


def as_text(sections: list[Section], width: int = WIDTH) -> str:
    return "\n\n".join(filter(None, (_as_lines(section, width) for section in sections)))


def _as_lines(section: Section, width: int) -> str:
    match section:
        case Text(paragraphs):
            wrapped = (paragraph(x.lead + x.text, width, " " * x.hang) for x in paragraphs)
            return "\n".join(wrapped)
        case Grid(rows, _, left):
            return "\n".join(columns(rows, left))
        case Drawn(lines):
            return "\n".join(lines)
        case Heading(text):
            return f"{text}:"
    return ""


def as_html(sections: list[Section]) -> str:
    """Render the sections for a notebook, which brings its own style."""
    return f"<div>{''.join(map(_as_tags, sections))}</div>"


def _as_tags(section: Section) -> str:
    match section:
        case Text(paragraphs) if paragraphs:
            return f"<p>{'<br>'.join(_safe(one.text) for one in paragraphs)}</p>"
        case Grid([header, *rows]):
            body = "".join(_as_row(cells, "td") for cells in rows)
            return f"<table><thead>{_as_row(header, 'th')}</thead><tbody>{body}</tbody></table>"
        case Drawn(lines):
            return "<pre>" + "\n".join(map(_safe, lines)) + "</pre>"
        case Heading(text):
            return f"<h4>{_safe(text)}</h4>"
    return ""


def _as_row(cells: list[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{_safe(cell)}</{tag}>" for cell in cells) + "</tr>"


def _safe(text: str) -> str:
    return escape(text).replace("$", "<span>$</span>")  # notebooks typeset between dollars


def versions() -> dict[str, Any]:
    """The keys that a result's JSON starts with."""
    return {"format_version": JSON_VERSION, "corank_version": __version__}


def with_lists(value: Any) -> Any:
    """Turn the tuples among a row's fields into lists, as JSON gives them back."""
    if isinstance(value, dict):
        return {name: with_lists(one) for name, one in value.items()}
    return list(map(with_lists, value)) if isinstance(value, tuple) else value


class Result:
    """What every result offers. A class adds `verdict`, `to_frame`, `to_dict` and `_sections`."""

    __slots__ = ()
    _question: ClassVar[str]  # that it answers: the title of its report

    def to_frame(self) -> "pd.DataFrame":
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def report(self, path: PathLike, *, force: bool = False) -> Path:
        """Write one HTML file that opens offline, and return its full path.

        Without `force`, it replaces only a report that nobody has changed.
        """
        from corank._show.page import write_page

        if not force:
            check_replaceable(path, REPORT)
        return write_page(self._page(), path)

    def _sections(self, detail: Detail, width: int) -> list[Section]:
        """List what is shown. `width` is that of the text, for a result that must fit a screen."""
        raise NotImplementedError

    def _page(self) -> str:
        from corank._show.page import page_of

        return page_of(self._question, self._sections(Detail.PAGE, WIDTH))

    def __repr__(self) -> str:
        return text_of(self, Detail.USUAL)

    def _repr_html_(self) -> str:
        return as_html(self._sections(Detail.USUAL, WIDTH))


def text_of(result: Result, detail: Detail, width: int = WIDTH) -> str:
    return as_text(result._sections(detail, width), width)

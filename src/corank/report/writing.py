"""What every page needs: its templates, its pictures, and a safe way to the disk."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from corank._base.files import PathLike, replacing
from corank._base.outputs import sealed_report
from corank._base.text import shortened, visible
from corank.plot.files import Drawing, as_bytes, panels
from corank.report.packing import as_address


def write_page(page: str, path: PathLike) -> Path:
    content = sealed_report(page.encode(errors="backslashreplace"))
    with replacing(path) as file:
        file.write(content)
    return Path(path).resolve()


def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("corank.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"visible": visible, "shortened": shortened, "number": "{:,}".format}
    made.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return made


def image(title: str, draw: Drawing, source: Any, **size: float) -> str:
    figure = panels([(title, draw, source)], **size)
    return as_address(as_bytes(figure, "svg", dpi=130), "image/svg+xml")

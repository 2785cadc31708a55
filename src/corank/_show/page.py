"""What every page needs: its templates, its pictures, packed arrays, and a safe way to the disk."""

import base64
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from corank._core.arrays import Array
from corank._core.files import PathLike, replacing
from corank._core.text import shortened, visible
from corank._show.figures import Drawing, as_bytes, panels
from corank._show.outputs import sealed_report

if TYPE_CHECKING:
    from corank._show.result import Picture, Section


def write_page(page: str, path: PathLike) -> Path:
    content = sealed_report(page.encode(errors="backslashreplace"))
    with replacing(path) as file:
        file.write(content)
    return Path(path).resolve()


def environment(*packages: str) -> Environment:
    """Make an environment for the shared templates, and for those of these packages."""
    made = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "corank._show")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "visible": visible,
        "shortened": shortened,
        "number": "{:,}".format,
        "kind": lambda section: type(section).__name__,
        "drawn": _drawn,
    }
    made.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return made


def page_of(question: str, sections: "list[Section]") -> str:
    """Render a report that is just these sections."""
    return environment().get_template("result.html").render(question=question, sections=sections)


def _drawn(picture: "Picture") -> str:
    return image("", lambda _, ax: picture.draw(ax=ax), None, height=picture.height)


def image(title: str, draw: Drawing, source: Any, **size: float) -> str:
    figure = panels([(title, draw, source)], **size)
    return as_address(as_bytes(figure, "svg", dpi=130), "image/svg+xml")


def whole_numbers(values: Array) -> dict[str, Any]:
    """All first bytes, then all second bytes, and so on, which deflates better."""
    words = values.astype("<u4").ravel()
    width = max((int(words.max(initial=0)).bit_length() + 7) // 8, 1)
    planes = words.view(np.uint8).reshape(-1, 4).T[:width]
    return {"width": width, "planes": deflated(planes.tobytes())}


def fractions(values: Array, steps: int) -> dict[str, Any]:
    """Rounded to multiples of 1 / steps. They may be negative, and NaN stays NaN."""
    counts = np.rint(values * steps)
    zero = 1 - int(np.nanmin(counts, initial=0))
    return whole_numbers(np.nan_to_num(counts + zero)) | {"zero": zero, "steps": steps}


def deflated(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 4)).decode()


def as_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"

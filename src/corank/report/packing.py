"""Arrays as text that is small, and quick for the page to read. common.js unpacks them."""

import base64
import zlib
from typing import Any

import numpy as np

from corank._base.arrays import Array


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

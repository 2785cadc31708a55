"""Shrunk vectors, with what makes new ones. docs/formats.md has the layout."""

from collections.abc import Mapping
from typing import IO, Any

from corank._base.archive import write_archive
from corank._base.arrays import Array
from corank._base.version import __version__
from corank._compression.codec import Codec
from corank._compression.quantisers import Quantiser
from corank._compression.recipe import Recipe

# the second added symmetric int8
KIND = "vectors"
FORMAT_VERSION = 2
_OF_RECIPE = ("family", "width", "precision")


def write(file: IO[bytes], codec: Codec | None, vectors: Array, facts: dict[str, Any]) -> None:
    """Of the user's own variant, only the vectors are kept."""
    header = {"corank_version": __version__, **facts}
    arrays = {"vectors": vectors}
    if isinstance(codec, Recipe):
        header |= {name: getattr(codec, name) for name in _OF_RECIPE}
        arrays |= codec.arrays
    elif isinstance(codec, Quantiser):
        arrays["faiss_index"] = codec.trained
    write_archive(file, KIND, FORMAT_VERSION, header, arrays, compress=False)


def codec_in(header: dict[str, Any], arrays: Mapping[str, Array]) -> Codec | None:
    if "faiss_index" in arrays:
        return Quantiser(header["name"], header["metric"], arrays["faiss_index"])
    if "precision" not in header:
        return None
    parts: dict[str, Any] = {name: arrays.get(name) for name in ("mean", "axes", "offset", "step")}
    return Recipe(**{name: header[name] for name in ("name", "metric", *_OF_RECIPE)} | parts)

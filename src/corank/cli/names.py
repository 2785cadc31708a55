"""Short names for embeddings, from their paths."""

import os
import re
from collections import Counter
from pathlib import Path

from corank._base.errors import InputError
from corank.io.source import STANDARD_INPUT, split_part


def name_files(specs: list[str]) -> list[str]:
    """The part's name or the file's; where several share it, what tells them apart as typed."""
    pieces = [_pieces(spec) for spec in specs]
    names = []
    for own in pieces:
        rivals = [other for other in pieces if other[0] == own[0] and other != own]
        differing = [piece for piece in own if not all(piece in other for other in rivals)]
        names.append("/".join(reversed(differing)) or own[0])
    totals = Counter(names)
    seen = Counter[str]()
    for position, name in enumerate(names):
        seen[name] += 1
        names[position] = f"{name} ({seen[name]})" if totals[name] > 1 else name
    return names


def default_output(data: str, ending: str) -> str:
    """In the working folder. What is there is replaced only if the user names it."""
    stem = re.sub(r"[^\w.-]", "_", name_files([split_part(data)[0]])[0])
    if os.path.lexists(output := f"{stem}-{ending}"):
        raise InputError(f"{output} exists. To replace it, name it with --output.")
    return output


def _pieces(spec: str) -> list[str]:
    """From the most particular to the most general."""
    file, part = split_part(spec)
    path = Path("stdin" if file == STANDARD_INPUT else file)
    name = Path(os.path.basename(os.path.abspath(path)).removesuffix(".gz"))
    # A name goes into every output, so the folders of an absolute path stay out of it.
    is_absolute = path.expanduser().is_absolute()
    folders = [] if is_absolute else [part for part in path.parts[-2::-1] if part != ".."]
    # Cell Ranger writes umap/2_components/projection.csv.
    if name.stem == "projection" and path.parent.name.endswith("_components"):
        name = Path(path.parent.parent.name or name.stem).with_suffix(name.suffix)
    pieces = [name.stem, name.suffix.lstrip("."), *folders]
    return pieces if part is None else [part, *pieces]

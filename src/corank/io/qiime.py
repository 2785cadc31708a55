"""QIIME 2 and scikit-bio: ordinations, and the .qza archives that hold one or a distance matrix."""

import re
from dataclasses import replace

from corank._text import count
from corank.io.delimited import Dialect, decode, parse
from corank.io.source import TEXT_COST, Source
from corank.io.table import Table, noted


def is_ordination(text: str) -> bool:
    return re.match(r"Eigvals\t\d", text) is not None


def read_ordination(text: str, source: Source) -> Table:
    block = re.search(r"(?m)^Site\t(\d+)\t\d+\t*\n((?:[^\t\n].*\n?)*)", text)
    if block is None:
        raise source.error("this ordination has no 'Site' block with the samples' coordinates.")
    source.overrides = replace(
        source.overrides, header=False, id_column=1, decimal=".", distances=False
    )
    lines_above = "\n" * text.count("\n", 0, block.start(2))
    table = parse(lines_above + block[2], Dialect("\t"), source)
    if len(table) != int(block[1]):
        raise source.error(
            f"it promises {count(int(block[1]), 'sample')}, but {len(table):,} follow."
        )
    return replace(table, notes=["the samples of an ordination"])


def read_artifact(source: Source) -> Table:
    with source.archive() as archive:
        pattern = r"[^/]+/data/(ordination\.txt|distance-matrix\.tsv)"
        members = [
            member for member in archive.infolist() if re.fullmatch(pattern, member.filename)
        ]
        if not members:
            raise source.error("this artifact holds neither an ordination nor a distance matrix.")
        source.must_fit(TEXT_COST * members[0].file_size)
        text, _ = decode(archive.read(members[0]), source)
    table = (
        read_ordination(text, source) if is_ordination(text) else parse(text, Dialect("\t"), source)
    )
    return noted(table, "from a QIIME 2 artifact")

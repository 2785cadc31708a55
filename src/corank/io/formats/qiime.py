"""QIIME 2 and scikit-bio: ordinations, and the .qza archives of those, distances and counts."""

import re
import sys
from dataclasses import replace

from corank._base.text import count
from corank.io.decoding import Text, encoding_of
from corank.io.formats.stores import open_hdf5
from corank.io.source import TEXT_COST, Source
from corank.io.tables.rows import TABS, read_declared
from corank.io.tables.table import Table, noted


def is_ordination(text: Text) -> bool:
    return re.match(r"\s*Eigvals *\t *\d", "".join(text.head[:5])) is not None


def read_ordination(text: Text, source: Source) -> Table:
    text = text.rewritten(
        lambda _, line: "\t".join(map(str.strip, line.rstrip().split("\t"))) + "\n"
    )
    lines = enumerate(text, 1)
    sites = ((number, re.fullmatch(r"Site\t(\d+)\t(\d+)\n", line)) for number, line in lines)
    start, block = next((found for found in sites if found[1]), (0, None))
    if block is None:
        raise source.error("this ordination has no 'Site' block with the samples' coordinates.")
    stop = next((number for number, line in lines if line == "\n"), sys.maxsize)
    source.overrides = replace(source.overrides, distances=False)
    names = [None] * (1 + int(block[2]))
    table = read_declared(text, TABS, names, range(start + 1, stop), source, is_named=True)
    if len(table) != int(block[1]):
        raise source.error(
            f"it promises {count(int(block[1]), 'sample')}, but {len(table):,} follow."
        )
    return replace(table, notes=["the samples of an ordination"])


def read_artifact(source: Source) -> Table:
    with source.archive() as archive:
        pattern = r"[^/]+/data/(ordination\.txt|distance-matrix\.tsv|feature-table\.biom)"
        members = [
            member for member in archive.infolist() if re.fullmatch(pattern, member.filename)
        ]
        if not members:
            raise source.error(
                "this artifact holds no ordination, distance matrix or feature table."
            )
        source.must_fit(TEXT_COST * members[0].file_size)
        content = archive.read(members[0])
    if members[0].filename.endswith(".biom"):
        with open_hdf5(source.holding(content)) as store:
            return noted(store.table(), "from a QIIME 2 artifact")
    text = Text.of(content.decode(source.overrides.encoding or encoding_of(content)))
    read = read_ordination if is_ordination(text) else _read_distances
    return noted(read(text, source), "from a QIIME 2 artifact")


def _read_distances(text: Text, source: Source) -> Table:
    if source.overrides.distances is None:
        source.overrides = replace(source.overrides, distances=True)
    names = [name.strip() for name in text.head[0].split("\t")]
    return read_declared(text, TABS, names, range(2, sys.maxsize), source, is_named=True)

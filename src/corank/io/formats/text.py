"""Text files: decode, and hand them to the reader of their layout."""

from collections.abc import Callable

from corank.io.decoding import Text, decode
from corank.io.formats.arff import is_arff, read_arff
from corank.io.formats.delimited import read_delimited
from corank.io.formats.expression import is_gct, is_geo_series, read_gct, read_geo_series
from corank.io.formats.json_lines import is_json, read_json
from corank.io.formats.mega import is_mega, read_mega
from corank.io.formats.orange import is_orange, read_orange
from corank.io.formats.phylip import is_phylip, read_phylip
from corank.io.formats.plink import is_bare_triangle, read_plink
from corank.io.formats.qiime import is_ordination, read_ordination
from corank.io.formats.word2vec import is_word2vec_text, read_word2vec_text
from corank.io.source import Source
from corank.io.tables.table import Table, noted

Reader = Callable[[Text, Source], Table]
_LAYOUTS: list[tuple[Callable[[Text], bool], Reader]] = [
    (is_ordination, read_ordination),
    (is_gct, read_gct),
    (is_geo_series, read_geo_series),
    (is_mega, read_mega),
    (is_arff, read_arff),
    (is_json, read_json),
    (is_word2vec_text, read_word2vec_text),
    (is_phylip, read_phylip),
    (is_bare_triangle, read_plink),
    (is_orange, read_orange),
]


def declared_layout(text: Text) -> Reader | None:
    """The reader of a format that says what it is, so that nothing need be guessed."""
    return next((read for recognises, read in _LAYOUTS if text.head and recognises(text)), None)


def read_text(source: Source, read: Reader | None = None) -> Table:
    text = decode(source)
    overrides = source.overrides
    is_described = overrides.skip_rows or overrides.header is not None
    read = read or (None if is_described else declared_layout(text)) or read_delimited
    table = read(text, source)
    return table if text.encoding == "utf-8" else noted(table, text.encoding)

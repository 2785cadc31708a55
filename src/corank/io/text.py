"""Text files: decode, and hand them to the reader of their layout."""

from corank.io.delimited import decode, read_delimited
from corank.io.qiime import is_ordination, read_ordination
from corank.io.source import Source
from corank.io.table import Table, noted


def read_text(source: Source) -> Table:
    text, encoding = decode(source.text_bytes(), source)
    table = (read_ordination if is_ordination(text) else read_delimited)(text, source)
    return table if encoding in ("ascii", "utf-8") else noted(table, encoding)

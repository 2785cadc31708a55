"""Small vectors as an embedding: they are searched as `shrink` judged them."""

from dataclasses import replace

from corank._base.privacy import NameUse
from corank._inputs.given import Given, WithMetric
from corank._results.small_vectors import SmallVectors
from corank.io.tables.table import Table


def with_small_vectors_decoded(given: Given) -> Given:
    """Codes are no coordinates. Without queries of their own, they take those of the data."""
    small = [one if isinstance(one, SmallVectors) else None for one in given.embeddings.values()]
    if not any(small):
        return given
    embeddings = {
        name: _decoded(name, one) if isinstance(one, SmallVectors) else one
        for name, one in given.embeddings.items()
    }
    if given.queries is None:
        return replace(given, embeddings=embeddings)
    first, *others = given.queries
    if len(others) < len(small):  # the command gives none for those that need none
        theirs = iter(others)
        others = [None if one else next(theirs, None) for one in small]
    queries = [
        one.queries(first) if one and (own is None or own is first) else own
        for one, own in zip(small, others, strict=True)
    ]
    return replace(given, embeddings=embeddings, queries=[first, *queries])


def _decoded(name: str, small: SmallVectors) -> WithMetric:
    notes = [f"the codes of '{small.name}', decoded"]
    table = Table(small.decode(), small.row_names, notes=notes, source=name, columns_chosen=True)
    # The file does not say whether its names were the user's choice.
    table = replace(table, name_use=NameUse.OWN_TABLES)
    return WithMetric(table, small.search_metric)

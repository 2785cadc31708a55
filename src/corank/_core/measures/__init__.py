"""Tallies -> criteria, as pure functions. docs/criteria.md has the definitions.

`criteria` is the table that everything else reads, `sums` has the curves, and `intervals` their
margins. `layout`, `mixing`, `markers` and `relevance` measure what ranks do not.
"""

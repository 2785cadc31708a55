"""Tallies -> criteria, as pure functions. docs/criteria.md has the definitions.

`criteria` is the table that everything else reads, `sums` has the curves, `pointwise` each row's
terms, and `intervals` their margins. `_run` and `_record` call them.
"""

"""A record as sentences, tables, markup and JSON. Nothing is measured here.

`findings` and `answers` have the verdict's sentences. `brief` arranges them for the command, and
`summary` for Python. `_results`, `cli` and `report` call this package.
"""

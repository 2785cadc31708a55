"""What a run found, as frozen plain data, and the queries on it.

A `Record` holds one `Run` and each embedding's `Scores`. `_run` builds it, `_store` saves it, and
`_results`, `_views`, `plot` and `report` only read it.
"""

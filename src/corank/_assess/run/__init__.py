"""One run, as a row of stages. `run.assess_problem` shows them all.

Problem -> `plan` -> Plan -> `ranking` -> Tallies -> `scoring` -> Record -> `diagnostics` -> Record

`_jobs` calls this package. It has `_engine` rank rows, `_measures` turn tallies into numbers,
`_structure` test maps, and `_store` keep the checkpoint.
"""

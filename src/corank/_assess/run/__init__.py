"""One run, as a row of stages. `stages.assess_problem` shows them all.

Problem -> `plan` -> Plan -> `ranking` -> Tallies -> `scoring` -> Record

The engine ranks the rows, and the measures turn its tallies into numbers. `quick` estimates the far
ranks from thinned sets, and `checkpoints` keeps a run's progress.
"""

"""Did the batch correction work? `run.py` has the function and its result, and `command.py` the
command. Merged cell types are found by the test of `_clusters`.
"""

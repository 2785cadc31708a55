"""The public functions, one job in each file or folder.

Each checks its options, passes its input through `_inputs.prepare`, calls `_run` or another worker,
and returns a class of `_results`. `cli` calls them.
"""

"""Rows -> tallies. The engine knows no file and no criterion. Start reading at job.py.

    backends -> Job -> by_sorting (all K)              -> sources -> kernels
                    -> by_counting (small K) -> search -> sources -> kernels

A source gives the distances of one space. `array_job` and `by_arrays` do the same job without
compiled kernels. docs/engine.md has the method and the proofs.
"""

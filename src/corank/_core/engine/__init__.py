"""Rows -> tallies. The engine knows no file and no criterion. Start reading at job.py.

_run -> backends -> Job -> routes (all K, by sorting) -> sources -> kernels
                        -> search (small K, by counting) -> sources -> kernels

A source gives the distances of one space. `arrays` does the same job without compiled kernels.
"""

"""The classes that the public functions return. Each wraps a record, or plain data like it.

`_jobs` makes them. They leave sentences to `_views`, figures to `plot` and files to `_store`.
"""

from corank._results.results import Assessment, Comparison

__all__ = ["Assessment", "Comparison"]  # pickles of releases 0.2 and 0.3 look for them here

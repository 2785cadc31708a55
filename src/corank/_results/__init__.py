"""The public face of a record. Pickles name the results by this package, so it must keep them."""

from corank._record.record import Difference
from corank._results.results import Assessment, Blocks, Comparison

Assessment.__module__ = Comparison.__module__ = __name__

__all__ = ["Assessment", "Blocks", "Comparison", "Difference"]

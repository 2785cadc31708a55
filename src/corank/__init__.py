"""corank: can I trust this embedding? Exact co-ranking criteria at every neighbourhood size."""

import lazy_loader as _lazy_loader

from corank._stored.pickles import serve_old_pickles as _serve_old_pickles

# The names are in __init__.pyi. Each is imported on first use, so that `corank --help` is instant.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
_serve_old_pickles()

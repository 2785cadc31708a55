"""From a table to the most faithful map. `corank.explore` is the way in."""

__all__: list[str] = []

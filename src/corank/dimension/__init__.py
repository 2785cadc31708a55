"""How many dimensions the data has. `corank.intrinsic_dimension` is the way in."""

__all__: list[str] = []

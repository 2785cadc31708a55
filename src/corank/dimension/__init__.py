"""How many dimensions the data has. `corank.intrinsic_dimension` is the way in.

`estimate` calls one file for each family of estimators, and returns the `Dimension` of `result`.
"""

__all__: list[str] = []

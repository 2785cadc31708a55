"""Files -> tables, and tables -> the same rows in the same order. Start reading at reading.py.

Nothing here is public: use `corank.read`, `corank.align` and `corank.Table`.
"""

__all__: list[str] = []

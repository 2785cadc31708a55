"""What is ranked: points under a metric, given distances, or given lists of neighbours.

`_read` makes spaces with `validation` and `lists`, and the engine measures them. Other code asks a
space what it can do, such as `has_distances` or `depth`, and not which class it is.
"""

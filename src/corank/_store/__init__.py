"""The files that corank reads back: saved runs, checkpoints and small vectors.

`_results` and `_run` call it. Only `migrations` knows what earlier releases stored.
"""

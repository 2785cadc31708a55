"""Smaller forms of vectors: how each is fitted, stored and searched.

`_jobs.shrink` tries each `Codec`: a `Recipe` of corank's, a FAISS `Quantiser`, or the user's own.
"""

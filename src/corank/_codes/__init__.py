"""Smaller forms of vectors: how each is fitted, stored and searched."""

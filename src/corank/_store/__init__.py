"""Saved runs, and whatever earlier releases stored."""

"""A record as sentences, tables and JSON. Nothing is measured here.

`verdict` composes what is said of an embedding, from the findings, `answers` and `ranks`. `summary`
arranges that and the `tables` as sections.
"""

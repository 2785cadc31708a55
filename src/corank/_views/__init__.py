"""A record as sentences, tables, markup and JSON."""

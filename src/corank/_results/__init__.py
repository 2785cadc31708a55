"""The public face of a record."""

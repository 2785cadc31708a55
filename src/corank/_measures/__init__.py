"""Tallies -> criteria. docs/criteria.md has the definitions."""

"""Compiled loops. They check no bounds: their callers size the buffers."""

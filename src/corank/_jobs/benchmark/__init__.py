"""Data sets by methods by seeds, for authors of methods. Start reading at run.py."""

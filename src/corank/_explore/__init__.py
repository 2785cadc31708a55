"""From a table to the most faithful map. Start reading at run.py."""

"""One run, from valid spaces to a record. Start reading at run.py."""

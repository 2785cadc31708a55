"""What a search engine returned.

Each form becomes a table of places in its `listed_names`, which `_read/named_lists.py` turns into
rows.

lists    a list of IDs for each query; all other forms end here
hits     a row for each hit, as in TREC's runs
objects  dicts, frames and lists in Python
records  a record for each query or hit, as in JSON Lines and Parquet
text     which of these a text holds, and tables with a row for each query
"""

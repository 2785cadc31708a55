"""What a run found: frozen, complete, plain data, and the queries on it."""

"""Who ranks the rows: threads, or a Dask cluster."""

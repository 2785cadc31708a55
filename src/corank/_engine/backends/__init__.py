"""Who ranks the rows: threads, a GPU, or a Dask cluster."""

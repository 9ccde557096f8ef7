"""Calling functions on the workers of a Dask cluster. Dask does all the transport."""

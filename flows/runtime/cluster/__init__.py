"""Running work on a Dask cluster. Workers get no key, no Prefect login and no warehouse."""

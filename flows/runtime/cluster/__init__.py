"""Work on a Dask cluster. Workers get no key, login or warehouse: they ask the coordinator."""

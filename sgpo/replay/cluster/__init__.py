"""Rollouts on the workers of a Dask cluster. `runner` is sgpo's side and `host` a worker's; both need the extra."""

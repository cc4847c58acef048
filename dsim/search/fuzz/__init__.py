"""Runs many seeds of a scenario.

`search` hands `jobs` to an executor and adds the replies up in a `seed_queue`. It knows nothing of
processes or printing. The executors are `inline`, `pool` (this machine) and `dask_cluster`.
"""

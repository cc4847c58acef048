"""A PoolManager evicts and closes a pool that another thread is about to use."""

from concurrent.futures import ThreadPoolExecutor

import urllib3

manager = urllib3.PoolManager(num_pools=1)


def borrow_connection(host):
    """These are the first steps of a request. Nothing connects."""
    pool = manager.connection_from_host(host)
    pool._put_conn(pool._get_conn())  # noqa: SLF001


with ThreadPoolExecutor(2) as threads:
    list(threads.map(borrow_connection, ["one.invalid", "two.invalid"]))

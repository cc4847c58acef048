"""One thread goes through a multimethod's table while another caches a new type in it."""

from concurrent.futures import ThreadPoolExecutor

from multimethod import multimethod


@multimethod
def describe(value: object):
    return "something"


@describe.register
def _(value: int):
    return "a number"


with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(describe, [True, "text"])) == ["a number", "something"]

import json
import sys

import pytest
import simpy

from dsim.patching import ownership
from dsim.patching.ownership import Owner, owner_of


@pytest.mark.parametrize(
    ("module", "file", "owner"),
    [
        ("json", json.__file__, Owner.STANDARD),
        ("os", "<frozen os>", Owner.STANDARD),
        ("sys", str(getattr(sys, "__file__", None)), Owner.STANDARD),
        ("queue", "/project/queue.py", Owner.USER),
        ("__main__", "/project/script.py", Owner.USER),
        ("shop", "/project/my-packages/shop.py", Owner.USER),
        ("__main__", "/env/site-packages/uvicorn/__main__.py", Owner.LIBRARY),
        ("yaml", "/usr/lib/python3/dist-packages/yaml/__init__.py", Owner.LIBRARY),
        ("simpy", simpy.__file__, Owner.TESTING),
        ("pluggy._hooks", "/env/site-packages/pluggy/_hooks.py", Owner.TESTING),
        ("__main__", ownership.__file__, Owner.DSIM),
        ("dsim_verify.raft", "/env/site-packages/dsim_verify/raft.py", Owner.DSIM),
        ("dsim.consensus.raft", "/env/site-packages/dsim/consensus/raft.py", Owner.ALGORITHM),
    ],
)
def test_owner_follows_from_name_and_file(module, file, owner):
    assert owner_of(module, file) is owner


def test_installed_package_is_under_test_only_if_it_has_the_scenario():
    names = {"__name__": "shop.cart", "__file__": "/env/site-packages/shop/cart.py"}
    assert ownership.is_under_test(names, "shop")
    assert not ownership.is_under_test(names, "other")

"""The wrong one takes the millisecond for unique within a node."""

import itertools
import time

from plain import IS_WRONG, Node

node, numbers = Node(), itertools.count()


@node.on
def generate(_):
    return {"id": [node.name, int(time.time() * 1000) if IS_WRONG else next(numbers)]}


node.run()

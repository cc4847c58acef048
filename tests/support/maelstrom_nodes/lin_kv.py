"""Passes each request to lin-kv. The wrong one uses seq-kv."""

from plain import IS_WRONG, Node

node = Node()


def forward(body):
    return (yield "seq-kv" if IS_WRONG else "lin-kv", body)


for forward.__name__ in "read", "write", "cas":
    node.on(forward)
node.run()

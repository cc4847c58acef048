"""Each node gossips its own sum. The wrong one takes a late message for the newest."""

from plain import IS_WRONG, Node

node, sums, unconfirmed = Node(), {}, set()


@node.on
def add(body):
    version, total = sums.get(node.name, (0, 0))
    sums[node.name] = version + 1, total + body["delta"]
    unconfirmed.update(node.peers)
    return {}


@node.on
def read(_):
    return {"value": sum(total for _, total in sums.values())}


@node.on
def gossip(body):
    if IS_WRONG or body["sum"][0] > sums.get(body["from"], (0, 0))[0]:
        sums[body["from"]] = body["sum"]
    node.send(body["from"], {"type": "got", "from": node.name, "version": body["sum"][0]})


@node.on
def got(body):
    if body["version"] == sums[node.name][0]:
        unconfirmed.discard(body["from"])


def tick():
    for peer in sorted(unconfirmed):
        node.send(peer, {"type": "gossip", "from": node.name, "sum": sums[node.name]})


node.run(tick)

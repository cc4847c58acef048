"""For broadcast and g-set. The wrong one gives up on a peer after five tries."""

import sys

from plain import IS_WRONG, Node

node, elements, owed = Node(), set(), {}


@node.on
def topology(body):
    node.peers = body["topology"][node.name]
    return {}


def learn(new, source=None):
    for peer in node.peers:
        if peer != source:
            owed.setdefault(peer, {}).update(dict.fromkeys(new - elements, 0))
    elements.update(new)
    return {}


@node.on
def broadcast(body):
    return learn({body["message"]})


@node.on
def add(body):
    return learn({body["element"]})


@node.on
def read(_):
    return {"value" if "g-set" in sys.argv else "messages": sorted(elements)}


@node.on
def gossip(body):
    learn(set(body["elements"]), body["from"])
    node.send(body["from"], {**body, "type": "got", "from": node.name})


@node.on
def got(body):
    for element in body["elements"]:
        owed[body["from"]].pop(element, None)


def tick():
    for peer, tries in owed.items():
        if due := [each for each, count in tries.items() if count < 5 or not IS_WRONG]:
            tries.update({each: tries[each] + 1 for each in due})
            node.send(peer, {"type": "gossip", "from": node.name, "elements": due})


node.run(tick)

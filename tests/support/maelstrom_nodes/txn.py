"""Keeps the database under one key. The wrong one thinks that a lone write cannot conflict."""

from plain import IS_WRONG, Node, read, swap

node = Node()


@node.on
def txn(body):
    old = yield from read("root", {})
    new, done = dict(old), []
    for f, key, value in body["txn"]:
        if f != "r":
            new[str(key)] = value if f == "w" else [*new.get(str(key), []), value]
        done.append([f, key, new.get(str(key)) if f == "r" else value])
    if new == old or (yield from swap("root", old, new)) or (IS_WRONG and len(done) == 1):
        return {"txn": done}
    return {"type": "error", "code": 30}


node.run()

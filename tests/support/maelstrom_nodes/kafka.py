"""Keeps each log in lin-kv. The wrong one appends with a write, where it needs a cas."""

from plain import IS_WRONG, Node, read, swap

node, committed = Node(), {}


@node.on
def send(body):
    key = body["key"]
    log = yield from read(key, [])
    if IS_WRONG:
        yield "lin-kv", {"type": "write", "key": key, "value": [*log, body["msg"]]}
    elif not (yield from swap(key, log, [*log, body["msg"]])):
        return {"type": "error", "code": 30}
    return {"offset": len(log)}


@node.on
def poll(body):
    batches = {}
    for key, offset in body["offsets"].items():
        batches[key] = list(enumerate((yield from read(key, []))))[offset : offset + 5]
    return {"msgs": batches}


@node.on
def commit_offsets(body):
    committed.update(body["offsets"])
    return {}


@node.on
def list_committed_offsets(body):
    return {"offsets": {key: committed[key] for key in body["keys"] if key in committed}}


node.run()

"""What the sample nodes share. Given `wrong` as its argument, each node has one subtle bug."""

import json
import os
import select
import sys
import time

IS_WRONG = "wrong" in sys.argv


class Node:
    """One thread. A handler that yields `(service, body)` is resumed with the reply."""

    def __init__(self):
        self.name, self.peers = None, []
        self._handlers, self._waiting, self._sent = {}, {}, 0

    def on(self, handler):
        self._handlers[handler.__name__] = handler
        return handler

    def send(self, dest, body):
        print(json.dumps({"src": self.name, "dest": dest, "body": body}), flush=True)

    def run(self, tick=None, every=0.5):
        unread, due = b"", time.monotonic() + every
        while True:
            if select.select([0], [], [], max(0, due - time.monotonic()) if tick else None)[0]:
                if not (data := os.read(0, 65536)):
                    return
                *lines, unread = (unread + data).split(b"\n")
                for line in lines:
                    self._take(json.loads(line))
            if tick and time.monotonic() >= due:
                due = time.monotonic() + every
                tick()

    def _take(self, message):
        body = message["body"]
        if "in_reply_to" in body:
            if waiting := self._waiting.pop(body["in_reply_to"], None):
                self._resume(*waiting, body)
        elif body["type"] == "init":
            self.name = body["node_id"]
            self.peers = [each for each in body["node_ids"] if each != self.name]
            print(self.name, "is up", file=sys.stderr)
            self._reply(message, {})
        elif hasattr(answer := self._handlers[body["type"]](body), "send"):
            self._resume(message, answer, None)
        elif answer is not None:
            self._reply(message, answer)

    def _resume(self, message, handler, reply):
        try:
            dest, body = handler.send(reply)
        except StopIteration as stop:
            self._reply(message, stop.value)
        else:
            self._sent += 1
            self._waiting[self._sent] = message, handler
            self.send(dest, {**body, "msg_id": self._sent})

    def _reply(self, message, answer):
        body = message["body"]
        reply = {"type": body["type"] + "_ok", **answer, "in_reply_to": body["msg_id"]}
        self.send(message["src"], reply)


def read(key, default, service="lin-kv"):
    return (yield service, {"type": "read", "key": key}).get("value", default)


def swap(key, old, new):
    request = {"type": "cas", "key": key, "from": old, "to": new, "create_if_not_exists": True}
    return (yield "lin-kv", request)["type"] == "cas_ok"

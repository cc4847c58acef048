"""A thread for each request. The wrong one keeps the text in a global."""

import json
import sys
import threading

from plain import IS_WRONG

lock = threading.Lock()
latest = None


def answer(message):
    global latest
    body = message["body"]
    reply = {"type": body["type"] + "_ok", "in_reply_to": body["msg_id"]}
    if body["type"] == "echo":
        latest = body["echo"]
        reply["echo"] = latest if IS_WRONG else body["echo"]
    with lock:
        print(json.dumps({"src": message["dest"], "dest": message["src"], "body": reply}))
        sys.stdout.flush()


for line in sys.stdin:
    threading.Thread(target=answer, args=(json.loads(line),)).start()

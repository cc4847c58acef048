"""The node behind the golden Maelstrom trace. Its steps must never change."""

import json
import sys

messages, neighbours = set(), []


def send(src, dest, **body):
    print(json.dumps({"src": src, "dest": dest, "body": body}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    me, body, reply = request["dest"], request["body"], {}
    if body["type"] == "topology":
        neighbours = body["topology"][me]
    elif body["type"] == "read":
        reply = {"messages": sorted(messages)}
    elif body["type"] == "broadcast" and body["message"] not in messages:
        messages.add(body["message"])
        print("learnt", body["message"], file=sys.stderr)
        for neighbour in neighbours:
            send(me, neighbour, type="broadcast", message=body["message"])
    if "msg_id" in body:
        send(me, request["src"], type=body["type"] + "_ok", in_reply_to=body["msg_id"], **reply)

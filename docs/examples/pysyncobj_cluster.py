"""A key-value store on PySyncObj, with the library's own TCP transport, thread and journal."""

import pickle
import time  # noqa: TID251
from functools import partial
from itertools import count
from operator import itemgetter
from threading import Thread
from typing import Annotated
from zlib import crc32

from pysyncobj import SyncObj, SyncObjConf, SyncObjException, replicated
from pysyncobj.node import TCPNode
from pysyncobj.transport import TCPTransport

import dsim

FAULTS = ["partition", "loss", "delay", "clog", "pause", "clock"]


class Node(TCPNode):
    def __hash__(self):  # The library loops over sets of nodes. A string's hash varies by process.
        return crc32(self.id.encode())


class Transport(TCPTransport):
    def send(self, node, message):
        self._syncObj.report()
        if message["type"] in ("request_vote", "response_vote"):
            candidate = self._selfNode if message["type"] == "request_vote" else node
            self._syncObj.emit("vote", term=message["term"], candidate=candidate.host)
        return super().send(node, message)


class Store(SyncObj):
    def __init__(self, me, others, conf, emit, seen):
        self.emit, self.seen = emit, seen  # What is set before __init__ stays out of snapshots.
        super().__init__(me, others, conf, nodeClass=Node, transportClass=Transport)
        self.values = {}
        self.addOnTickCallback(self.report)

    @replicated
    def execute(self, f, key, value):
        self.report()
        self.emit("apply", index=self.raftLastApplied + 1, value=(f, key, value))
        if f == "write":
            self.values[key] = value
        return self.values.get(key)

    def report(self):
        """Tells the Raft checkers what has changed. The role and the log have no public names."""
        seen, term, commit = self.seen, self.raftCurrentTerm, self.raftCommitIndex
        role = ("follower", "candidate", "leader")[self._SyncObj__raftState]
        log = self._SyncObj__raftLog[:]  # Each entry is (command, index, term).
        if (role, term) != seen["role"]:
            self.emit(role, term=term)
        if log[0][1] > seen["log"][0][1] and log[1:]:  # It begins with a snapshot's last two.
            self.emit("snapshot", index=log[1][1], term=log[1][2])
        for command, index, written_in in sorted(set(log) - set(seen["log"]), key=itemgetter(1)):
            call = pickle.loads(command[1:])[1] if command[1:] else None  # After the method's id.
            self.emit("append", index=index, term=written_in, value=call)
        if log[-1][1] < seen["log"][-1][1]:
            self.emit("truncate", index=log[-1][1] + 1)
        if commit != seen["commit"]:
            self.emit("commit", index=commit, term=term)
        seen.update(role=(role, term), log=log, commit=commit, back=commit < seen["commit"])


@dsim.scenario
def cluster(
    sim,
    nodes: Annotated[int, dsim.Option(min=2, max=9)] = 3,
    clients: Annotated[int, dsim.Option(min=1)] = 3,
    duration: dsim.Duration = 10 * dsim.SECOND,
    snapshot_every: Annotated[int, dsim.Option("Entries between snapshots.", min=2)] = 5000,
    local_reads: bool = False,
    watch_commit_index: bool = True,
    power_cuts: bool = False,
):
    """PySyncObj nodes with journals and snapshots, and threads on them that read and write."""
    names, numbers = [f"n{number}" for number in range(1, nodes + 1)], count(1)
    seen = {name: {"log": [(0, 0, 0)]} for name in names}
    files = {"journalFile": "journal", "fullDumpFile": "dump", "useFork": False}
    conf = SyncObjConf(logCompactionMinEntries=snapshot_every, **files)

    def client(store, rng):
        for number in numbers:
            time.sleep(rng.uniform(0.001, 0.1))
            f, key = rng.choice(("read", "write")), rng.choice("xy")
            value = number if f == "write" else None
            operation = sim.invoke(number, f, value, key=key)
            try:
                if f == "read" and local_reads:
                    operation.ok(store.values.get(key))
                else:
                    operation.ok(store.execute(f, key, value, sync=True, timeout=1))
            except SyncObjException:
                operation.info()

    def server(host):
        emit = partial(sim.emit, node=host.name)
        emit("restart")
        seen[host.name].update(role=None, commit=0)
        others = [f"{name}:4321" for name in names if name != host.name]
        store = Store(f"{host.name}:4321", others, conf, emit, seen[host.name])
        for _ in range(names.index(host.name), clients, nodes):
            Thread(target=client, args=(store, sim.rng(host.name))).start()
        time.sleep(2 * duration / dsim.SECOND)  # The library's thread ends with the main one.

    # The library's timeouts, so that the swarm paces its faults by them.
    timeouts = {"election_timeout": (400 * dsim.MS, 1400 * dsim.MS), "heartbeat": 100 * dsim.MS}
    network = dsim.Network(sim, **timeouts)
    for name in names:
        network.host(name, server)
    network.swarm(until=duration * 4 // 5, kinds=[*FAULTS, "crash" if power_cuts else "kill"])
    sim.timer(duration, sim.stop)
    sim.check("raft")
    sim.check("register", initial=None)
    if watch_commit_index:
        sim.always(
            "the commit index never moves back",
            lambda: not any(s.get("back") for s in seen.values()),
        )

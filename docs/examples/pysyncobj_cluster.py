"""A key-value store on PySyncObj, a Raft library that knows nothing of dsim."""

import pickle
import shutil
import tempfile
import time  # noqa: TID251
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated

import pysyncobj.syncobj
from pysyncobj import FAIL_REASON, SyncObj, SyncObjConf, replicated
from pysyncobj.monotonic import monotonic
from pysyncobj.node import Node
from pysyncobj.transport import Transport

import dsim

TICK = 50 * dsim.MS  # The library's own autoTickPeriod.
PATIENCE = dsim.SECOND
ROLES = ("follower", "candidate", "leader")
# LEADER_CHANGED is not among these: the old leader may have passed the command on.
NEVER_APPLIED = (
    FAIL_REASON.QUEUE_FULL,
    FAIL_REASON.MISSING_LEADER,
    FAIL_REASON.DISCARDED,
    FAIL_REASON.NOT_LEADER,
)


def number_of(name):
    """The library loops over sets of nodes. Numbers, unlike names, hash alike in every process."""
    return int(name.removeprefix("n"))


class Clock:
    """Stands in for the library's clock, which is clock_gettime and not time.monotonic."""

    def __init__(self):
        self.spent_s = 0.0

    def __call__(self):
        return time.monotonic() + self.spent_s


class Store(SyncObj):
    def __init__(self, me, others, conf, transport, on_apply):
        self.on_apply = on_apply  # What is set before SyncObj.__init__ stays out of snapshots.
        super().__init__(me, others, conf, nodeClass=Node, transport=transport)
        self.values = {}

    @replicated
    def execute(self, request):
        index = self.raftLastApplied + 1
        self.on_apply(index=index, value=request)
        _, f, key, value = request
        if f == "write":
            self.values[key] = value
        return index, self.values.get(key)


class Connections(Transport):
    """TCP over ordered links: a connection joins two boots, and no message outlives it."""

    def __init__(self, host, boot, peers, watcher, clock):
        super().__init__(None, None, None)
        self.host, self.boot, self.watcher, self.clock = host, boot, watcher, clock
        self.boots = {}
        for peer in peers:
            host.send(peer, {"hello": boot})

    def send(self, node, message):
        peer = f"n{node.id}"
        if peer not in self.boots:
            return False
        if "serialized" in message and message["serialized"] is None:
            # A leader whose snapshot is not ready sends this in a loop, until its clock says stop.
            self.clock.spent_s += 0.02
        self.watcher.sent(peer, message)
        self.host.send(peer, {"boot": self.boots[peer], **message})
        return True

    def receive(self, peer, message):
        node = Node(number_of(peer))
        if "hello" not in message:
            if message["boot"] == self.boot and peer in self.boots:
                self._onMessageReceived(node, message)
        elif message["hello"] != self.boots.get(peer):
            if peer in self.boots:
                self._onNodeDisconnected(node)
            self.boots[peer] = message["hello"]
            self.host.send(peer, {"hello": self.boot})
            self._onNodeConnected(node)


class Watcher:
    """Turns what changed in a node, over all its boots, into the Raft checkers' events."""

    def __init__(self, sim, name):
        self.emit = partial(sim.emit, node=name)
        self.name = name
        self.log = {}
        self.first = 1
        self.role = None
        self.commit = 0
        self.moved_back = False

    def restarted(self):
        self.emit("restart")
        self.role, self.commit = None, 0

    def sent(self, peer, message):
        if message["type"] == "request_vote":
            self.emit("vote", term=message["term"], candidate=self.name)
        elif message["type"] == "response_vote":
            self.emit("vote", term=message["term"], candidate=peer)

    def look(self, store):
        # The library has no public way to tell a candidate from a follower, or to read the log.
        role = ROLES[store._SyncObj__raftState], store.raftCurrentTerm
        if role != self.role:
            self.role = role
            self.emit(role[0], term=role[1])
        self.look_at_log(store._SyncObj__raftLog[:])
        if store.raftCommitIndex != self.commit:
            self.moved_back |= store.raftCommitIndex < self.commit
            self.commit = store.raftCommitIndex
            self.emit("commit", index=self.commit, term=store.raftCurrentTerm)

    def look_at_log(self, entries):
        assert entries, "the library emptied its journal"
        log = {index: (term, command) for command, index, term in entries}
        if entries[0][1] != self.first:
            # A compacted journal begins with the last two entries that its snapshot covers.
            self.first = entries[0][1]
            self.emit("snapshot", index=entries[1][1], term=entries[1][2])
            self.log |= {index: log[index] for index in (self.first, self.first + 1)}
        gone = [i for i, entry in self.log.items() if i >= self.first and log.get(i) != entry]
        if gone:
            self.emit("truncate", index=min(gone))
        for index, (term, command) in log.items():
            if index not in self.log or (gone and index >= min(gone)):
                # One byte gives the kind. A call goes on with a pickle of (method, arguments).
                request = pickle.loads(command[1:])[1][0] if command[1:] else None
                self.emit("append", index=index, term=term, value=request)
        self.log = log


class Server:
    """What outlasts a crash: the node's files, and our view of it."""

    def __init__(self, sim, name, peers, clock, folder, snapshot_every, local_reads):
        self.name, self.peers, self.clock, self.local_reads = name, peers, clock, local_reads
        self.watcher = Watcher(sim, name)
        self.boots = count()
        self.store = None
        self.conf = SyncObjConf(
            autoTick=False,
            useFork=False,
            journalFile=str(folder / f"{name}.journal"),
            fullDumpFile=str(folder / f"{name}.dump"),
            logCompactionMinEntries=snapshot_every,
        )

    def run(self, host):
        if self.store:
            self.close()
            self.watcher.restarted()
        connections = Connections(host, next(self.boots), self.peers, self.watcher, self.clock)
        others = [number_of(peer) for peer in self.peers]
        on_apply = partial(self.watcher.emit, "apply")
        self.store = Store(number_of(self.name), others, self.conf, connections, on_apply)
        while True:
            self.store.doTick(0)
            self.watcher.look(self.store)
            if received := (yield host.receive(timeout=TICK)):
                sender, message = received
                if sender in self.peers:
                    connections.receive(sender, message)
                    self.watcher.look(self.store)
                else:
                    self.serve(host, sender, tuple(message))

    def serve(self, host, client, request):
        number, f, key, _ = request

        def answer(result, reason):
            if reason == FAIL_REASON.SUCCESS:
                index, value = result
                self.watcher.emit("acknowledge", index=index, value=request)
                host.send(client, (number, "ok", value))
            else:
                host.send(client, (number, "fail" if reason in NEVER_APPLIED else "info", None))

        if f == "read" and self.local_reads:
            host.send(client, (number, "ok", self.store.values.get(key)))
        else:
            self.store.execute(request, callback=answer)

    def close(self):
        """Closes the journal. It writes nothing that a killed process would not have."""
        if self.store:
            self.store.destroy()


def client(host, servers, numbers, answered):
    sim, rng = host.sim, host.sim.rng(host.name)
    for number in numbers:
        yield sim.timeout(rng.randint(1, 100) * dsim.MS)
        f, key = rng.choice(("read", "write")), rng.choice("xy")
        value = number if f == "write" else None
        operation = sim.invoke(host.name, f, value, key=key)
        host.send(rng.choice(servers), (number, f, key, value))
        outcome, deadline = "info", sim.now + PATIENCE
        while reply := (yield host.receive(timeout=deadline - sim.now)):
            if reply[1][0] == number:
                _, outcome, seen = reply[1]
                break
        answered[outcome] += 1
        if outcome == "ok":
            operation.ok(seen if f == "read" else value)
        elif outcome == "fail":
            operation.fail()
        else:
            operation.info()


@dsim.scenario
def cluster(
    sim,
    nodes: Annotated[int, dsim.Option(min=2, max=9)] = 3,
    clients: Annotated[int, dsim.Option(min=1)] = 3,
    duration: dsim.Duration = 10 * dsim.SECOND,
    snapshot_every: Annotated[int, dsim.Option("Entries between snapshots.", min=2)] = 5000,
    local_reads: bool = False,
    watch_commit_index: bool = True,
):
    """PySyncObj nodes with journals and snapshots, and clients that read and write."""
    # The library's timeouts, so that swarm paces its faults by them.
    timeouts = {"election_timeout": (400 * dsim.MS, 1400 * dsim.MS), "heartbeat": 100 * dsim.MS}
    network = dsim.Network(sim, ordered=True, **timeouts)
    names = [f"n{number}" for number in range(1, nodes + 1)]
    # The library maps its journal into memory, so its files have to be real ones.
    folder = Path(tempfile.mkdtemp(prefix="pysyncobj-"))
    clock = pysyncobj.syncobj.monotonicTime = Clock()
    servers = []
    for name in names:
        peers = [peer for peer in names if peer != name]
        servers.append(Server(sim, name, peers, clock, folder, snapshot_every, local_reads))
        network.host(name, servers[-1].run)
    numbers, answered = count(1), {"ok": 0, "fail": 0, "info": 0}
    for number in range(1, clients + 1):
        network.host(f"c{number}", lambda host: client(host, names, numbers, answered))

    def finish():
        for server in servers:
            server.close()
        shutil.rmtree(folder)
        pysyncobj.syncobj.monotonicTime = monotonic
        return {"operations": answered}

    network.swarm(names, until=duration * 4 // 5)
    sim.timer(duration, sim.stop)
    sim.stats(finish)
    sim.check("raft")
    sim.check("register", initial=None)
    if watch_commit_index:
        sim.always(
            "the commit index never moves back",
            lambda: not any(server.watcher.moved_back for server in servers),
        )

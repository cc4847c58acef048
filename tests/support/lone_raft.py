"""One Raft server, whose node only takes notes."""

from dsim.consensus.raft.messages import AppendEntries, Entry, VoteReply
from dsim.consensus.raft.server import Raft
from dsim.consensus.store import Store


class NoteTaker:
    name, peers, quorum, batch, heartbeat, snapshot_every = "n1", ("n2", "n3"), 2, 2, 20, 100

    def __init__(self):
        self.store = Store()
        self.sent, self.saved, self.answers = [], [], []

    def send(self, to, message):
        self.sent.append(message)

    def save(self, record, wait=True):
        self.saved.append(record)

    def compact(self, records):
        self.saved = list(records)

    def apply(self, index, command, answer):
        if command is not None:
            self.store.apply(command)

    def answer(self, command, result):
        self.answers.append(command)

    def __getattr__(self, name):
        return lambda *_, **__: None


def boot(saved=()):
    server = Raft(NoteTaker())
    server.start(saved)
    return server


def elect(server):
    server.on_timer("election")
    server.on_message("n2", VoteReply(server.term, True))
    assert server.role == "leader"
    return server


def follower_with(*terms):
    server = boot()
    entries = tuple(Entry(term, None) for term in terms)
    server.on_message("n2", AppendEntries(terms[-1], 0, 0, entries, 0, 0))
    return server

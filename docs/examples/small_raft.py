"""Raft without snapshots, in which reads go through the log. Sections are the paper's."""

from dsim.consensus import cluster


class Raft:
    """A small Raft that emits the events that the raft checker reads."""

    def __init__(self, node):
        self.node = node
        self.term, self.voted_for = 0, None
        self.log = [(0, None)]  # Pairs of a term and a command. The first is a placeholder.
        self.role, self.leader, self.committed = "follower", None, 0
        self.votes, self.next_index, self.matched = set(), {}, {}

    def start(self, saved):
        for record in saved:
            match record:
                case "vote", term, candidate:
                    self.term, self.voted_for = term, candidate
                case "entry", index, entry:
                    self.log[index:] = [entry]
        if saved:
            # A crash can keep entries whose events never left, so they are announced again.
            self.node.emit("restart", last_index=0)
            for index in range(1, len(self.log)):
                self.announce(index)
        self.become("follower")
        self.wait_for_leader()

    def on_command(self, command):
        if self.role == "leader":
            self.propose(command)
        else:
            self.node.redirect(command, self.leader)

    def on_timer(self, name):
        if self.role == "leader":
            self.replicate_to_all()
            return
        self.term, self.leader, self.votes = self.term + 1, None, set()
        self.vote_for(self.node.name)
        self.become("candidate")
        for peer in self.node.peers:
            self.node.send(peer, ("elect me", self.term, *self.last_entry()))
        self.count_vote(self.node.name)

    def on_message(self, sender, message):
        kind, term, *body = message
        if term > self.term:  # 5.1
            if self.role == "leader":
                self.wait_for_leader()
            self.term, self.voted_for, self.leader = term, None, None
            self.node.save(("vote", term, None))
            self.become("follower")
        if term < self.term:
            self.node.send(sender, ("newer term", self.term))
        elif kind == "elect me":
            if self.voted_for in (None, sender) and tuple(body) >= self.last_entry():  # 5.4.1
                self.vote_for(sender)
                self.node.send(sender, ("vote", term))
        elif kind == "vote" and self.role == "candidate":
            self.count_vote(sender)
        elif kind == "append":
            self.on_append(sender, *body)
        elif kind == "appended" and self.role == "leader":
            self.on_appended(sender, *body)

    # Elections (5.2)

    def become(self, role):
        self.role = role
        self.node.emit(role, term=self.term)

    def wait_for_leader(self):
        self.node.set_timer("tick", self.node.election_timeout())

    def last_entry(self):
        return self.log[-1][0], len(self.log) - 1

    def vote_for(self, candidate):
        self.voted_for = candidate
        self.node.save(("vote", self.term, candidate))
        self.node.emit("vote", term=self.term, candidate=candidate)
        self.wait_for_leader()

    def count_vote(self, voter):
        self.votes.add(voter)
        if len(self.votes) >= self.node.quorum:
            self.become("leader")
            self.next_index = dict.fromkeys(self.node.peers, len(self.log))
            self.matched = dict.fromkeys(self.node.peers, 0)
            self.propose(None)

    # Replication (5.3)

    def store(self, index, entry):
        self.log[index:] = [entry]
        self.node.save(("entry", index, entry))
        self.announce(index)

    def announce(self, index):
        term, command = self.log[index]
        self.node.emit("append", index=index, term=term, value=command and str(command))

    def propose(self, command):
        self.store(len(self.log), (self.term, command))
        self.replicate_to_all()
        self.advance_commit()

    def replicate_to_all(self):
        for peer in self.node.peers:
            self.replicate(peer)
        self.node.set_timer("tick", self.node.heartbeat)

    def replicate(self, peer):
        first = self.next_index[peer]
        entries = self.log[first : first + self.node.batch]
        previous = first - 1, self.log[first - 1][0]
        self.node.send(peer, ("append", self.term, *previous, entries, self.committed))

    def on_append(self, leader, previous, previous_term, entries, committed):
        if self.role != "follower":
            self.become("follower")
        self.leader = leader
        self.wait_for_leader()
        if previous >= len(self.log) or self.log[previous][0] != previous_term:
            self.node.send(leader, ("appended", self.term, False, self.committed))
            return
        for index, entry in enumerate(entries, previous + 1):
            if index == len(self.log) or self.log[index][0] != entry[0]:
                self.store(index, entry)
        matched = previous + len(entries)
        self.commit(min(committed, matched))
        self.node.send(leader, ("appended", self.term, True, matched))

    def on_appended(self, peer, success, index):
        self.matched[peer] = max(self.matched[peer], index if success else 0)
        before, self.next_index[peer] = self.next_index[peer], max(self.matched[peer], index) + 1
        self.advance_commit()
        if before != self.next_index[peer] < len(self.log):
            self.replicate(peer)

    def advance_commit(self):
        index = sorted([len(self.log) - 1, *self.matched.values()])[-self.node.quorum]
        if self.may_commit(index):
            self.commit(index)

    def may_commit(self, index):
        """Counting copies commits only an entry of the leader's own term (5.4.2)."""
        return self.log[index][0] == self.term

    def commit(self, index):
        if index > self.committed:
            self.node.emit("commit", index=index, term=self.term)
        while self.committed < index:
            self.committed += 1
            command = self.log[self.committed][1]
            self.node.apply(self.committed, command, answer=self.role == "leader")


class HastyRaft(Raft):
    """The bug of the paper's Figure 8: it commits any entry that a majority holds."""

    def may_commit(self, index):
        return True


correct = cluster(Raft, checks=["raft"])
hasty = cluster(HastyRaft, checks=["raft"])

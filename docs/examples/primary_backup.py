from dsim.consensus import cluster


class PrimaryBackup:
    """The primary orders commands. When it falls silent, the next server takes over."""

    def __init__(self, node):
        self.node = node
        self.primary = node.cluster[0]
        self.applied = 0
        self.early = {}

    def start(self, saved):
        for command in saved:
            self.applied += 1
            self.node.apply(self.applied, command, answer=False)
        self.set_timer()

    def on_command(self, command):
        if self.primary != self.node.name:
            self.node.redirect(command, self.primary)
            return
        # The bug: it answers before any backup has the command.
        self.execute(command, answer=True)
        for peer in self.node.peers:
            self.node.send(peer, (self.applied, command))

    def on_message(self, sender, message):
        self.primary = sender
        self.set_timer()
        if message != "alive":
            index, command = message
            self.early[index] = command
            while self.applied + 1 in self.early:
                self.execute(self.early.pop(self.applied + 1), answer=False)

    def on_timer(self, name):
        if self.primary == self.node.name:
            for peer in self.node.peers:
                self.node.send(peer, "alive")
        else:
            servers = self.node.cluster
            self.primary = servers[(servers.index(self.primary) + 1) % len(servers)]
        self.set_timer()

    def execute(self, command, answer):
        self.node.save(command)
        self.applied += 1
        self.node.apply(self.applied, command, answer=answer)

    def set_timer(self):
        leads = self.primary == self.node.name
        self.node.set_timer("tick", self.node.heartbeat if leads else self.node.election_timeout())


replicated = cluster(PrimaryBackup)

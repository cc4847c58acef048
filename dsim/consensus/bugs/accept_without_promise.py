from dsim.consensus.paxos.acceptor import Acceptor
from dsim.consensus.paxos.messages import Proposal
from dsim.consensus.paxos.single import Paxos


class _Acceptor(Acceptor):
    def _remember(self, proposal: Proposal) -> None:
        self.accepted[proposal.slot] = proposal


class AcceptWithoutPromise(Paxos):
    """Accepting does not raise the promised ballot."""

    acceptor_type = _Acceptor

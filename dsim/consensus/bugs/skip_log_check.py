from dsim.consensus.raft.messages import RequestVote
from dsim.consensus.raft.server import Raft


class SkipLogCheck(Raft):
    """Votes without comparing logs."""

    def _is_up_to_date(self, request: RequestVote) -> bool:
        return True

"""Planted bugs. Each is the mistake alone: the general checkers must catch what follows."""

from dsim.consensus.bugs.skip_log_check import SkipLogCheck

RAFT_BUGS = {"skip-log-check": SkipLogCheck}

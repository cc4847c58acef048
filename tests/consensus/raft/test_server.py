"""Raft's rules, on one server whose node only takes notes."""

import pytest

from dsim.consensus.raft.messages import AppendEntries, AppendReply, Entry, RequestVote, VoteReply
from dsim.consensus.store import Command
from lone_raft import NoteTaker, boot, elect, follower_with

READ = Command("c1", 1, "read", "k")


@pytest.mark.parametrize(("candidate", "granted"), [("n2", True), ("n3", False)])
def test_restarted_node_keeps_its_vote(candidate, granted):
    server = boot()
    server.on_message("n2", RequestVote(1, 0, 0))
    server = boot(server.node.saved)
    server.on_message(candidate, RequestVote(1, 0, 0))
    assert server.node.sent == [VoteReply(1, granted)]


def test_restarted_node_refuses_a_candidate_with_a_shorter_log():
    server = boot(follower_with(1, 1).node.saved)
    server.on_message("n3", RequestVote(2, 1, 1))
    assert server.node.sent == [VoteReply(2, False)]


def test_late_request_does_not_shorten_the_log():
    server = follower_with(1, 1, 1)
    server.on_message("n2", AppendEntries(1, 0, 0, (Entry(1, None),), 0, 0))
    assert server.log.last_index == 3


def test_entry_of_an_earlier_term_commits_only_with_one_of_this_term():
    server = elect(follower_with(1))
    server.on_message("n2", AppendReply(2, True, 1, 0))
    assert server.commit_index == 0
    server.on_message("n2", AppendReply(2, True, 2, 0))
    assert server.commit_index == 2


def test_lagging_follower_is_sent_one_batch_at_a_time():
    server = elect(follower_with(1, 1, 1, 1, 1))
    server.on_message("n2", AppendReply(2, False, 0, 0))
    assert len(server.node.sent[-1].entries) == NoteTaker.batch


def test_read_waits_for_a_fresh_round_of_empty_heartbeats():
    server = elect(boot())
    server.on_message("n2", AppendReply(1, True, 1, 0))
    server.node.sent.clear()
    server.on_command(READ)
    assert [message.entries for message in server.node.sent] == [(), ()]
    server.on_message("n2", AppendReply(1, True, 1, 0))
    assert server.node.answers == []
    server.on_message("n2", AppendReply(1, True, 1, server.node.sent[0].round))
    assert server.node.answers == [READ]


def test_read_waits_for_the_no_op_to_commit():
    server = elect(boot())
    server.on_command(READ)
    server.on_message("n2", AppendReply(1, True, 0, server.round))
    assert server.node.answers == []
    server.on_message("n2", AppendReply(1, True, 1, 0))
    assert server.node.answers == [READ]

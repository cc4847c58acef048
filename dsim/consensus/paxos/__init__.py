"""Paxos and Multi-Paxos, after Lamport, "Paxos Made Simple". Sections cited are that paper's."""

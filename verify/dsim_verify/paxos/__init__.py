"""The safety properties of Paxos (Lamport, "Paxos Made Simple", 2.1 and 2.2)."""

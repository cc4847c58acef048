from dsim.consensus.store import Command, Store


def test_retry_applies_once_and_gets_the_first_answer():
    store, swap = Store(), Command("c1", 1, "cas", "k", 1, None)
    assert store.apply(swap) is True
    store.apply(Command("c2", 1, "write", "k", None))
    assert store.apply(swap) is True
    assert store.read("k") is None


def test_outdated_command_changes_nothing():
    store, first = Store(), Command("c1", 1, "write", "k", 1)
    for command in (first, Command("c1", 2, "write", "k", 2), first):
        store.apply(command)
    assert store.is_outdated(first)
    assert store.read("k") == 2


def test_snapshot_carries_the_values_and_the_sessions():
    store, other, swap = Store(), Store(), Command("c1", 1, "cas", "k", 1, None)
    store.apply(swap)
    snapshot = store.snapshot()
    store.apply(Command("c1", 2, "write", "k", 2))
    other.apply(Command("c2", 1, "write", "gone", 3))
    other.restore(snapshot)
    assert (other.read("k"), other.read("gone"), other.apply(swap)) == (1, None, True)


def test_compare_and_set_fails_on_another_value():
    store = Store()
    assert store.apply(Command("c1", 1, "cas", "k", 2, 1)) is False
    assert store.read("k") is None

import copy

from hypothesis import given, settings
from hypothesis import strategies as st

import dsim
from dsim.world import disk

ACTIONS = st.sampled_from(["write", "append", "delete", "begin a sync", "sync", "wait"])


def on_a_host(function):
    dsim.run(lambda sim: dsim.Network(sim).host("a", function)).assert_ok()


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(ACTIONS, st.sampled_from("ab")), min_size=10, max_size=30))
def test_reads_agree_with_a_dict_whenever_syncs_finish(actions):
    def main(host):
        files = {}
        for number, (action, name) in enumerate(actions):
            if action == "write":
                files[name] = [number]
                host.disk.write(name, [number])
            elif action == "append":
                files.setdefault(name, []).append(number)
                host.disk.append(name, number)
            elif action == "delete":
                files.pop(name, None)
                host.disk.delete(name)
            elif action == "begin a sync":
                host.disk.sync()
            else:
                yield host.disk.sync() if action == "sync" else host.sleep(700)
            assert [host.disk.read(name) for name in "ab"] == [files.get(name) for name in "ab"]
        yield host.sleep(1)

    on_a_host(main)


def test_a_read_copies_one_value_however_many_writes_are_unsynced(monkeypatch):
    def main(host):
        for number in range(100):
            host.disk.write("f", number)
        copied = []
        monkeypatch.setattr(disk, "_copy", lambda value: copied.append(value) or copy.copy(value))
        assert (host.disk.read("f"), copied) == (99, [99])
        yield host.sleep(1)

    on_a_host(main)

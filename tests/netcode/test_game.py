import re

import pytest

from dsim import UsageError
from dsim.kernel.streams import Stream
from dsim.netcode.game import Adapter


class Counter:
    def __init__(self):
        self.counts = [0]

    def step(self, inputs):
        self.counts[0] += 1

    def save(self):
        return self.counts

    def restore(self, saved):
        self.counts = saved

    def state(self):
        return {"counter": {"counts": self.counts}}


def counter_with(**methods):
    return Adapter(type("Mine", (Counter,), methods)())


@pytest.mark.parametrize("method", ["step", "save", "restore", "state"])
def test_a_missing_method_is_named(method):
    with pytest.raises(UsageError, match=f"Mine has no method {method}"):
        counter_with(**{method: None})


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (None, "Mine.state() is of type NoneType"),
        ({"a": {"at": object()}}, "state()['a']['at'] is of type object"),
        ({0: {}, "0": {}}, "state() has two keys that read the same"),
        ({"a": {"near": [1, {2}]}}, "state()['a']['near'][1] is of type set"),
    ],
)
def test_an_unrecordable_state_is_refused_with_its_place(state, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        counter_with(state=lambda self: state).keep()


def test_a_state_that_holds_itself_is_refused():
    game = Adapter(Counter())
    game.game.counts.append(game.game.counts)
    with pytest.raises(UsageError, match="holds itself"):
        game.keep()


def test_an_unrecordable_input_is_refused():
    with pytest.raises(UsageError, match=r"Mine\.play\(\) returned, a value of type set"):
        counter_with(play=lambda *_: {"up"}).play(0, 1, Stream(0, ""))


def test_a_kept_state_stays_as_it_was():
    game = Adapter(Counter())
    kept, before = game.keep(), game.checksum()
    game.step([None])
    assert game.named(kept) == {"counter": {"counts": [0]}}
    assert game.checksum_of(kept) == before != game.checksum()


def test_a_save_that_aliases_live_state_is_not_hidden():
    game = Adapter(Counter())
    saved, before = game.save(), game.checksum()
    game.step([None])
    game.restore(saved)
    assert game.checksum() != before


def test_the_default_player_holds_its_inputs():
    game, rng = Adapter(Counter()), Stream(0, "")
    inputs = [game.play(0, frame, rng) for frame in range(600)]
    assert 25 < sum(map(int.__ne__, inputs, inputs[1:])) < 80

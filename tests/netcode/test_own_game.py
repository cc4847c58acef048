import runpy
from pathlib import Path

import pytest

import dsim
import dsim.netcode

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/tag.py"))
Tag = EXAMPLE["Tag"]


class SharedSave(Tag):
    def save(self):
        return self.runners, self.it, self.truce


@pytest.mark.parametrize("name", ["lockstep", "authoritative", "prediction", "rollback"])
def test_the_example_stays_in_sync_under_faults(name):
    assert dsim.fuzz(EXAMPLE[name], seeds=range(3)).verdict == "ok"


def test_the_sync_test_exposes_a_save_that_aliases_live_state():
    options = {"sync_test": True, "duration": "1s"}
    assert dsim.run(dsim.netcode.rollback(Tag), options=options).verdict == "ok"
    result = dsim.run(dsim.netcode.rollback(SharedSave), options=options)
    assert result.violations[0].property == "stepping again gives the same state"


def test_a_game_without_a_method_is_refused_before_the_run():
    with pytest.raises(dsim.UsageError, match="has no method restore"):
        dsim.run(dsim.netcode.lockstep(type("Mine", (Tag,), {"restore": None})))

"""A part of what tools/mutants shows."""

import importlib
import tomllib
from pathlib import Path

import pytest

import dsim
from dsim.consensus.raft.server import Raft

MUTANTS = Path(__file__).parents[2] / "tools/mutants"


@pytest.fixture(scope="module")
def mutants():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(MUTANTS)
        return {mutant.name: mutant for mutant in importlib.import_module("generator").mutants()}


def test_each_half_has_every_kind_of_mistake_in_both_algorithms(mutants):
    kinds = {(each.half, each.algorithm, name.split("/")[2][:4]) for name, each in mutants.items()}
    assert len(kinds) == 2 * 2 * 4
    assert len(mutants) >= 100


def test_each_label_is_of_a_mutant_and_no_mutant_has_two(mutants):
    labels = tomllib.loads((MUTANTS / "labels.toml").read_text())
    assert {*labels["harmless"], *labels["wrong"]} <= set(mutants)
    assert not set(labels["harmless"]) & set(labels["wrong"])


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("raft/Raft._replicated_index/wrong-comparison-1", "committed entries stay on a quorum"),
        ("multipaxos/MultiPaxos._on_accepted/wrong-comparison-2", "decided by a quorum"),
    ],
)
def test_a_quorum_that_is_one_short_shows_with_no_fault(mutants, name, broken):
    result = dsim.run(mutants[name].scenario(), options={"nodes": 3, "duration": "1s"})
    assert result.violations[0].property == broken


def test_making_a_mutant_leaves_the_original_as_it_was(mutants):
    assert mutants["raft/Raft._save_vote/lost-save-1"].build() is not Raft
    assert importlib.import_module("dsim.consensus.raft.server").Raft is Raft

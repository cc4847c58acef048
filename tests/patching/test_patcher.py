import _thread
import datetime
import importlib
import sys
import threading
import time
from types import ModuleType

import pytest

import dsim
from dsim.patching.current import current
from dsim.patching.imports import IMPORTS, is_importing_library
from dsim.patching.patcher import Group, Patch, during_runs


def real():
    return "real"


@pytest.fixture
def home():
    module = ModuleType("home")
    module.function = lambda: "real"
    return module


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(source, folder="own"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "patched_sample.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / folder)
        sys.modules.pop("patched_sample", None)
        return importlib.import_module("patched_sample")

    yield load
    sys.modules.pop("patched_sample", None)


def returning(home, text, **options):
    return Group(text, lambda: [Patch(home, "function", lambda: text, **options)])


def test_group_is_built_once_and_only_when_used():
    builds = []
    group = Group("empty", lambda: builds.append(1) or [])
    assert not builds
    for _ in range(2):
        with group:
            assert builds == [1]


def test_patches_last_until_the_last_thread_leaves(home):
    group = returning(home, "patched")
    with group:
        other = threading.Thread(target=group.enter)
        other.start()
        other.join()
    assert home.function() == "patched"
    group.leave()
    assert home.function() == "real"


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("leaves_first", [0, 1])
def test_groups_that_patch_one_name_leave_in_any_order(home, copies, leaves_first):
    groups = [returning(home, name, copies=copies) for name in "ab"]
    for group in groups:
        group.enter()
    assert home.function() == "b"
    groups.pop(leaves_first).leave()
    assert home.function() == groups[0].name
    groups[0].leave()
    assert home.function() == "real"


def test_group_that_fails_to_build_can_be_tried_again(home):
    group = Group("late", lambda: [Patch(home, "function", home.stand_in)])
    with pytest.raises(AttributeError):
        group.enter()
    home.stand_in = lambda: "patched"
    with group:
        assert home.function() == "patched"
    assert home.function() == "real"


def test_attribute_that_was_added_is_removed():
    class Plain:
        pass

    with Group("added", lambda: [Patch(Plain, "extra", 1)]):
        assert Plain.extra == 1
    assert not hasattr(Plain, "extra")


def test_types_written_in_c_are_patched_from_the_middle_of_a_run():
    lock, seen = _thread.allocate_lock(), []
    group = Group(
        "built-in types",
        lambda: [
            during_runs(_thread.LockType, "locked", lambda run, lock: "simulated"),
            during_runs(datetime.datetime, "now", lambda run, cls: cls(1999, 1, 1)),
        ],
    )

    def look():
        return lock.locked(), datetime.datetime.now() == datetime.datetime(1999, 1, 1)

    def scenario(sim):
        seen.extend({look() for _ in range(100)})  # Enough for Python to specialise the calls.
        current.run.switch_on(group)
        seen.append(look())
        state = current.swap((None, None))
        seen.append(look())
        current.swap(state)

    dsim.run(scenario)
    assert seen == [(False, False), ("simulated", True), (False, False)]
    assert type(vars(datetime.datetime)["now"]).__name__ == "classmethod_descriptor"


COPIES = """
from time import time
class Holder:
    clock = time
def read(clock=time):
    return clock
"""


def test_module_imported_during_a_run_gets_the_real_function_afterwards(load):
    loaded = []
    dsim.run(lambda sim: loaded.append(load(COPIES)))
    (module,) = loaded
    assert module.time is module.Holder.clock is module.read() is time.time


def test_module_that_was_imported_afresh_is_searched_again(load):
    seen = []
    for _ in range(2):
        module = load(COPIES)
        dsim.run(lambda sim: seen.append(sys.modules["patched_sample"].read()()))
        assert module.read() is time.time
    assert seen == [1_893_456_000] * 2


@pytest.mark.parametrize("inside", [False, True])
def test_default_arguments_of_libraries_are_followed_on_request(load, inside):
    module = load(COPIES, "site-packages")
    with Group("clock", lambda: [Patch(time, "time", real, copies=True)], inside_libraries=inside):
        assert module.time is real
        assert (module.read() is real) == inside


@pytest.mark.parametrize(("folder", "expected"), [("own", False), ("site-packages", True)])
def test_import_of_a_library_is_told_from_one_of_the_users(load, folder, expected):
    source = "from dsim.patching.imports import *\nseen = is_importing_library()"
    with IMPORTS:
        assert load(source, folder).seen is expected
        assert not is_importing_library()


def test_run_that_begins_inside_an_import_draws_entropy_from_its_seed(load):
    module = load(
        "import dsim, os\n"
        "def scenario(sim): sim.emit('drew', value=os.urandom(8).hex())\n"
        "hashes = {dsim.run(scenario).hash for _ in range(2)}\n"
    )
    assert len(module.hashes) == 1


def test_group_that_is_first_used_under_a_guard_goes_beneath_it(home):
    guard = Patch(home, "function", lambda: f"guarded {guard.displaced()}")
    guards = Group("guards", lambda: [guard])
    inner = Group(
        "inner", lambda: [Patch(home, "function", lambda: "inner", copies=True)], beneath=guards
    )
    with guards:
        with inner:
            assert home.function() == "guarded inner"
        assert home.function() == "guarded real"
    with inner:
        assert home.function() == "inner"
    assert home.function() == "real"

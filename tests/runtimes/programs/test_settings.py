import logging
import random
import warnings

import dsim
from dsim import SECOND

CODE = """
import logging, logging.config, sys, threading, time, warnings
shared = logging.getLogger("asyncio")
assert not logging.root.handlers and not shared.handlers and not shared.disabled
assert shared.level == 0 and not logging.root.manager.disable
assert threading.excepthook is not print and sys.excepthook is not print
assert not any(each[2] is BytesWarning and each[0] == "error" for each in warnings.filters)
logging.config.dictConfig({"version": 1})
assert shared.disabled
logging.basicConfig(level=logging.INFO)
shared.addHandler(logging.NullHandler())
shared.setLevel(5)
logging.disable(logging.DEBUG)
threading.excepthook = sys.excepthook = print
warnings.simplefilter("error", BytesWarning)
time.sleep(0.1)
assert len(logging.root.handlers) == 1
logging.getLogger("shop").info("the shop is open")
"""


def replicas(code):
    def scenario(sim):
        network = dsim.Network(sim)
        hosts = [network.host(name, dsim.program("-c", code)) for name in "ab"]
        sim.timer(SECOND, hosts[0].restart)

    return scenario


def test_each_boot_sets_up_logging_and_warnings_for_itself(tmp_path):
    before = logging.root.handlers[:], logging.root.level, warnings.filters[:]
    for _ in range(2):
        dsim.run(replicas(CODE), trace=tmp_path / "trace.jsonl").assert_ok()
        assert (tmp_path / "trace.jsonl").read_text().count("the shop is open") == 3
    assert (logging.root.handlers, logging.root.level, warnings.filters) == before
    assert not logging.getLogger("asyncio").disabled


def test_each_boot_has_its_own_global_generator():
    code = "import random, time; random.seed(1); time.sleep(0.1); assert random.random() == "
    dsim.run(replicas(code + repr(random.Random(1).random()))).assert_ok()

"""What the bytecode says about the places where a thread can lose its turn."""

import threading

import pytest

import dsim
from dsim.runtimes.threads.sites import literals_of, sites_of


def code_of(body):
    names = {}
    exec("def function(self, jobs, turn):\n " + body.replace("\n", "\n "), names)
    return names["function"].__code__


def sites(body):
    return list(sites_of(code_of(body), in_library=False).values())


def test_reads_on_the_way_to_an_access_are_incidental():
    found = [
        (site.action, site.text) for site in sites("shop.cart.add(1)") if not site.is_incidental
    ]
    assert found == [("call", "shop.cart.add()")]


def test_a_name_that_the_function_also_tests_is_not_incidental():
    reads = [site for site in sites("if self.link: self.link.send()") if site.text == "self.link"]
    assert [site.is_incidental for site in reads] == [False, False]


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("for job in jobs: self.last = job", {"counted loop"}),
        ("while turn < 9:\n self.last = turn\n turn += 1", {"counted loop"}),
        ("while self.jobs:\n self.jobs.pop()", {"counted loop"}),
        ("while not self.is_over:\n pass", {"idle loop"}),
        ("while self.is_running():\n self.step()", {"idle loop"}),
        ("while self.is_running:\n turn += 1\n self.is_running = go()", {"loop"}),
        (
            "try:\n self.step()\nexcept OSError:\n pass\nwith self.lock:\n a()\n" + "b()\n" * 5,
            set(),
        ),
    ],
)
def test_a_loop_is_counted_only_if_it_works_towards_its_own_end(body, kinds):
    assert {site.action for site in sites(body) if site.is_loop} == kinds


def test_small_and_large_literals_are_found_on_every_python():
    assert {200, 5_000} <= set(literals_of(code_of("self.step(200, turn + 5_000)")))


def test_a_generator_that_threads_share_can_be_found_running():
    def count():
        yield 1
        yield 2

    def main(_):
        numbers = count()
        thread = threading.Thread(target=next, args=[numbers])
        thread.start()
        next(numbers)
        thread.join()

    def scenario(sim):
        dsim.Network(sim).host("main", main)

    results = (dsim.run(scenario, seed=seed) for seed in range(100))
    failure = next(result for result in results if not result)
    assert "generator already executing" in failure.violations[0].message


def test_a_call_of_a_modules_function_has_the_functions_name():
    def function():
        threading.Event()

    found = sites_of(function.__code__, in_library=False).values()
    assert [site.text for site in found if site.action == "call"] == ["threading.Event()"]

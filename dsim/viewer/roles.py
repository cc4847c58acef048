"""What a trace's header says of its hosts, before any step shows what they do."""

from dsim.runs.hash_seed import is_script
from dsim_traces.errors import UsageError
from dsim_traces.records import Header

_MAX_CLIENTS = 10_000
# A header is untrusted, and asks for up to 9,999 clients a node.
_MAX_NODES = 100


def roles_data(header: Header) -> dict[str, object]:
    """Members of a RunInfo. In other scenarios, a client is known by its first operation."""
    if is_script(header.scenario) and header.options.get("maelstrom"):
        return _maelstrom_roles(header)
    count = header.options.get("clients")
    if type(count) is not int or all(check.model != "liveness" for check in header.checks):
        return {}
    return {"clients": [f"c{number}" for number in range(1, min(count, _MAX_CLIENTS) + 1)]}


def _maelstrom_roles(header: Header) -> dict[str, object]:
    # The harness brings in every runtime, which other pages do not need.
    from dsim.maelstrom_harness.node import STARTER
    from dsim.maelstrom_harness.scenario import client_names
    from dsim.maelstrom_harness.services import SERVICES

    concurrency, nodes = header.options.get("concurrency"), header.options.get("nodes")
    if not isinstance(concurrency, str) or type(nodes) is not int:
        return {}
    try:
        clients = client_names(concurrency, min(nodes, _MAX_NODES))[:_MAX_CLIENTS]
    except UsageError:
        return {}
    return {"clients": [STARTER, *clients], "starter": STARTER, "services": list(SERVICES)}

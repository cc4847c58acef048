"""The ring of rings.py on four other Python simulators, each with its own simulated network.

Each takes the cheapest way that it documents to pass a message, and returns how many arrived.
"""

import asyncio
import struct

LATENCY_S = (0.001, 0.005)
PORT = 9000
HOPS = struct.Struct("<Q")


class Tally:
    """Counts deliveries. Past the last, tokens are no longer passed on."""

    def __init__(self, wanted: int) -> None:
        self.wanted = wanted
        self.count = 0
        self.done = asyncio.Event()

    def take(self) -> bool:
        if self.count == self.wanted:
            self.done.set()
            return False
        self.count += 1
        return True


def detangle_ring(hosts: int, deliveries: int) -> int:
    import detangle

    tally = Tally(deliveries)

    async def relay(mailbox, neighbour):
        for _ in range(2):
            mailbox.send(neighbour, {"hops": 0})
        while True:
            token, _ = await mailbox.recv()
            if not tally.take():
                return
            mailbox.send(neighbour, {"hops": token["hops"] + 1})

    async def main():
        boxes = [detangle.network().mailbox(PORT, host=f"n{number}") for number in range(hosts)]
        for number, box in enumerate(boxes):
            detangle.spawn(relay(box, boxes[(number + 1) % hosts].address), host=box.host)
        await tally.done.wait()

    # By default it also deep-copies each message, which costs more than dsim's copy does.
    net = {"latency": LATENCY_S, "copy_messages": False}
    detangle.run(main, seed=0, net=net, max_steps=100 * deliveries + 1_000)
    return tally.count


def seedloop_ring(hosts: int, deliveries: int) -> int:
    """Its range of delays is fixed, which in virtual time costs nothing."""
    import seedloop

    tally = Tally(deliveries)

    class Relay:
        def __init__(self, world, number):
            self.endpoint = world.net.bind(number)
            self.neighbour = (number + 1) % hosts

        async def run(self):
            for _ in range(2):
                await self.endpoint.send(self.neighbour, {"hops": 0})
            while True:
                _, token = await self.endpoint.recv()
                if not tally.take():
                    return
                await self.endpoint.send(self.neighbour, {"hops": token["hops"] + 1})

    async def scenario(world):
        world.start(*(Relay(world, number) for number in range(hosts)))
        await tally.done.wait()

    seedloop.replay(scenario, seed=0)
    return tally.count


class DatagramRelay(asyncio.DatagramProtocol):
    """For the two that carry only bytes. It answers in the callback, and so wakes no task."""

    def __init__(self, neighbour: str, tally: Tally) -> None:
        self.neighbour = neighbour, PORT
        self.tally = tally

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, addr):
        if self.tally.take():
            self.transport.sendto(HOPS.pack(HOPS.unpack(data)[0] + 1), self.neighbour)


async def datagram_relay(number: int, hosts: int, tally: Tally) -> None:
    relay = DatagramRelay(f"n{(number + 1) % hosts}", tally)
    transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: relay, local_addr=(f"n{number}", PORT)
    )
    await asyncio.sleep(1)  # Until every host has bound its port.
    for _ in range(2):
        transport.sendto(HOPS.pack(0), relay.neighbour)
    await tally.done.wait()
    transport.close()


def simloop_ring(hosts: int, deliveries: int) -> int:
    import simloop

    tally = Tally(deliveries)
    loop = simloop.SimLoop(seed=0)
    loop.net.set_defaults(latency=LATENCY_S)

    async def main():
        machines = [loop.net.host(f"n{number}") for number in range(hosts)]
        await asyncio.gather(
            *(host.create_task(datagram_relay(n, hosts, tally)) for n, host in enumerate(machines))
        )

    loop.run_until_complete(main())
    loop.close()
    return tally.count


def simloom_ring(hosts: int, deliveries: int) -> int:
    import simloom

    tally = Tally(deliveries)

    async def main(world):
        world.net.set_latency(*LATENCY_S)
        machines = [world.host(f"n{number}") for number in range(hosts)]
        await asyncio.gather(
            *(host.spawn(datagram_relay(n, hosts, tally)) for n, host in enumerate(machines))
        )

    simloom.run(main, seed=0)
    return tally.count


PEERS = {
    "detangle": detangle_ring,
    "seedloop": seedloop_ring,
    "simloop": simloop_ring,
    "simloom": simloom_ring,
}

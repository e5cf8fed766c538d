"""Hosts in network namespaces, joined by a router that can drop their packets."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.loopback import HOST
from harness.process import Command, run


class Host(NamedTuple):
    address: str
    enter: tuple[str, ...] = ()
    """What precedes a command that is to run there."""


LOOPBACK = Host(HOST)


class Route(NamedTuple):
    """The packets from one host to another: all of them, or those for one port."""

    source: Host
    target: Host
    port: int | None = None


def both_ways(one: Host, others: Iterable[Host]) -> list[Route]:
    return [route for other in others for route in (Route(one, other), Route(other, one))]


def sealed_off(command: Command) -> Command:
    """Runs a command with no way off the machine. Its hosts and its children end with it."""
    namespaces = ["--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
    # `ip netns` keeps its names in /run.
    prepare = 'mount -t tmpfs tmpfs /run && ip link set lo up && exec "$@"'
    return ["unshare", *namespaces, "sh", "-c", prepare, "sh", *command]


class Network:
    """Makes the router of a process that is `sealed_off`. It always reaches every host."""

    def __init__(self) -> None:
        if run(["ip", "route", "show"]):
            raise RuntimeError("this network namespace is in use: start with `sealed_off`")
        self._hosts = 0
        settings = Path("/proc/sys/net/ipv4")
        (settings / "ip_forward").write_text("1")
        # The filter would make every cut go both ways.
        for interfaces in ("all", "default"):
            (settings / "conf" / interfaces / "rp_filter").write_text("0")

    def add_host(self) -> Host:
        self._hosts += 1
        name, subnet = f"host{self._hosts}", f"10.0.{self._hosts}"
        host = Host(f"{subnet}.2", ("nsenter", f"--net=/run/netns/{name}"))
        here = f"""netns add {name}
            link add {name} type veth peer name eth0 netns {name}
            address add {subnet}.1/24 dev {name}
            link set {name} up"""
        there = f"""address add {host.address}/24 dev eth0
            link set lo up
            link set eth0 up
            route add default via {subnet}.1"""
        run(["ip", "-batch", "-"], here)
        run([*host.enter, "ip", "-batch", "-"], there)
        return host

    @contextmanager
    def cut(self, routes: Iterable[Route]) -> Iterator[None]:
        """Drops these packets, and tells nobody."""
        with ExitStack() as repairs:
            for source, target, port in routes:
                rule = ["from", source.address, "to", target.address]
                rule += ["ipproto", "tcp", "dport", str(port)] if port else []
                run(["ip", "rule", "add", *rule, "blackhole"])
                repairs.callback(run, ["ip", "rule", "delete", *rule, "blackhole"])
            yield

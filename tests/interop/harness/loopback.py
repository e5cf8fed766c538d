"""Ports for servers that restart, or that cannot report a port of their own choosing."""

import random
import socket
from itertools import islice

HOST = "127.0.0.1"

# Below those that the kernel hands out, so nobody is given ours while its server is not up.
PORTS = range(20_000, 32_768)


def free_ports(count: int) -> list[int]:
    return list(islice(filter(_is_free, random.sample(PORTS, 100)), count))


def is_listening(port: int, host: str = HOST) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True

"""Binds the daemon's sockets. Nothing leaves loopback unless its address says so."""

import ipaddress
import logging
import re
import socket
from pathlib import Path

import zmq

from edge.errors import InputError

log = logging.getLogger("edge")


def split_address(key: str, address: str) -> tuple[str, int]:
    """The numeric host and the port of HOST:PORT. Without a host it is loopback."""
    match = re.fullmatch(r"(?:\[?(.*?)\]?:)?([0-9]{1,5})", address.strip())
    if not match or int(match[2]) > 65535:
        raise InputError(f"{key} {address}: give HOST:PORT, with a port up to 65535")
    host = {"": "127.0.0.1", "localhost": "127.0.0.1", "*": "0.0.0.0"}.get(match[1] or "", match[1])
    try:
        ipaddress.ip_address(host)
    except ValueError:
        raise InputError(f"{key} {address}: the host must be an IP address, localhost or *") from None
    return host, int(match[2])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback


def warn_if_exposed(key: str, host: str) -> None:
    if not is_loopback(host):
        log.warning("warning: %s is on %s, so other hosts can read it: it is plain text", key, host)


def bind_endpoint(zmq_socket: zmq.Socket, key: str, endpoint: str, loopback_only: bool = False) -> str:
    """Binds a tcp:// or ipc:// endpoint, and returns it with the port that was granted."""
    transport, _, address = endpoint.partition("://")
    host = "127.0.0.1"
    if transport == "tcp":
        host, port = split_address(key, address)
        if loopback_only and not is_loopback(host):
            raise InputError(f"{key} {endpoint}: it takes commands from anyone, so it must be on loopback")
        zmq_socket.ipv6 = ":" in host
        address = join_address(host, port)
    elif transport == "ipc":
        _refuse_taken_path(key, Path(address))
    else:
        raise InputError(f"{key} {endpoint}: give tcp://HOST:PORT or ipc://PATH")
    try:
        zmq_socket.bind(f"{transport}://{address}")
    except zmq.ZMQError as error:
        raise InputError(f"{key} {endpoint}: {zmq.strerror(error.errno or 0)}") from None
    warn_if_exposed(key, host)
    return zmq_socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _refuse_taken_path(key: str, path: Path) -> None:
    """ZeroMQ deletes whatever is at an ipc path, be it a file or another daemon's socket."""
    if not path.exists():
        return
    with socket.socket(socket.AF_UNIX) as probe:
        if not path.is_socket() or probe.connect_ex(str(path)) == 0:
            raise InputError(f"{key} ipc://{path}: Address already in use")

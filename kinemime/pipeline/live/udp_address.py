"""The address in a URL such as vmc://, natnet:// or udp://."""

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from kinemime.common.errors import InputError

_LOOPBACK = "127.0.0.1"


class UdpAddress(NamedTuple):
    host: str
    port: int
    path: str
    query: str


def udp_address(url: str, default_port: int | None, form: str) -> UdpAddress:
    """The host is loopback unless the URL names one. An error shows the URL's right `form`."""
    with suppress(ValueError):
        parts = urlsplit(url)
        port = default_port if parts.port is None else parts.port
        if port and not (parts.hostname or "").isdecimal():
            return UdpAddress(parts.hostname or _LOOPBACK, port, parts.path.strip("/"), parts.query)
    raise InputError(f"{url}: This is no address. Write {form}, with a port from 1 to 65535.")

"""How other devices reach this machine. Finding out sends nothing."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

import psutil  # type: ignore[import-untyped]

from lipcmd_collect.errors import LinkError, UsageError
from lipcmd_collect.recorder.server.certificate import (
    Certificate,
    load_certificate,
    self_signed_certificate,
)

# A phone on the Wi-Fi cannot reach a VPN's address, even if the default route is the VPN's.
_VPN = re.compile(r"u?tun|tap|wg|ipsec|tailscale|zt|.*(vpn|wireguard)", re.I)
# Nor that of a container or a virtual machine. One with the default route is a bridge to the LAN.
_VIRTUAL = re.compile(r"docker|br-|veth|virbr|lx[cd]br|vmnet|vmware|vbox|virtualbox", re.I)
_UNASSIGNED = ("203.0.113.1", 9)  # Reserved for examples, so only the default route leads there.


@dataclass(frozen=True)
class Lan:
    addresses: tuple[str, ...]  # The first goes into the links.
    identity: Certificate


def find_lan(address: str | None, certificate: Path | None, key: Path | None) -> Lan:
    if address is not None and not re.fullmatch(r"[A-Za-z0-9.-]+", address):
        raise UsageError(
            f'"{address}" is neither a host\'s name nor an IPv4 address.',
            "Give --address with no port, such as 192.168.1.20 or lab.example.org.",
        )
    addresses = (address.lower(),) if address else own_addresses()
    if not addresses:
        raise LinkError(
            "This machine is on no network that a phone could reach.",
            "Join the phone's Wi-Fi, or drop --lan and use USB as docs/phone.md describes.",
        )
    return Lan(
        addresses, load_certificate(certificate, key) if certificate else self_signed_certificate()
    )


def own_addresses() -> tuple[str, ...]:
    """The likeliest to reach a phone come first."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    default = _default_address()
    found = [
        (name, IPv4Address(each.address))
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == socket.AF_INET and name in up
    ]

    def drawbacks(name: str, address: IPv4Address) -> tuple[bool, ...]:
        vpn, virtual = bool(_VPN.match(name)), bool(_VIRTUAL.match(name))
        return address.is_link_local, vpn, address != default, virtual, not address.is_private

    found.sort(key=lambda pair: drawbacks(*pair))
    return tuple(str(address) for _, address in found if not address.is_loopback)


def _default_address() -> IPv4Address | None:
    """Connecting a UDP socket only looks the route up. No packet leaves."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect(_UNASSIGNED)
        return IPv4Address(probe.getsockname()[0])
    return None

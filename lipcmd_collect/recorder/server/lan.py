"""How other devices reach this machine. Finding out sends nothing."""

import re
import socket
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

# Containers, virtual machines and VPNs, which a phone on the Wi-Fi cannot reach.
_VIRTUAL = re.compile(
    r"docker|br-|veth|virbr|lx[cd]br|vmnet|vmware|vbox|virtualbox|u?tun|tap|wg|tailscale|zt", re.I
)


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
    found = [
        (bool(_VIRTUAL.match(name)), IPv4Address(each.address))
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == socket.AF_INET and name in up
    ]
    found.sort(key=lambda pair: (pair[1].is_link_local, pair[0], not pair[1].is_private))
    return tuple(str(address) for _, address in found if not address.is_loopback)

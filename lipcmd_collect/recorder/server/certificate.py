"""The recorder's certificate: a lab's own, or one that is made on first use."""

import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import disk_errors, replace
from lipcmd_collect.home import home_folder

_LIFETIME = timedelta(days=820)  # Apple's devices refuse more than 825.
_SLACK = timedelta(days=2)  # For a phone whose clock is wrong, and a session in progress.


@dataclass(frozen=True)
class Certificate:
    context: ssl.SSLContext
    fingerprint: str  # SHA-256 of the certificate, in hex.


def load_certificate(certificate: Path, key: Path | None) -> Certificate:
    try:
        return _load(certificate, key)
    except (ValueError, ssl.SSLError):
        raise DataError(
            f"{certificate}{f' and {key}' if key else ''}: no certificate with its own key there.",
            "Give --certificate and --key as PEM files that belong together, with no password.",
        ) from None


def self_signed_certificate() -> Certificate:
    """It stays the same when the address changes, so that controllers can go on pinning it."""
    path = home_folder() / "certificate.pem"
    if not _is_current(path):
        _write_privately(path, _new_certificate())
    return load_certificate(path, None)


def _load(certificate: Path, key: Path | None) -> Certificate:
    leaf = x509.load_pem_x509_certificate(certificate.read_bytes())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # With no password given, OpenSSL would ask for one on the terminal.
    context.load_cert_chain(certificate, key, password="")
    return Certificate(context, leaf.fingerprint(hashes.SHA256()).hex())


def _is_current(path: Path) -> bool:
    try:
        expiry = x509.load_pem_x509_certificate(path.read_bytes()).not_valid_after_utc
    except (FileNotFoundError, ValueError):
        return False
    return expiry > datetime.now(UTC) + _SLACK


def _new_certificate() -> bytes:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "lipcmd-collect")])
    hosts = [x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _SLACK)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)


def _write_privately(path: Path, data: bytes) -> None:
    with disk_errors(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A temporary file is its owner's alone from the start.
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(data)
        replace(Path(file.name), path)

"""The token and the certificate that the service makes for itself, and keeps in its data folder."""

import ipaddress
import secrets
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kinemime.common.atomic_files import atomic_write
from kinemime.common.errors import InputError
from kinemime.service.access import is_address

_SHORTEST_TOKEN = 16
_LIFETIME = timedelta(days=800)  # Apple's systems refuse over 825 days
_RENEWAL = timedelta(days=30)


def stored_token(folder: Path) -> str:
    if not (path := folder / "token").exists() or not path.stat().st_size:
        _write_secret(path, secrets.token_urlsafe(24).encode())
    token = path.read_text("ascii", "replace").strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.replace("-", "").replace("_", "").isalnum()):
        raise InputError(f"{path}: A token is {_SHORTEST_TOKEN} or more letters and digits. Delete it for a new one.")
    return token


def self_signed_certificate(folder: Path, names: Collection[str]) -> tuple[Path, Path]:
    """A self-signed certificate and its key. It is kept while it fits, since each new one makes browsers warn again."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    path = folder / "certificate.pem"
    key_path = folder / "key.pem"
    now = datetime.now(UTC)
    wanted = [x509.IPAddress(ipaddress.ip_address(n)) if is_address(n) else x509.DNSName(n) for n in sorted(names)]
    if path.exists() and key_path.exists():
        old = x509.load_pem_x509_certificate(path.read_bytes())
        covered = old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if now + _RENEWAL < old.not_valid_after_utc and all(name in covered for name in wanted):
            return path, key_path
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string("CN=kinemime")
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(wanted), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path.unlink(missing_ok=True)  # so that a crash cannot leave it beside another's key
    _write_secret(key_path, key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    _write_secret(path, certificate.public_bytes(pem))
    return path, key_path


def fingerprint(certificate: Path) -> str:
    """As browsers show it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes

    return x509.load_pem_x509_certificate(certificate.read_bytes()).fingerprint(hashes.SHA256()).hex()


def _write_secret(path: Path, content: bytes) -> None:
    with atomic_write(path) as draft:
        draft.touch(0o600)
        draft.write_bytes(content)

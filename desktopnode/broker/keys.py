"""Makes the broker's certificate and its members' keys."""

import os
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import nkeys
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from stead.actors.links.nats.invitation import CERTIFICATE_NAME

_LIFETIME = timedelta(days=30 * 365)
_CLOCK_TOLERANCE = timedelta(days=2)
_CA_NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Stead CA")])
_BROKER_NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, CERTIFICATE_NAME)])


class LoginKey(NamedTuple):
    seed: str
    public: str


class Certificates(NamedTuple):
    """In PEM form."""

    ca: bytes
    certificate: bytes
    private_key: bytes


def new_login_key() -> LoginKey:
    seed = nkeys.encode_seed(os.urandom(32), nkeys.PREFIX_BYTE_USER)
    return LoginKey(seed.decode(), nkeys.from_seed(seed).public_key.decode())


def new_certificates() -> Certificates:
    """The CA's key is not kept, so the CA that tokens pin can never vouch for another server.

    The extensions are those that strict verification asks for, which is Python's default from 3.13.
    """
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    ca = (
        _draft(_CA_NAME, ca_key, is_ca=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(ca_key.public_key()), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    certificate = (
        _draft(_BROKER_NAME, key, is_ca=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(CERTIFICATE_NAME)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private_key = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Certificates(ca.public_bytes(pem), certificate.public_bytes(pem), private_key)


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey, *, is_ca: bool) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=not is_ca,
        key_cert_sign=is_ca,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .issuer_name(_CA_NAME)
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_TOLERANCE)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=0 if is_ca else None), critical=True)
        .add_extension(usage, critical=True)
    )

"""Turns a broker access into the options that nats-py connects with."""

import base64
import re
import ssl
from functools import cached_property
from typing import Any

import msgspec
from nats.aio.client import RawCredentials

from stead.actors.links.nats.access import BrokerAccess, Endpoint, read_text
from stead.actors.links.nats.invitation import CERTIFICATE_NAME
from stead.messages import subjects
from stead.messages.errors import BadSettings

_DEFAULT_CALLER = "desktop"
_CA_HINT = "export STEAD_NATS_CA=/path/to/ca.pem"
_CREDENTIALS_HINT = "export STEAD_NATS_CREDS=/path/to/user.creds"


class _Claims(msgspec.Struct):
    name: str = ""


class Login:
    """Reads the credentials file once, so each attempt makes a new one and a renewed file is noticed."""

    def __init__(self, access: BrokerAccess) -> None:
        self._access = access
        self._jwt: str | None = None
        self._seed = access.seed
        if access.credentials_file:
            self._jwt, self._seed = _read_credentials(access.credentials_file)

    def caller(self, endpoint: Endpoint) -> str:
        """The name that a desktop's subjects carry: its login's, so that a broker's permissions can bind the two."""
        user = endpoint.user if endpoint.password is not None else None
        name = self._access.name or (_name_in(self._jwt) if self._jwt else user)
        return name if name and subjects.is_name(name) else _DEFAULT_CALLER

    def identity(self, endpoint: Endpoint) -> dict[str, Any]:
        if self._jwt:
            # nats-py's own reader keeps the CR of a CRLF, and never returns from a file without a JWT.
            text = f"BEGIN NATS USER JWT\n{self._jwt}\nBEGIN USER NKEY SEED\n{self._seed}\n"
            return {"user_credentials": RawCredentials(text)}
        if self._seed:
            return {"nkeys_seed_str": self._seed}
        if endpoint.password is None:
            return {"token": endpoint.user}
        return {"user": endpoint.user, "password": endpoint.password}

    def encryption(self, endpoint: Endpoint) -> dict[str, Any]:
        """Given a context, nats-py sends nothing to a server that does not offer TLS."""
        if not endpoint.tls:
            return {}
        return {"tls": self._context, "tls_hostname": CERTIFICATE_NAME if self._access.pinned_ca else endpoint.host}

    @cached_property
    def _context(self) -> ssl.SSLContext:
        path = self._access.ca_file
        try:
            context = ssl.create_default_context(cadata=_read_certificates(path) if path else self._access.pinned_ca)
        except ssl.SSLError:
            raise BadSettings(f"The CA's certificate in {path or 'the token'} is damaged.", hint=_CA_HINT) from None
        if self._access.pinned_ca:
            context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context


def _read_certificates(path: str) -> str:
    text = read_text(path, "the CA's certificate", _CA_HINT)
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", text, re.ASCII)
    if not blocks:
        raise BadSettings(f"{path} holds no certificate in PEM form.", hint=_CA_HINT)
    return "\n".join(line.strip() for block in blocks for line in block.splitlines() if line.strip())


def _read_credentials(path: str) -> tuple[str | None, str]:
    words = read_text(path, "the broker's credentials", _CREDENTIALS_HINT).split()
    jwt = next((word for word in words if re.fullmatch(r"ey[\w-]+\.[\w-]+\.[\w-]+", word, re.ASCII)), None)
    seed = next((word for word in words if re.fullmatch(r"SU[A-Z2-7]{56}", word)), None)
    if seed is None:
        raise BadSettings(f"{path} holds no user's nkey seed: 58 characters that begin SU.", hint=_CREDENTIALS_HINT)
    return jwt, seed


def _name_in(jwt: str) -> str:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="), type=_Claims).name
    except ValueError:
        return ""

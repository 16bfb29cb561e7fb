"""How this machine reaches a broker. Every command imports this, so it imports nothing that connects."""

import os
import re
from pathlib import Path
from typing import Literal

import msgspec

from stead.messages.errors import BadSettings, InsecureBroker, InvalidInput
from stead.messages.hints import quoted

Role = Literal["host", "desktop"]

DEFAULT_PORT = 4222
#: Reads STEAD_NATS_URL: A broker to use in place of the one that was joined, as `tls://USER:PASSWORD@ADDRESS:PORT` or
#: with `TOKEN@`. List every server of a cluster, with commas between them, and write a comma in a password as `%2C`.
#: `nats://` is for loopback only.
#: Reads STEAD_NATS_CA: A PEM file to trust in place of the system's CAs. With it, every URL uses TLS.
#: Reads STEAD_NATS_CREDS: A `.creds` file, or a file with an nkey seed. It is read again at each reconnect.
BROKER_VARIABLES = ("STEAD_NATS_URL", "STEAD_NATS_CA", "STEAD_NATS_CREDS")
_URL_HINT = "export STEAD_NATS_URL=tls://USER:PASSWORD@ADDRESS:4222"
_MAX_FILE_BYTES = 4 * 2**20


class Endpoint(msgspec.Struct, frozen=True):
    """One server, and the login that its URL gave."""

    host: str
    port: int = DEFAULT_PORT
    tls: bool = True
    user: str | None = None  # without a password, this is a token
    password: str | None = None

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{'tls' if self.tls else 'nats'}://{self.address}"

    @property
    def is_loopback(self) -> bool:
        import ipaddress

        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __repr__(self) -> str:
        return f"Endpoint({self.url})"


class BrokerAccess(msgspec.Struct, frozen=True):
    endpoints: list[Endpoint]
    ca_file: str | None = None
    credentials_file: str | None = None  # a .creds file, or an nkey seed
    # The rest comes from an invitation.
    name: str | None = None
    hosts: list[str] = []
    seed: str | None = None
    pinned_ca: bytes | None = None

    @property
    def urls(self) -> list[str]:
        """Without logins, so they may be shown."""
        return [endpoint.url for endpoint in self.endpoints]

    def check_encrypted(self) -> None:
        """Raises `InsecureBroker` if a URL is plain text to another machine."""
        for endpoint in self.endpoints:
            if not endpoint.tls and not endpoint.is_loopback:
                raise InsecureBroker(
                    f"{endpoint.url} is plain text to another machine, which would expose the login and every "
                    "command. Use tls://, with STEAD_NATS_CA if the broker has its own CA.",
                    hint=f"export STEAD_NATS_URL={quoted(f'tls://USER:PASSWORD@{endpoint.address}')}",
                )

    def __repr__(self) -> str:
        return f"BrokerAccess({','.join(self.urls)}, name={self.name!r})"


def access_at(urls: str, ca_file: str, credentials_file: str) -> BrokerAccess:
    return BrokerAccess(_parse_urls(urls, force_tls=bool(ca_file)), _absolute(ca_file), _absolute(credentials_file))


def token_path(home: Path, role: Role) -> Path:
    return home / f"{role}.token"


def read_text(path: str | Path, holding: str, hint: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadSettings(f"Cannot read {holding} in {path}: {error.strerror}.", hint=hint) from None
    except UnicodeDecodeError:
        raise BadSettings(f"Cannot read {holding} in {path}: it is not UTF-8 text.", hint=hint) from None
    if len(text) > _MAX_FILE_BYTES:
        raise BadSettings(f"Cannot read {holding} in {path}: it is larger than 4 MiB.", hint=hint)
    return text


def parse_address(address: str, default_port: int = DEFAULT_PORT) -> Endpoint:
    """Takes HOST, HOST:PORT, an IPv6 address or [IPv6]:PORT."""
    if address.count(":") > 1 and not address.startswith("["):
        address = f"[{address}]"
    match = re.fullmatch(r"(?:\[([0-9a-f:.]{2,45})\]|(\w[\w.-]{0,252}))(?::(\d{1,5}))?", address.lower(), re.ASCII)
    if not match or not 0 < (port := int(match[3] or default_port)) < 2**16:
        raise InvalidInput(f"{address[:80]!r} is not an address such as broker.example.com:4222 or 10.0.0.5.")
    return Endpoint(match[1] or match[2], port)


def _absolute(path: str) -> str | None:
    return os.path.abspath(os.path.expanduser(path)) if path else None


def _parse_urls(urls: str, *, force_tls: bool) -> list[Endpoint]:
    """A URL without a login takes the first that another gives, since a cluster's servers share their users."""
    endpoints = [_parse_url(url.strip(), force_tls) for url in urls.split(",") if url.strip()]
    if not endpoints:
        raise InvalidInput("The broker's URL names no server.", hint=_URL_HINT)
    login = next((endpoint for endpoint in endpoints if endpoint.user), endpoints[0])
    return [
        endpoint if endpoint.user else msgspec.structs.replace(endpoint, user=login.user, password=login.password)
        for endpoint in endpoints
    ]


def _parse_url(url: str, force_tls: bool) -> Endpoint:
    """An error never repeats the URL: any part of a malformed one may be the password."""
    from urllib.parse import unquote

    scheme, _, rest = url.partition("://")
    login, _, address = rest.rpartition("@")
    try:
        endpoint = parse_address(address.removesuffix("/"))
    except InvalidInput:
        endpoint = None
    if endpoint is None or scheme.lower() not in ("nats", "tls"):
        raise InvalidInput(
            "The broker's URL is not of the form nats://USER:PASSWORD@ADDRESS:PORT or tls://USER:PASSWORD@ADDRESS:PORT."
            " Commas separate servers, so write a comma in a password as %2C.",
            hint=_URL_HINT,
        )
    user, colon, password = login.partition(":")
    tls = force_tls or scheme.lower() == "tls"
    return Endpoint(endpoint.host, endpoint.port, tls, unquote(user) or None, unquote(password) if colon else None)

"""One attempt to connect: which server, whether it is safe, and why not in a user's words."""

import asyncio
import os
import socket
import ssl
from collections.abc import Collection, Sequence
from typing import Any

from nats import errors

from stead.actors.links.nats.access import BrokerAccess, Endpoint
from stead.actors.links.nats.connection import BrokerAway, BrokerConnection
from stead.actors.links.nats.login import Login
from stead.messages.errors import BrokerError, InsecureBroker, OutcomeClass, SteadError

# How long a silent server is waited for before the others are turned to.
_HEAD_START_S = 0.3
_GREETING_S = 0.3
_MAX_REASON_CHARS = 200


class LoginRefused(BrokerError):
    """The broker does not know this login."""


async def dial(access: BrokerAccess, *, refuse_open_broker: bool) -> BrokerConnection:
    access.check_encrypted()
    login = Login(access)
    endpoints = await _guarded_endpoints(login, access.endpoints) if refuse_open_broker else access.endpoints
    attempts: list[asyncio.Task[BrokerConnection]] = []
    winner = None
    try:
        for endpoint in endpoints:
            attempts.append(asyncio.create_task(_connect(login, endpoint, anonymous=False)))
            if winner := await _first_success(attempts, _HEAD_START_S):
                return winner
        if winner := await _first_success(attempts, None):
            return winner
        raise _most_telling(attempts)
    finally:
        _discard(attempts, keep=winner)


def explain(error: BaseException, url: str) -> SteadError:
    """TERMINAL where someone must change something first."""
    if isinstance(error, SteadError):
        return error
    if isinstance(error, errors.SecureConnWantedError):
        return InsecureBroker(f"The broker at {url} does not offer TLS, so the login was not sent.")
    if isinstance(error, ssl.SSLCertVerificationError):
        return BrokerError(
            f"The certificate of the broker at {url} is not trusted ({error.verify_message}). "
            "Name its CA in STEAD_NATS_CA, or join with a new token if the broker was set up again."
        )
    if isinstance(error, errors.AuthorizationError) or "authorization violation" in str(error).lower():
        return LoginRefused(f"The broker at {url} refused the login: it is wrong, has expired or was revoked.")
    return BrokerAway(f"No connection to the broker at {url}: {_cause(error)}.")


def _cause(error: BaseException) -> str:
    if isinstance(error, TimeoutError | errors.StaleConnectionError) and not isinstance(error, errors.UnexpectedEOF):
        return "it does not answer"
    if isinstance(error, errors.UnexpectedEOF | errors.ConnectionClosedError):
        return "it closed the connection"
    if isinstance(error, OSError) and error.errno and not isinstance(error, ssl.SSLError | socket.gaierror):
        return os.strerror(error.errno).lower()
    words = str(error).removeprefix("nats: ")[:_MAX_REASON_CHARS] or type(error).__name__
    return "".join(filter(str.isprintable, words))


async def _connect(login: Login, endpoint: Endpoint, *, anonymous: bool) -> BrokerConnection:
    """Most servers greet first, and then begin TLS. One with `handshake_first` is silent until TLS has begun.

    A silent server may only be slow, so the first attempt goes on beside the second.
    """
    usual = BrokerConnection(endpoint.url, login.caller(endpoint))
    options = login.encryption(endpoint) | ({} if anonymous else login.identity(endpoint))
    attempts = {asyncio.create_task(_open(usual, options)): usual}
    winner = None
    try:
        done, _ = await asyncio.wait(attempts, timeout=_GREETING_S)
        if endpoint.tls and not done and not usual.is_greeted:
            tls_first = BrokerConnection(endpoint.url, usual.caller)
            attempts[asyncio.create_task(_open(tls_first, options | {"tls_handshake_first": True}))] = tls_first
        while True:
            ended, waiting = [each for each in attempts if each.done()], [each for each in attempts if not each.done()]
            if winner := next((attempts[each] for each in ended if not each.exception()), None):
                return winner
            if ended and ((failure := _most_telling(ended)).class_ is OutcomeClass.TERMINAL or not waiting):
                raise failure
            await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
    finally:
        _discard(attempts, keep=winner)


async def _open(connection: BrokerConnection, options: dict[str, Any]) -> BrokerConnection:
    try:
        await connection.open(options)
    except Exception as error:
        raise explain(error, connection.url) from None
    return connection


async def _guarded_endpoints(login: Login, endpoints: Sequence[Endpoint]) -> list[Endpoint]:
    """The servers that turn away a client with no login. Only trying tells: one may ask for a login and need none."""
    probes = {asyncio.create_task(_connect(login, endpoint, anonymous=True)): endpoint for endpoint in endpoints}
    try:
        while True:
            done, waiting = await asyncio.wait(probes, timeout=_HEAD_START_S)
            if admitted := next((probes[probe] for probe in done if not probe.exception()), None):
                raise InsecureBroker(
                    f"The broker at {admitted.url} lets anyone in without a login, and whoever can send a host a "
                    "request can run commands there.",
                    hint="stead broker init",
                )
            if guarded := [probes[probe] for probe in done if isinstance(probe.exception(), LoginRefused)]:
                return guarded
            if not waiting:
                raise _most_telling(probes)
    finally:
        _discard(probes, keep=None)


async def _first_success(
    attempts: list[asyncio.Task[BrokerConnection]], timeout_s: float | None
) -> BrokerConnection | None:
    while True:
        if connected := [attempt for attempt in attempts if attempt.done() and not attempt.exception()]:
            return connected[0].result()
        waiting = [attempt for attempt in attempts if not attempt.done()]
        if not waiting or not (await asyncio.wait(waiting, timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED))[0]:
            return None


def _most_telling(failed: Collection[asyncio.Task[BrokerConnection]]) -> SteadError:
    failures = [error for attempt in failed if isinstance(error := attempt.exception(), SteadError)]
    return next((error for error in failures if error.class_ is OutcomeClass.TERMINAL), failures[0])


def _discard(attempts: Collection[asyncio.Task[BrokerConnection]], keep: BrokerConnection | None) -> None:
    def close_unless_kept(attempt: asyncio.Task[BrokerConnection]) -> None:
        if not attempt.cancelled() and not attempt.exception() and attempt.result() is not keep:
            attempt.result().close()

    for attempt in attempts:
        attempt.cancel()
        attempt.add_done_callback(close_unless_kept)

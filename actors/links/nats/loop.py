"""An event loop that leaves its process alone: it prints nothing, sets nothing global and delays no exit."""

import asyncio
import logging
import socket
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

log = logging.getLogger(__name__)


class QuietLoop(asyncio.SelectorEventLoop):
    def run_and_close(self, main: Coroutine[None, None, None]) -> None:
        with asyncio.Runner(loop_factory=lambda: self) as runner:
            runner.run(main)

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        """nats-py's own tasks end in errors when a connection is cut, and asyncio would print them."""
        log.debug("%s", context["message"], exc_info=context.get("exception"))

    async def start_tls(self, transport: Any, protocol: asyncio.BaseProtocol, *args: Any, **options: Any) -> Any:
        """nats-py never tells its stream of the new transport, so it would not pause reading, and would warn at EOF."""
        if encrypted := await super().start_tls(transport, protocol, *args, **options):
            protocol.connection_made(encrypted)
        return encrypted

    async def getaddrinfo(self, host: Any, port: Any, **hints: int) -> Any:
        """On a daemon thread: with no network a look-up can hang for long, and must not hold up a command's exit."""
        found: Future[Any] = Future()
        found.set_running_or_notify_cancel()

        def look_up() -> None:
            try:
                found.set_result(socket.getaddrinfo(host, port, **hints))
            except (OSError, UnicodeError) as error:
                found.set_exception(error)

        threading.Thread(target=look_up, name="stead-nats-look-up", daemon=True).start()
        return await asyncio.wrap_future(found)

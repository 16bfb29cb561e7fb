"""The SDK's own client, joined in memory to a server, for tests that are not async."""

import json
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from stead import AsyncDesktopNode, SteadError
from stead.desktopnode.apps.mcp.seat import find_seat


class McpClient:
    """Each has a desktop node of its own, as a server that was just started does."""

    def __init__(self, desk, folder, environment=None):
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        joined = _joined(desk, Path(folder), environment or {})
        self.client = self._stack.enter_context(self._portal.wrap_async_context_manager(joined))

    def begin(self, tool, **arguments):
        """Returns a future, and cancelling that cancels the call."""
        return self._portal.start_task_soon(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        return value_of(self.begin(tool, **arguments))

    def fails(self, code, tool, **arguments):
        result = self.begin(tool, **arguments).result()
        assert result.is_error, result.structured_content
        error = json.loads(result.content[0].text)["error"]
        assert error["code"] == code and error["message"] and error["hint"], error
        return error

    def pages(self, tool, **arguments):
        yield (page := self(tool, **arguments))
        while page["next_cursor"]:
            yield (page := self(tool, **arguments, cursor=page["next_cursor"]))

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()


def value_of(call):
    result = call.result()
    assert not result.is_error, result.content[0].text
    return result.structured_content


@asynccontextmanager
async def _joined(blocking, folder, environment):
    from mcp import Client  # slow, so not while tests are only collected

    from stead.desktopnode.apps.mcp.server import Server

    try:
        seat = find_seat(blocking, environment, folder)
    except SteadError as error:
        seat = error
    async with AsyncDesktopNode(blocking) as desk, Client(Server(desk, seat)) as client:
        yield client
